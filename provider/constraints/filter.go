package constraints

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
)

// The keys that bound a value from above, or list the values that will do.
const (
	MaxCores    Key = "max-cores"
	MaxMem      Key = "max-mem"
	MaxRootDisk Key = "max-root-disk"
	ArchIn      Key = "arch-in"
	CoresIn     Key = "cores-in"
	MemIn       Key = "mem-in"
	RootDiskIn  Key = "root-disk-in"
	OS          Key = "os"
	OSVersion   Key = "os-version"
)

var subjects = map[Key]Key{
	MaxCores: Cores, MaxMem: Mem, MaxRootDisk: RootDisk,
	ArchIn: Arch, CoresIn: Cores, MemIn: Mem, RootDiskIn: RootDisk,
}

// Subject is the key for the property that k constrains: Mem for MaxMem and MemIn, and for most keys k itself.
func (k Key) Subject() Key { return cmp.Or(subjects[k], k) }

// IsMaximum reports whether the key's number is an upper bound.
func (k Key) IsMaximum() bool { return k == MaxCores || k == MaxMem || k == MaxRootDisk }

// Measure returns a machine's count or size for the key's Subject; 0 is unknown.
func (k Key) Measure(m *inventory.Machine) uint64 {
	switch k {
	case Cores, MaxCores, CoresIn:
		return uint64(m.Cores)
	case Mem, MaxMem, MemIn:
		return uint64(m.Mem)
	default:
		return uint64(m.RootDisk)
	}
}

// Format writes a number as a value of the key.
func (k Key) Format(n uint64) string {
	if k == NICSpeed {
		return formatSpeed(n)
	}
	if subject := k.Subject(); subject == Mem || subject == RootDisk {
		return inventory.Size(n).String()
	}
	return strconv.FormatUint(n, 10)
}

// Filter says whether a machine meets a term, and whether enough is known of it to tell.
type Filter func(*inventory.Machine) (holds, known bool)

// Numbers lists the counts or sizes that a term names: its one, or its choices.
func (t Term) Numbers() []uint64 {
	if len(t.Words) == 0 {
		return []uint64{t.Number}
	}
	numbers := make([]uint64, len(t.Words))
	for i, word := range t.Words {
		one, _ := grammar[position(t.Key.Subject())].read(word) // Parse has checked it
		numbers[i] = one.Number
	}
	return numbers
}

// Filter returns the test of an upper bound, a choice or hardware, and nil for any other term.
func (t Term) Filter() Filter {
	switch t.Key {
	case MaxCores, MaxMem, MaxRootDisk:
		return func(m *inventory.Machine) (bool, bool) { return t.Key.Measure(m) <= t.Number, t.Key.Measure(m) != 0 }
	case CoresIn, MemIn, RootDiskIn:
		numbers := t.Numbers()
		return func(m *inventory.Machine) (bool, bool) {
			return slices.Contains(numbers, t.Key.Measure(m)), t.Key.Measure(m) != 0
		}
	case ArchIn:
		return func(m *inventory.Machine) (bool, bool) { return slices.Contains(t.Words, string(m.Arch)), m.Arch != "" }
	case OS, OSVersion:
		return func(m *inventory.Machine) (bool, bool) { return t.AdmitsBase(m.Base), m.Base != "" }
	}
	return t.hardwareFilter()
}

// AdmitsBase reports whether a base meets an OS or OSVersion term.
func (t Term) AdmitsBase(base inventory.Base) bool {
	name, version, _ := strings.Cut(string(base), "@")
	if t.Key == OS {
		return slices.Contains(t.Words, name)
	}
	admitted := false
	for _, word := range t.Words {
		span, forbid := strings.CutPrefix(word, "^")
		first, last, isRange := strings.Cut(span, "..")
		if !isRange {
			last = first
		}
		if (first == "" || CompareVersions(version, first) >= 0) && (last == "" || CompareVersions(version, last) <= 0) {
			if forbid {
				return false
			}
			admitted = true
		}
	}
	return admitted || !slices.ContainsFunc(t.Words, func(word string) bool { return word[0] != '^' })
}

// CompareVersions orders dotted numbers part by part. A missing part is 0, so 18 is 18.0.
func CompareVersions(a, b string) int {
	for a != "" || b != "" {
		var x, y string
		x, a, _ = strings.Cut(a, ".")
		y, b, _ = strings.Cut(b, ".")
		x, y = strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
		if order := cmp.Or(len(x)-len(y), strings.Compare(x, y)); order != 0 {
			return order
		}
	}
	return 0
}

// anyOf turns a reader of one value into a reader of a list of choices.
func anyOf(key Key, read func(string) (Term, error)) func(string) (Term, error) {
	return func(value string) (Term, error) {
		list, err := readList(value)
		if err != nil {
			return Term{}, err
		}
		var words []string
		for _, word := range list.Words {
			one, err := read(word)
			if err != nil {
				return Term{}, err
			}
			word = strings.Join(one.Words, "")
			if word == "" {
				word = key.Format(one.Number)
			}
			if !slices.Contains(words, word) {
				words = append(words, word)
			}
		}
		return Term{Words: words}, nil
	}
}

var (
	distributionPattern = lazy.Regexp(`^[A-Za-z][\w.-]*$`)
	versionsPattern     = lazy.Regexp(`^\^?(\d+(\.\d+)*(\.\.(\d+(\.\d+)*)?)?|\.\.\d+(\.\d+)*)$`)
)

func readDistribution(value string) (Term, error) {
	if !distributionPattern().MatchString(value) {
		return Term{}, fmt.Errorf("%q is not the name of a distribution, such as ubuntu", value)
	}
	return readLower(value)
}

func readVersions(value string) (Term, error) {
	if !versionsPattern().MatchString(value) {
		return Term{}, fmt.Errorf("%q is not a version such as 24.04, or a range such as 22.04..24.04, 22.04.. or ..24.04", value)
	}
	return readName(value)
}
