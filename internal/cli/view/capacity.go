package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// byShape is the list that is of no kind of domain.
const byShape = "shape"

// maxCapacityRows is how many zones, and how many shapes, the overview has.
const maxCapacityRows = 6

// CapacityLists names what Capacity can list a report by.
func CapacityLists(report *provider.CapacityReport) (names []string) {
	for _, d := range report.Domains {
		names = append(names, string(d.Domain.Kind))
	}
	return append(slices.Compact(names), byShape)
}

// Capacity shows an overview or, given one of CapacityLists, all of that list.
func (p *Printer) Capacity(report *provider.CapacityReport, by string) {
	whole, room := &report.Total.Whole, &report.Total.Room
	if len(report.Domains) == 0 {
		p.Line("No machines: add some with berth machines add, berth sources add or berth import.")
		return
	}
	if all := whole.All().Machines; all > 0 {
		p.styled(command.Strong, "%d of %s %s free%s.", whole.Free.Machines, Count(all, "machine"), plural(whole.Free.Machines, "is", "are"), describeAmount(", with ", whole.Free))
	}
	if *room != (provider.Stock{}) {
		p.Line("%s %s instances%s.", Count(room.Free.Machines, "LXD member"), plural(room.Free.Machines, "takes", "take"), describeAmount(", with room for ", room.Free))
	}
	switch by {
	case "":
		p.states(whole, false)
		p.states(room, true)
		limit := maxCapacityRows
		if p.full {
			limit = max(len(report.Domains), len(report.Shapes))
		}
		p.domainSupplies(report, inventory.KindZone, limit)
		p.shapes(report.Shapes, limit)
	case byShape:
		p.shapes(report.Shapes, len(report.Shapes))
	default:
		p.domainSupplies(report, inventory.DomainKind(by), len(report.Domains))
	}
	var notes []string
	if whole.All().Unknown != (provider.UnknownAmounts{}) || room.All().Unknown != (provider.UnknownAmounts{}) {
		notes = append(notes, "? is unknown, and + is a sum that leaves out what is unknown.")
	}
	if others := CapacityLists(report); by == "" && len(others) > 2 {
		notes = append(notes, "--by lists all by "+strings.Join(others[:len(others)-1], ", ")+" or "+byShape+".")
	}
	p.paragraph(notes)
}

func describeAmount(prefix string, a provider.Amount) string {
	if a.Machines == 0 || a.Unknown.Cores+a.Unknown.Mem == 2*a.Machines {
		return ""
	}
	cells := amountCells(a)
	return fmt.Sprintf("%s%s CPUs and %s of memory", prefix, cells[0], cells[1])
}

// amountCells gives the CPUs, memory, storage and spare disks.
func amountCells(a provider.Amount) []string {
	cell := func(text string, isZero bool, unknown int) string {
		switch {
		case unknown == 0:
			return text
		case isZero:
			return "?"
		}
		return text + "+"
	}
	return []string{
		cell(strconv.Itoa(a.Cores), a.Cores == 0, a.Unknown.Cores), cell(roundSum(a.Mem), a.Mem == 0, a.Unknown.Mem),
		cell(roundSum(a.Storage), a.Storage == 0, a.Unknown.Storage), cell(strconv.Itoa(a.Disks), a.Disks == 0, a.Unknown.Disks),
	}
}

// ApproximateSize formats a size to a tenth of a GiB, rounding down, unless it is a whole number of GiB.
func ApproximateSize(size inventory.Size) string {
	if size < inventory.GiB || size%inventory.GiB == 0 {
		return size.String()
	}
	return fmt.Sprintf("%d.%dG", size/inventory.GiB, size%inventory.GiB*10/inventory.GiB)
}

// roundSum writes a size in the largest unit that it fills, rounded down to a tenth.
func roundSum(size inventory.Size) string {
	if size == 0 {
		return "0"
	}
	unit := inventory.MiB
	for size >= 1024*unit && unit < inventory.PiB {
		unit *= 1024
	}
	number := fmt.Sprintf("%d.%d", size/unit, size%unit*10/unit)
	return strings.TrimSuffix(number, ".0") + strings.TrimPrefix(unit.String(), "1")
}

func (p *Printer) states(stock *provider.Stock, isRoom bool) {
	if *stock == (provider.Stock{}) {
		return
	}
	headings := []string{"STATE", "MACHINES", "CPUS", "MEMORY", "STORAGE", "SPARE DISKS"}
	if isRoom {
		headings = []string{"LXD ROOM", "OF", "CPUS", "MEMORY", "STORAGE"}
	}
	var rows [][]string
	add := func(state string, amount provider.Amount, inRoom string) {
		count := strconv.Itoa(amount.Machines)
		if isRoom {
			count = Count(amount.Machines, inRoom)
		}
		if amount.Machines > 0 || state == "free" {
			rows = append(rows, append([]string{state, count}, amountCells(amount)...)[:len(headings)])
		}
	}
	add("free", stock.Free, "member")
	add("held", stock.Held, "instance")
	add("in use", stock.InUse, "instance")
	add("cordoned", stock.Cordoned, "member")
	add("down", stock.Down, "member")
	add("unavailable", stock.Unavailable, "member")
	p.wholeSection(headings, rows)
}

// domainSupplies has a table for whole machines and one for room. Each cell is what is free, of all that there is.
func (p *Printer) domainSupplies(report *provider.CapacityReport, kind inventory.DomainKind, limit int) {
	var whole, room [][]string
	for i := range report.Domains {
		d := &report.Domains[i]
		if d.Domain.Kind != kind {
			continue
		}
		name := d.Domain.Path()
		if !d.Domain.Known() {
			name += "?"
		}
		if all := d.Whole.All(); all.Machines > 0 {
			free, held := d.Whole.Free.Machines, d.Whole.Held.Machines
			row := []string{name, strconv.Itoa(free), strconv.Itoa(held), strconv.Itoa(all.Machines - free - held)}
			whole = append(whole, append(row, freeOfAll(d.Whole.Free, all)...))
		}
		if all := d.Room.All(); all.Machines > 0 {
			row := []string{name, strconv.Itoa(d.Room.Free.Machines), strconv.Itoa(d.Room.Held.Machines)}
			room = append(room, append(row, freeOfAll(d.Room.Free, all)[:3]...))
		}
	}
	heading := strings.ToUpper(string(kind))
	p.cutSection([]string{heading, "FREE", "HELD", "OTHER", "CPUS FREE", "MEMORY FREE", "STORAGE FREE", "DISKS FREE"}, whole, limit, string(kind))
	p.cutSection([]string{heading, "OPEN MEMBERS", "INSTANCES", "CPUS FREE", "MEMORY FREE", "STORAGE FREE"}, room, limit, string(kind))
}

func freeOfAll(free, all provider.Amount) []string {
	cells := amountCells(free)
	for i, whole := range amountCells(all) {
		if cells[i] != "?" || whole != "?" {
			cells[i] += " of " + whole
		}
	}
	return cells
}

func (p *Printer) cutSection(headings []string, rows [][]string, limit int, by string) {
	p.wholeSection(headings, rows[:min(len(rows), limit)])
	if more := len(rows) - limit; more > 0 {
		p.Line("and %d more, which --by %s lists", more, by)
	}
}

func (p *Printer) shapes(shapes []provider.ShapeSupply, limit int) {
	rows := make([][]string, len(shapes))
	for i, s := range shapes[:min(len(shapes), limit)] {
		var zones []string
		for _, z := range s.FreeByZone {
			zones = append(zones, z.Zone+":"+strconv.Itoa(z.Machines))
		}
		rows[i] = []string{describeShape(s.Shape), strconv.Itoa(s.Free), strconv.Itoa(s.Held), strconv.Itoa(s.Other), p.some(zones, 3)}
	}
	p.cutSection([]string{"SHAPE", "FREE", "HELD", "OTHER", "FREE IN"}, rows, limit, byShape)
}

// describeShape leaves out what is unknown.
func describeShape(s provider.Shape) string {
	var parts []string
	add := func(known bool, part string) {
		if known {
			parts = append(parts, part)
		}
	}
	add(s.Arch != "", string(s.Arch))
	add(s.Cores > 0, Count(s.Cores, "CPU"))
	add(s.Mem > 0, ApproximateSize(s.Mem))
	add(s.RootDisk > 0, ApproximateSize(s.RootDisk)+" root")
	for _, alike := range groupBy(s.Disks, ApproximateSize) {
		add(true, fmt.Sprintf("%dx%s", len(alike), ApproximateSize(alike[0])))
	}
	add(s.Disks != nil && len(s.Disks) == 0, "no spare disk")
	add(s.GPUs > 0, Count(s.GPUs, "GPU"))
	add(len(parts) == 0, "unknown")
	return strings.Join(parts, ", ")
}
