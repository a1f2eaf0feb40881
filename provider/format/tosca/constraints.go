package tosca

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/constraints"
)

// quantities are the properties of a host that are counts or sizes.
var quantities = map[string]quantity{
	"num_cpus":  {constraints.Cores, constraints.MaxCores, constraints.CoresIn, parseCount, 1},
	"mem_size":  {constraints.Mem, constraints.MaxMem, constraints.MemIn, parseSize, mebibyte},
	"disk_size": {constraints.RootDisk, constraints.MaxRootDisk, constraints.RootDiskIn, parseSize, mebibyte},
}

type quantity struct {
	minKey, maxKey, oneOfKey constraints.Key
	parse                    func(string) (uint64, error)
	// step is the number of parsed units, such as bytes, in one unit of the constraint, such as a MiB.
	step uint64
}

// addSizes returns more, with each minimum of CPUs, memory and disk that it has raised by that in had.
func addSizes(had, more constraints.Value) constraints.Value {
	for _, q := range quantities {
		old, _ := had.Get(q.minKey)
		if added, _ := more.Get(q.minKey); !added.Empty() {
			more = more.With(constraints.Term{Key: q.minKey, Number: old.Number + added.Number})
		}
	}
	return more
}

var errNothingFits = errors.New("no machine could meet that")

// terms converts a comparison to constraints, whose bounds are inclusive integers.
func (q quantity) terms(c comparison) ([]constraints.Term, error) {
	var down, up uint64
	var choices []string
	for _, text := range c.values {
		n, err := q.parse(text)
		if err != nil {
			return nil, err
		}
		// A decimal size falls between two whole MiB, and a machine of that size may be listed as either.
		down = n / q.step
		up = (n + q.step - 1) / q.step
		choices = append(choices, q.minKey.Format(down), q.minKey.Format(up))
	}
	least, most := constraints.Term{Key: q.minKey}, constraints.Term{Key: q.maxKey}
	switch c.operator {
	case greaterOrEqual:
		least.Number = up
		return []constraints.Term{least}, nil
	case greaterThan:
		least.Number = down + 1
		return []constraints.Term{least}, nil
	case validValues:
		return []constraints.Term{{Key: q.oneOfKey, Words: slices.Compact(choices)}}, nil
	case lessOrEqual:
		most.Number = down
	case lessThan:
		most.Number = max(up, 1) - 1
	case equal:
		least.Number = down
		most.Number = up
	default:
		return nil, fmt.Errorf("%s does not apply to a number", c.operator)
	}
	if most.Number == 0 {
		return nil, errNothingFits
	}
	return []constraints.Term{least, most}, nil
}

// choiceTerm converts a comparison of names to a constraint that lists the acceptable ones.
func choiceTerm(key constraints.Key, c comparison) (constraints.Term, error) {
	if c.operator != equal && c.operator != validValues {
		return constraints.Term{}, fmt.Errorf("berth cannot choose a machine by %s here: use equal or valid_values", c.operator)
	}
	if key == constraints.Arch && len(c.values) > 1 {
		key = constraints.ArchIn
	}
	return parseTerm(key, c.values...)
}

func versionTerm(c comparison) (constraints.Term, error) {
	v := c.values[0]
	switch c.operator {
	case greaterOrEqual:
		return parseTerm(constraints.OSVersion, v+"..")
	case greaterThan:
		return parseTerm(constraints.OSVersion, v+"..", "^"+v)
	case lessOrEqual:
		return parseTerm(constraints.OSVersion, ".."+v)
	case lessThan:
		return parseTerm(constraints.OSVersion, ".."+v, "^"+v)
	}
	return choiceTerm(constraints.OSVersion, c)
}

// parseTerm builds a term by parsing its text, so that it is validated and normalized like any other.
func parseTerm(key constraints.Key, words ...string) (constraints.Term, error) {
	value, err := constraints.Parse(constraints.Term{Key: key, Words: words}.String())
	term, _ := value.Get(key)
	return term, err
}

// intersect returns the constraints that hold where both v and the terms do.
func intersect(v constraints.Value, terms ...constraints.Term) (constraints.Value, error) {
	for _, t := range terms {
		old, _ := v.Get(t.Key)
		both := t
		switch {
		case t.Empty():
			continue
		case old.Empty():
		case t.Key.IsMaximum():
			both.Number = min(old.Number, t.Number)
		case t.Number > 0:
			both.Number = max(old.Number, t.Number)
		case t.Key == constraints.Tags || t.Key == constraints.Spaces || t.Key == constraints.Features || t.Key == constraints.CPUFlags:
			both.Words = union(old.Words, t.Words)
		case t.Key == constraints.Disks || t.Key == constraints.GPUs || t.Key == constraints.HugePages:
			// No one list of devices says the same as two that may share them.
			if !slices.Equal(old.Words, t.Words) {
				return v, fmt.Errorf("%s and %s cannot be joined: ask for %s in one place", old, t, t.Key)
			}
		case t.Key == constraints.OSVersion:
			both.Words = commonVersions(old, t)
		default:
			both.Words = slices.DeleteFunc(slices.Clone(old.Words), func(word string) bool {
				return !slices.ContainsFunc(t.Words, func(other string) bool { return strings.EqualFold(word, other) })
			})
		}
		if both.Empty() {
			return v, fmt.Errorf("%s and %s cannot both hold", old, t)
		}
		v = v.With(both)
	}
	for _, most := range v.Terms() {
		if least, _ := v.Get(most.Key.Subject()); most.Key.IsMaximum() && !most.Empty() && least.Number > most.Number {
			return v, fmt.Errorf("%s and %s cannot both hold", least, most)
		}
	}
	if len(v.String()) > constraints.MaxLength {
		return v, fmt.Errorf("the constraints come to over the limit of %d bytes", constraints.MaxLength)
	}
	return v, nil
}

// commonVersions intersects two lists of versions and ranges. It is empty if they share none.
func commonVersions(a, b constraints.Term) []string {
	var forbidden, common []string
	spans := func(t constraints.Term) (spans [][2]string) {
		for _, word := range t.Words {
			first, last, isRange := strings.Cut(word, "..")
			switch {
			case word[0] == '^':
				forbidden = union(forbidden, []string{word})
			case isRange:
				spans = append(spans, [2]string{first, last})
			default:
				spans = append(spans, [2]string{word, word})
			}
		}
		if spans == nil {
			return [][2]string{{"0", ""}}
		}
		return spans
	}
	ofA, ofB := spans(a), spans(b)
	for _, x := range ofA {
		for _, y := range ofB {
			first := slices.MaxFunc([]string{x[0], y[0]}, constraints.CompareVersions)
			last := slices.MinFunc([]string{cmp.Or(x[1], y[1]), cmp.Or(y[1], x[1])}, constraints.CompareVersions)
			if first == last {
				common = union(common, []string{first})
			} else if last == "" || constraints.CompareVersions(first, last) <= 0 {
				common = union(common, []string{first + ".." + last})
			}
		}
	}
	if common == nil {
		return nil
	}
	return append(common, forbidden...)
}

func union(a, b []string) []string {
	all := slices.Clone(a)
	for _, word := range b {
		if !slices.Contains(all, word) {
			all = append(all, word)
		}
	}
	return all
}

// wholeReleases are the distributions that number their releases 12 where TOSCA must write 12.0.
var wholeReleases = []string{"centos", "debian", "fedora", "sles"}

// extractBase replaces constraints on exactly one distribution and version with a base, which also says what to install.
func extractBase(v constraints.Value) (constraints.Value, inventory.Base) {
	names, versions := v.Words(constraints.OS), v.Words(constraints.OSVersion)
	if len(names) != 1 || len(versions) != 1 || strings.Contains(versions[0], "..") || versions[0][0] == '^' {
		return v, ""
	}
	version := versions[0]
	for strings.HasSuffix(version, ".0") && (strings.Count(version, ".") > 1 || slices.Contains(wholeReleases, names[0])) {
		version = strings.TrimSuffix(version, ".0")
	}
	return v.Without(constraints.OS, constraints.OSVersion), inventory.Base(names[0] + "@" + version)
}
