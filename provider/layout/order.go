package layout

import (
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/berth-project/berth/provider"
)

// CompareIDs orders names as people do: 2 before 10, and node2 before node10.
func CompareIDs(a, b string) int {
	if a == b {
		return 0
	}
	same := 0
	for same < len(a) && same < len(b) && a[same] == b[same] {
		same++
	}
	// If they first differ within a number, the longer number is the larger.
	digitsA, digitsB := leadingDigits(a[same:]), leadingDigits(b[same:])
	inNumber := same > 0 && leadingDigits(a[same-1:same]) > 0
	if digitsA != digitsB && (inNumber || min(digitsA, digitsB) > 0) {
		return digitsA - digitsB
	}
	return strings.Compare(a[same:], b[same:])
}

func leadingDigits(s string) int {
	n := 0
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}

// splitNumber splits "3/lxd/7" into "3/lxd/" and 7.
func splitNumber(id string) (string, int) {
	cut := strings.LastIndexByte(id, '/') + 1
	n, _ := strconv.Atoi(id[cut:])
	return id[:cut], n
}

// CompareHosts is the order of a model's hosts.
func CompareHosts(a, b *provider.Host) int { return CompareIDs(a.ID, b.ID) }

// CompareContainers is the order of a model's containers.
func CompareContainers(a, b *provider.Container) int { return CompareIDs(a.ID, b.ID) }

// CompareUnits is the order of a model's units: by application, then by number.
func CompareUnits(a, b *provider.Unit) int {
	if a.Name == b.Name {
		return 0
	}
	if order := CompareIDs(a.Application(), b.Application()); order != 0 {
		return order
	}
	return CompareIDs(a.Name, b.Name)
}

func compareApplications(a, b *provider.Application) int { return CompareIDs(a.Name, b.Name) }

// Sort puts a model's lists in the order in which they are stored and shown.
func Sort(m *provider.Model) {
	sortInPlace(m.Hosts, CompareHosts)
	sortInPlace(m.Containers, CompareContainers)
	sortInPlace(m.Applications, compareApplications)
	sortInPlace(m.Units, CompareUnits)
}

// sortInPlace sorts pointers, and only if it must, since the entries are large.
func sortInPlace[T any](list []T, compare func(a, b *T) int) {
	sorted := true
	for i := 1; sorted && i < len(list); i++ {
		sorted = compare(&list[i-1], &list[i]) <= 0
	}
	if sorted {
		return
	}
	unsorted := slices.Clone(list)
	order := make([]*T, len(list))
	for i := range unsorted {
		order[i] = &unsorted[i]
	}
	slices.SortFunc(order, compare)
	for i, entry := range order {
		list[i] = *entry
	}
}

// sortAppended sorts a list whose first entries are in order already.
func sortAppended[T any](list []T, sorted int, compare func(a, b *T) int) {
	sortInPlace(list[sorted:], compare)
	if sorted == 0 || sorted == len(list) || compare(&list[sorted-1], &list[sorted]) <= 0 {
		return
	}
	// From the last appended entry down, each makes room for itself and for those before it.
	appended := slices.Clone(list[sorted:])
	for i := len(appended) - 1; i >= 0; i-- {
		at := sort.Search(sorted, func(old int) bool { return compare(&list[old], &appended[i]) > 0 })
		copy(list[at+i+1:], list[at:sorted])
		list[at+i], sorted = appended[i], at
	}
}

// Zip walks two sorted lists together. An entry that only one list has is paired with nil.
func Zip[T any](before, after []T, compare func(a, b *T) int, visit func(was, now *T)) {
	for len(before) > 0 || len(after) > 0 {
		order := len(after) - len(before)
		if len(before) > 0 && len(after) > 0 {
			order = compare(&before[0], &after[0])
		}
		var was, now *T
		if order <= 0 {
			was = &before[0]
			before = before[1:]
		}
		if order >= 0 {
			now = &after[0]
			after = after[1:]
		}
		visit(was, now)
	}
}

// SortedKeys lists a map's keys in the order of CompareIDs.
func SortedKeys[V any](m map[string]V) []string {
	return slices.SortedFunc(maps.Keys(m), CompareIDs)
}
