package constraints

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// The keys that ask for hardware. Juju has none of them.
const (
	Disks     Key = "disks"
	GPUs      Key = "gpus"
	NICSpeed  Key = "nic-speed"
	SRIOV     Key = "sriov"
	NUMANodes Key = "numa-nodes"
	HugePages Key = "huge-pages"
	CPUModel  Key = "cpu-model"
	CPUFlags  Key = "cpu-flags"
	Serial    Key = "serial"
)

var hardwareKeys = []Key{Disks, GPUs, NICSpeed, SRIOV, NUMANodes, HugePages, CPUModel, CPUFlags, Serial}

// IsHardware reports whether the key is one of those that ask for hardware.
func (k Key) IsHardware() bool { return slices.Contains(hardwareKeys, k) }

// hardwareFilter is nil for any other term.
func (t Term) hardwareFilter() Filter {
	switch t.Key {
	case Disks:
		return disksFilter(t.Devices())
	case GPUs:
		return gpusFilter(t.Devices())
	case NICSpeed, SRIOV, NUMANodes:
		return func(m *inventory.Machine) (bool, bool) {
			n, known := t.Key.measureHardware(m)
			return n >= t.Number, known
		}
	case HugePages:
		wanted := t.HugePages()
		return func(m *inventory.Machine) (bool, bool) {
			own := m.Hardware.OrZero().HugePages
			return !slices.ContainsFunc(wanted, func(w inventory.HugePages) bool { return setAside(own, w.PageKiB) < w.Total }), own != nil
		}
	case CPUModel:
		return func(m *inventory.Machine) (bool, bool) {
			model := m.Hardware.OrZero().CPUModel
			return slices.ContainsFunc(t.Words, func(phrase string) bool { return hasWords(model, phrase) }), model != ""
		}
	case CPUFlags:
		return func(m *inventory.Machine) (bool, bool) {
			flags := m.Hardware.OrZero().CPUFlags
			return all(t.Words, func(word string) bool { return admitsFlag(flags, word) }), flags != ""
		}
	case Serial:
		return func(m *inventory.Machine) (bool, bool) {
			serial := m.Hardware.OrZero().Serial
			return containsFold(t.Words, serial), serial != ""
		}
	}
	return nil
}

// Found says what a machine has instead of the hardware that a term asks for. It is empty for none.
func (t Term) Found(m *inventory.Machine) string {
	hardware := m.Hardware.OrZero()
	var found []string
	switch t.Key {
	case Disks:
		return describeDisks(m, t.Devices())
	case GPUs:
		return describeGPUs(m)
	case CPUModel:
		return hardware.CPUModel
	case Serial:
		return hardware.Serial
	case HugePages:
		for _, pages := range hardware.HugePages {
			if pages.Total > 0 {
				found = append(found, formatHugePages(pages))
			}
		}
	case CPUFlags:
		for _, word := range t.Words {
			flag, forbidden := strings.CutPrefix(word, "^")
			switch {
			case admitsFlag(hardware.CPUFlags, word):
			case forbidden:
				found = append(found, flag)
			default:
				found = append(found, "no "+flag)
			}
		}
		return strings.Join(found, " and ")
	default:
		if n, _ := t.Key.measureHardware(m); n > 0 {
			return t.Key.Format(n)
		}
	}
	return strings.Join(found, ",")
}

// measureHardware gives a machine's NUMA nodes, or the speed or virtual functions of its best NIC.
func (k Key) measureHardware(m *inventory.Machine) (n uint64, known bool) {
	if k == NUMANodes {
		nodes := m.Hardware.OrZero().NUMANodes
		return uint64(nodes), nodes != 0
	}
	var speed, functions int
	for _, nic := range m.NICs {
		speed = max(speed, nic.SpeedMbps)
		functions = max(functions, nic.MaxVFs)
	}
	if k == NICSpeed {
		return uint64(speed), speed != 0
	}
	// A report with NICs and no Hardware is from before berth read SR-IOV.
	return uint64(functions), functions != 0 || len(m.NICs) > 0 && m.Hardware != nil
}

func admitsFlag(flags inventory.CPUFlags, word string) bool {
	flag, forbidden := strings.CutPrefix(word, "^")
	return flags.Has(flag) != forbidden
}

// setAside is the memory in huge pages of one size, or of any for 0.
func setAside(own []inventory.HugePages, pageKiB uint64) (total inventory.Size) {
	for _, pages := range own {
		if pageKiB == 0 || pages.PageKiB == pageKiB {
			total += pages.Total
		}
	}
	return total
}

// HugePages lists the entries of a HugePages term. A page size of 0 stands for any.
func (t Term) HugePages() []inventory.HugePages {
	entries := make([]inventory.HugePages, len(t.Words))
	for i, word := range t.Words {
		entries[i], _ = parseHugePages(word) // Parse has checked it
	}
	return entries
}

func parseHugePages(word string) (pages inventory.HugePages, err error) {
	total, page, hasPage := strings.Cut(word, ":")
	pages.Total, err = inventory.ParseSize(total)
	if err != nil || !hasPage {
		return pages, err
	}
	if kib, inKiB := strings.CutSuffix(strings.ToUpper(page), "K"); inKiB {
		pages.PageKiB, err = strconv.ParseUint(kib, 10, 32)
	} else {
		var size inventory.Size
		size, err = inventory.ParseSize(page)
		pages.PageKiB = uint64(size) * 1024
	}
	if err != nil || pages.PageKiB == 0 || pages.PageKiB > uint64(pages.Total)*1024 {
		return pages, fmt.Errorf("%q is not a total and then a page size within it, such as 16G:1G", word)
	}
	return pages, nil
}

func formatHugePages(pages inventory.HugePages) string {
	switch {
	case pages.PageKiB == 0:
		return pages.Total.String()
	case pages.PageKiB%1024 != 0:
		return fmt.Sprintf("%s:%dK", pages.Total, pages.PageKiB)
	}
	return fmt.Sprintf("%s:%s", pages.Total, inventory.Size(pages.PageKiB/1024))
}

func readHugePages(value string) (term Term, err error) {
	for _, word := range inventory.SplitList(value) {
		pages, err := parseHugePages(word)
		if err != nil {
			return Term{}, err
		}
		if pages.Total > 0 {
			term.Words = append(term.Words, formatHugePages(pages))
		}
	}
	return term, nil
}

// readSpeed reads Mb/s, or a number with M or G. Unlike a size's, its steps are 1000.
func readSpeed(value string) (Term, error) {
	number, inGbps := strings.CutSuffix(strings.ToUpper(value), "G")
	if !inGbps {
		number = strings.TrimSuffix(number, "M")
	}
	mbps, err := strconv.ParseFloat(number, 64)
	if inGbps {
		mbps *= 1000
	}
	if err != nil || !countPattern().MatchString(number) || mbps > maxCount {
		return Term{}, fmt.Errorf("%q is not a speed: write Mb/s, or a number with M or G, such as 25G", value)
	}
	return Term{Number: uint64(math.Round(mbps))}, nil
}

func formatSpeed(mbps uint64) string {
	if mbps < 1000 {
		return fmt.Sprintf("%dM", mbps)
	}
	return strconv.FormatFloat(float64(mbps)/1000, 'f', -1, 64) + "G"
}

// readFunctions reads a count of virtual functions, for which true stands for 1.
func readFunctions(value string) (Term, error) {
	return readWhole(cmp.Or(map[string]string{"true": "1", "false": "0"}[strings.ToLower(value)], value))
}

// readChoices reads a list of names of which any one will do.
func readChoices(value string) (Term, error) {
	if strings.Contains(value, "^") {
		return Term{}, errors.New("nothing can be forbidden here with ^: list the values that will do")
	}
	return readList(value)
}
