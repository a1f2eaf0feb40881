package sheet

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/table"
	"github.com/berth-project/berth/inventory"
)

// usualKeys have a column even if no machine has a value for them, so that there is a place to fill one in.
var usualKeys = []string{keyName, "arch", "cores", "mem", "root-disk", "disks", "zone", "tags"}

// Write writes machines as CSV that Read reads back the same, but for the fields that berth works out.
func Write(w io.Writer, machines []inventory.Machine) error {
	columns := usedFields(machines)
	var failure error
	err := table.Write(w, func(yield func([]string) bool) {
		cells := make([]string, len(columns))
		for i, f := range columns {
			cells[i] = f.heading()
		}
		for row := 0; yield(cells) && row < len(machines); row++ {
			for i, f := range columns {
				cells[i], failure = f.cell(&machines[row])
				if failure != nil {
					return
				}
			}
		}
	})
	if failure != nil {
		return failure
	}
	return err
}

func usedFields(machines []inventory.Machine) (used []field) {
	kinds := map[inventory.DomainKind]bool{}
	for i := range machines {
		for kind := range machines[i].Domains {
			kinds[kind] = true
		}
	}
	for _, f := range fields {
		if f.kind == domainsCell {
			for _, kind := range slices.SortedFunc(maps.Keys(kinds), inventory.CompareKinds) {
				used = append(used, field{key: string(kind), parent: keyDomains})
			}
		} else if slices.Contains(usualKeys, f.key) || f.isSetInAny(machines) {
			used = append(used, f)
		}
	}
	return used
}

func (f field) isSetInAny(machines []inventory.Machine) bool {
	for i := range machines {
		if !f.valueIn(&machines[i]).IsZero() {
			return true
		}
	}
	return false
}

func (f field) heading() string {
	if f.parent == keyDomains && f.key != keyRack {
		return keyDomains + "." + f.key
	}
	return f.key
}

func (f field) valueIn(m *inventory.Machine) reflect.Value {
	switch {
	case f.parent == keyDomains:
		return reflect.ValueOf(m.Domains[inventory.DomainKind(f.key)])
	case f.parent == "":
		return reflect.ValueOf(m).Elem().Field(f.index)
	case m.Hardware == nil || f.key == "disk-details" && hasOnlyKinds(m):
		return reflect.ValueOf("")
	}
	return reflect.ValueOf(m.Hardware).Elem().Field(f.index)
}

func (f field) cell(m *inventory.Machine) (string, error) {
	value := f.valueIn(m)
	switch {
	case value.IsZero():
		return "", nil
	case f.kind == textCell || f.kind == reasonCell:
		return f.textCell(value.String()), nil
	case f.kind == sizeCell:
		return sizeText(inventory.Size(value.Uint())), nil
	case f.kind == boolCell || f.kind == countCell:
		return fmt.Sprint(value.Interface()), nil
	case f.kind == disksCell:
		return disksText(m), nil
	case f.kind == listCell && value.Len() == 0:
		return emptyList, nil
	}
	if words, ok := reflect.TypeAssert[[]string](value); ok && f.kind == listCell && !slices.ContainsFunc(words, needsQuotes) {
		return table.Protect(strings.Join(words, ", ")), nil
	}
	text, err := json.Marshal(value.Interface(), json.Deterministic(true))
	if err != nil {
		return "", fmt.Errorf("cannot write the %s of machine %q: %w", f.key, m.Name, err)
	}
	return table.Protect(string(text)), nil
}

// textCell marks as literal what Read would otherwise take for something else.
func (f field) textCell(text string) string {
	switch {
	case f.kind == reasonCell && meansNo(text),
		f.is(keyAddress) && strings.Contains(text, "/"),
		f.is(keyName) && (text == keyName || isNote(text) || totalLabel().MatchString(text)):
		return table.Literal(text)
	}
	return table.Protect(text)
}

func needsQuotes(word string) bool {
	return strings.ContainsAny(word, " ,;|[{") || strings.EqualFold(word, emptyList)
}

// sizeText is exact, and has up to two decimals if that is shorter: 3.84T, not 4026532M.
func sizeText(size inventory.Size) string {
	text := size.String()
	for _, unit := range []inventory.Size{inventory.GiB, inventory.TiB} {
		hundredths := math.Floor(float64(size) * 100 / float64(unit))
		decimal := strconv.FormatFloat(hundredths/100, 'f', -1, 64) + unit.String()[1:]
		if read, _ := inventory.ParseSize(decimal); read == size && size >= unit && len(decimal) < len(text) {
			text = decimal
		}
	}
	return text
}

// hasOnlyKinds reports whether the column disks can say all that is known of a machine's disks.
func hasOnlyKinds(m *inventory.Machine) bool {
	return !slices.ContainsFunc(m.Hardware.OrZero().DiskDetails, func(d inventory.DiskDetail) bool { return d.Name != "" || len(d.Tags) > 0 })
}

// disksText gives a run of like disks a count, as in "12x4T hdd, 1T".
func disksText(m *inventory.Machine) string {
	withKinds := hasOnlyKinds(m)
	describe := func(i int) string {
		if kind := m.SpareDisk(i).Kind; withKinds && kind != "" {
			return sizeText(m.Disks[i]) + " " + string(kind)
		}
		return sizeText(m.Disks[i])
	}
	var entries []string
	for first, next := 0, 0; first < len(m.Disks); first = next {
		for next < len(m.Disks) && m.Disks[next] == m.Disks[first] && (!withKinds || m.SpareDisk(next).Kind == m.SpareDisk(first).Kind) {
			next++
		}
		entry := describe(first)
		if next-first > 1 {
			entry = strconv.Itoa(next-first) + "x" + entry
		}
		entries = append(entries, entry)
	}
	return cmp.Or(table.Protect(strings.Join(entries, ", ")), emptyList)
}
