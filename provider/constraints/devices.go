package constraints

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth-project/berth/inventory"
)

// maxDevices is the most disks or GPUs that one entry may ask for: no machine lists more.
const maxDevices = inventory.MaxListLength

// Devices is one entry of a Disks or GPUs term: some devices that are alike.
type Devices struct {
	Count int
	Size  inventory.Size // the least of each disk
	Tags  []string       // each device has them all
}

// String writes the entry as in 2x4T:ssd, 4T or 2:nvidia.
func (d Devices) String() string {
	head := strconv.Itoa(d.Count)
	switch {
	case d.Size != 0 && d.Count == 1:
		head = d.Size.String()
	case d.Size != 0:
		head += "x" + d.Size.String()
	}
	return strings.Join(append([]string{head}, d.Tags...), ":")
}

// DevicesTerm is the Disks or GPUs term for some entries. It adds up those that are alike, and puts the largest first.
func DevicesTerm(key Key, entries []Devices) Term {
	var merged []Devices
	for _, entry := range entries {
		alike := func(other Devices) bool { return other.Size == entry.Size && slices.Equal(other.Tags, entry.Tags) }
		if at := slices.IndexFunc(merged, alike); at >= 0 {
			merged[at].Count += entry.Count
		} else if entry.Count > 0 {
			merged = append(merged, entry)
		}
	}
	slices.SortFunc(merged, func(a, b Devices) int {
		return cmp.Or(cmp.Compare(b.Size, a.Size), slices.Compare(a.Tags, b.Tags))
	})
	term := Term{Key: key}
	for _, entry := range merged {
		term.Words = append(term.Words, entry.String())
	}
	return term
}

// Devices lists the entries of a Disks or GPUs term.
func (t Term) Devices() []Devices {
	entries := make([]Devices, len(t.Words))
	for i, word := range t.Words {
		entries[i], _ = parseDevices(word) // Parse or DevicesTerm wrote it
	}
	return entries
}

// parseDevices reads COUNT, SIZE or COUNTxSIZE, and then tags after colons. A tag alone stands for one device.
func parseDevices(word string) (Devices, error) {
	parts := strings.Split(word, ":")
	if slices.Contains(parts, "") || strings.ContainsAny(word, `^=\`) {
		return Devices{}, fmt.Errorf("%q is not an entry such as 2, 2x4T or 2x4T:ssd", word)
	}
	entry := Devices{Count: 1}
	head := parts[0]
	count, rest := head, ""
	if x := strings.IndexAny(head, "xX"); x >= 0 {
		count, rest = head[:x], head[x+1:]
	}
	if n, err := strconv.Atoi(count); err == nil {
		entry.Count, head = n, rest
	}
	switch {
	case head == "":
	case unicode.IsLetter(rune(head[0])):
		entry.Tags = []string{head}
	case strings.Trim(head, "0123456789.") == "":
		return Devices{}, fmt.Errorf("%q needs a whole count, or a size with M, G, T or P", word)
	default:
		var err error
		entry.Size, err = inventory.ParseSize(head)
		if err != nil {
			return Devices{}, fmt.Errorf("%q is not an entry such as 2, 2x4T or 2x4T:ssd", word)
		}
	}
	entry.Tags = slices.Compact(slices.Sorted(slices.Values(append(entry.Tags, parts[1:]...))))
	return entry, nil
}

func readDevices(value string) (Term, error) {
	var entries []Devices
	total := 0
	for _, word := range inventory.SplitList(value) {
		entry, err := parseDevices(word)
		if err != nil {
			return Term{}, err
		}
		if entry.Count < 0 || entry.Count > maxDevices-total {
			return Term{}, fmt.Errorf("the count must be 0 to %d; a size needs M, G, T or P", maxDevices)
		}
		total += entry.Count
		entries = append(entries, entry)
	}
	return DevicesTerm("", entries), nil
}

// readDisks also takes a size after a colon, as in 2:4T:ssd, which as a tag would match no disk.
func readDisks(value string) (Term, error) {
	term, err := readDevices(value)
	entries := term.Devices()
	for i := range entries {
		entry := &entries[i]
		for at, tag := range entry.Tags {
			size, sizeErr := inventory.ParseSize(tag)
			if entry.Size == 0 && sizeErr == nil && unicode.IsLetter(rune(tag[len(tag)-1])) {
				entry.Size, entry.Tags = size, slices.Delete(entry.Tags, at, at+1)
				break
			}
		}
	}
	return DevicesTerm("", entries), err
}

func readGPUs(value string) (Term, error) {
	term, err := readDevices(value)
	if slices.ContainsFunc(term.Devices(), func(entry Devices) bool { return entry.Size != 0 }) {
		return Term{}, errors.New("a GPU has no size: write a count and words of its model, as in 2:a100")
	}
	return term, err
}

// assignable reports whether every device that the entries ask for can be a different one of a machine's n.
// It is a maximum bipartite matching: a greedy pass, and then augmenting paths for what that leaves.
func assignable(entries []Devices, n int, suits func(entry *Devices, device int) bool) bool {
	wanted := 0
	for i := range entries {
		wanted += entries[i].Count
	}
	if wanted > n {
		return false
	}
	const free = -1
	// This runs for each machine of a fleet, and for most the buffer spares an allocation.
	var buffer [32]int
	owner := buffer[:0]
	for range n {
		owner = append(owner, free)
	}
	var visited []bool
	var augment func(entry int) bool
	augment = func(entry int) bool {
		visited[entry] = true
		for device, other := range owner {
			if other != free && visited[other] || !suits(&entries[entry], device) {
				continue
			}
			if other == free || augment(other) {
				owner[device] = entry
				return true
			}
		}
		return false
	}
	for entry := range entries {
		missing := entries[entry].Count
		for device := 0; device < n && missing > 0; device++ {
			if owner[device] == free && suits(&entries[entry], device) {
				owner[device] = entry
				missing--
			}
		}
		for range missing {
			visited = make([]bool, len(entries))
			if !augment(entry) {
				return false
			}
		}
	}
	return true
}

// matchDevices is a Filter's answer for some entries. suits says whether a device does, and whether that is known.
func matchDevices(entries []Devices, n int, suits func(entry *Devices, device int) (holds, known bool)) (holds, known bool) {
	doubted := false
	certainly := func(entry *Devices, device int) bool {
		holds, known := suits(entry, device)
		doubted = doubted || !known
		return holds
	}
	if assignable(entries, n, certainly) {
		return true, true
	}
	possibly := func(entry *Devices, device int) bool {
		holds, known := suits(entry, device)
		return holds || !known
	}
	return false, !doubted || !assignable(entries, n, possibly)
}

func disksFilter(entries []Devices) Filter {
	return func(m *inventory.Machine) (bool, bool) {
		if m.Disks == nil {
			return false, false
		}
		return matchDevices(entries, len(m.Disks), func(entry *Devices, i int) (bool, bool) {
			if m.Disks[i] < entry.Size || len(entry.Tags) == 0 {
				return m.Disks[i] >= entry.Size, true
			}
			disk := m.SpareDisk(i)
			return all(entry.Tags, disk.Is), disk.Known()
		})
	}
}

func gpusFilter(entries []Devices) Filter {
	return func(m *inventory.Machine) (bool, bool) {
		if len(m.GPUs) == 0 {
			return false, m.KnowsGPUs()
		}
		return matchDevices(entries, len(m.GPUs), func(entry *Devices, i int) (bool, bool) {
			gpu := &m.GPUs[i]
			name := strings.Join([]string{gpu.Vendor, gpu.Device, inventory.GPUVendorName(gpu.Vendor), gpu.VendorName, gpu.Model}, " ")
			holds := all(entry.Tags, func(tag string) bool { return hasWords(name, tag) })
			return holds, holds || gpu.Model != ""
		})
	}
}

func all(words []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !holds(word) })
}

// hasWords reports whether a product's name has each word of a phrase, whole, so that a10 does not match A100.
func hasWords(name, phrase string) bool {
	separates := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	own := strings.FieldsFunc(name, separates)
	wanted := strings.FieldsFunc(phrase, separates)
	return len(wanted) > 0 && all(wanted, func(word string) bool { return containsFold(own, word) })
}

func containsFold(list []string, word string) bool {
	return slices.ContainsFunc(list, func(other string) bool { return strings.EqualFold(other, word) })
}

// describeDisks writes a machine's spare disks as a term's value, with their kinds and tags if the term asks for any.
func describeDisks(m *inventory.Machine, asked []Devices) string {
	withTags := slices.ContainsFunc(asked, func(entry Devices) bool { return len(entry.Tags) > 0 })
	var entries []Devices
	for _, disk := range m.SpareDisks() {
		entry := Devices{Count: 1, Size: disk.Size}
		if withTags && disk.Kind != "" && !slices.Contains(disk.Tags, string(disk.Kind)) {
			entry.Tags = []string{string(disk.Kind)}
		}
		if withTags {
			entry.Tags = append(entry.Tags, disk.Tags...)
		}
		entries = append(entries, entry)
	}
	return strings.Join(DevicesTerm(Disks, entries).Words, ",")
}

func describeGPUs(m *inventory.Machine) string {
	var entries []Devices
	for _, gpu := range m.GPUs {
		name := cmp.Or(gpu.Model, strings.Trim(gpu.Vendor+":"+gpu.Device, ":"), "unknown")
		entries = append(entries, Devices{Count: 1, Tags: []string{name}})
	}
	return strings.Join(DevicesTerm(GPUs, entries).Words, ",")
}
