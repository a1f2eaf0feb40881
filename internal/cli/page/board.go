package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/layout"
)

// board is what the script reads.
type board struct {
	Zones        []*zone        `json:"zones"`
	Applications []*application `json:"applications"`

	zoneByKey map[string]*zone
}

// zone is a column.
type zone struct {
	Name string `json:"name"`
	// Spare counts the free machines that have no card.
	Spare int `json:"spare,omitzero"`
	// Short is set if the zone lacks machines, or units of an uneven application.
	Short bool    `json:"short,omitzero"`
	Cards []*card `json:"cards"`
}

// card is a machine, or some machines that the fleet lacks.
type card struct {
	Name     string `json:"name"`
	Role     string `json:"role,omitzero"` // its model and host, or that it is free
	Hardware string `json:"hardware,omitzero"`
	Tags     string `json:"tags,omitzero"`
	// Details is searched, and shown when the card is pointed at.
	Details string   `json:"details,omitzero"`
	Mark    mark     `json:"mark,omitzero"`
	Notes   []string `json:"notes,omitempty"`
	Units   []unit   `json:"units,omitempty"`
	Guests  []*guest `json:"guests,omitempty"`
	// Gains counts its new units and containers.
	Gains int `json:"gains,omitzero"`
}

// guest is a container on a card.
type guest struct {
	ID      string `json:"id"`
	Details string `json:"details,omitzero"`
	New     bool   `json:"new,omitzero"`
	Units   []unit `json:"units,omitempty"`
}

type unit struct {
	Name string `json:"name"`
	// Application is an index into the board's.
	Application int  `json:"app"`
	New         bool `json:"new,omitzero"`
}

type application struct {
	Name   string `json:"name"`
	Policy string `json:"policy,omitzero"` // unless it is the default
	Units  int    `json:"units"`
	Uneven string `json:"uneven,omitzero"`
	// Zones are those that it has, or should have, units in.
	Zones []*share `json:"zones"`
}

// share is an application's part of a zone.
type share struct {
	Zone  string `json:"zone"`
	Units int    `json:"units"`
	Short bool   `json:"short,omitzero"`
	// Loses says what the zone's failure would take, if that is all or a majority.
	Loses string `json:"loses,omitzero"`
}

// mark is the word that makes a card stand out.
type mark string

const (
	markShort       mark = "short"
	markUnfit       mark = "unfit"
	markFailed      mark = "failed"
	markStale       mark = "stale"
	markUnavailable mark = "unavailable"
	markNearMiss    mark = "near miss"
	markCordoned    mark = "cordoned"
	markNew         mark = "new"
)

// urgency is the order of cards in a column.
var urgency = []mark{markShort, markUnfit, markFailed, markStale, markUnavailable, markNearMiss, markCordoned, markNew, ""}

func (m mark) compare(other mark) int {
	return slices.Index(urgency, m) - slices.Index(urgency, other)
}

// flag gives a card a mark, unless it has a more urgent one, and some notes.
func (c *card) flag(m mark, notes ...string) {
	if m.compare(c.Mark) < 0 {
		c.Mark = m
	}
	for _, note := range notes {
		if note != "" && !slices.Contains(c.Notes, note) {
			c.Notes = append(c.Notes, note)
		}
	}
}

// zone returns a column, which it adds if need be.
func (b *board) zone(name string) *zone {
	key := inventory.ZoneKey(name)
	if b.zoneByKey == nil {
		b.zoneByKey = map[string]*zone{}
	}
	if b.zoneByKey[key] == nil {
		b.zoneByKey[key] = &zone{Name: inventory.ZoneName(name)}
		b.Zones = append(b.Zones, b.zoneByKey[key])
	}
	return b.zoneByKey[key]
}

// addMachine puts a machine's card in its zone.
func (b *board) addMachine(m *inventory.Machine) *card {
	c := &card{
		Name: m.Name, Hardware: describeHardware(m), Tags: strings.Join(m.Tags, " "),
		Details: join(string(m.Arch), string(m.Base), m.Address, m.Source, strings.Join(m.Features, " ")),
	}
	if m.Member != "" {
		c.flag("", "an instance on "+m.Member)
	}
	if m.Cordoned {
		c.flag(markCordoned)
	}
	if m.Unavailable != "" {
		c.flag(markUnavailable, m.Unavailable)
	}
	z := b.zone(m.Zone)
	z.Cards = append(z.Cards, c)
	return c
}

// addFleet draws machines with their states, and returns their cards by name.
func (b *board) addFleet(machines []inventory.Machine) map[string]*card {
	cards := make(map[string]*card, len(machines))
	for i := range machines {
		m := &machines[i]
		c := b.addMachine(m)
		switch cards[m.Name] = c; {
		case isFree(m):
			c.Role = view.MachineState(m)
		case m.Model != "":
			c.Role = "model " + m.Model
		case m.InUse != "":
			c.Role = "in use"
			c.flag("", m.InUse)
		}
	}
	return cards
}

func (b *board) sort() {
	slices.SortFunc(b.Zones, func(x, y *zone) int { return layout.CompareIDs(x.Name, y.Name) })
	for _, z := range b.Zones {
		slices.SortStableFunc(z.Cards, func(x, y *card) int {
			return cmp.Or(x.Mark.compare(y.Mark), min(y.Gains, 1)-min(x.Gains, 1), layout.CompareIDs(x.Name, y.Name))
		})
	}
}

func isFree(m *inventory.Machine) bool {
	return m.Model == "" && m.InUse == "" && m.Unavailable == "" && !m.Cordoned && m.Capacity == nil
}

// describeHardware leaves out what is unknown.
func describeHardware(m *inventory.Machine) string {
	var parts []string
	if m.Cores > 0 {
		parts = append(parts, view.Count(m.Cores, "core"))
	}
	if m.Mem > 0 {
		parts = append(parts, roughly(m.Mem))
	}
	if m.RootDisk > 0 {
		parts = append(parts, roughly(m.RootDisk)+" root")
	}
	if len(m.Disks) > 0 {
		parts = append(parts, view.Count(len(m.Disks), "disk"))
	}
	if room := m.Capacity; room != nil {
		parts = append(parts, fmt.Sprintf("room for %s and %s", view.Count(room.Cores, "core"), roughly(room.Mem)))
	}
	return join(parts...)
}

// roughly shortens a size, such as a real disk's, that is no whole number of GiB. It never rounds up.
func roughly(size inventory.Size) string {
	if size < inventory.GiB || size%inventory.GiB == 0 {
		return size.String()
	}
	return fmt.Sprintf("%d.%dG", size/inventory.GiB, size%inventory.GiB*10/inventory.GiB)
}

// join strings together the parts that are not empty.
func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}
