// Package fleet reads files of machines, and tells by their content which are
// berth's own, a table, NetBox's devices, the output of maas machines read, or that of juju status.
package fleet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
)

// Read reads the files as one fleet, in their order; "-" is standard input. A machine
// that is in several of them is returned once. The error is a document.Mistakes.
func Read(paths ...string) (machines []inventory.Machine, notices []string, err error) {
	return read(paths, func(whole inventory.Machine, _ []inventory.Machine) []inventory.Machine {
		return []inventory.Machine{whole}
	})
}

// ReadReports is Read for the inventory, which keeps each source's report apart. It returns a machine once for each source that tells of it.
func ReadReports(paths ...string) (reports []inventory.Machine, notices []string, err error) {
	return read(paths, bySource)
}

func read(paths []string, shared sharedMachine) (machines []inventory.Machine, notices []string, err error) {
	var files []*file
	var mistakes document.Mistakes
	total := 0
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			continue // standard input can be read only once
		}
		f := readFile(path)
		mistakes = append(mistakes, f.listedMistakes()...)
		for _, notice := range f.notices {
			notices = append(notices, f.name+": "+notice)
		}
		files = append(files, f)
		total += len(f.machines)
	}
	if len(mistakes) > 0 {
		return nil, nil, mistakes.Err()
	}
	if len(files) == 1 && total > 0 {
		machines = files[0].machines
	} else {
		var conflicts []string
		machines, conflicts, err = merge(files, total, shared)
		if err != nil {
			return nil, nil, err
		}
		notices = append(notices, conflicts...)
	}
	return machines, append(notices, zoneCaseNotices(machines)...), nil
}

func (f *file) listedMistakes() document.Mistakes {
	if len(f.mistakes) <= document.MaxMistakes {
		return f.mistakes
	}
	slices.SortStableFunc(f.mistakes, func(a, b document.Mistake) int { return a.Line - b.Line })
	listed, rest := f.mistakes[:document.MaxMistakes], f.mistakes[document.MaxMistakes:]
	listed.Add(rest[0].Position, "the mistakes from here on are not listed: the limit is %d", document.MaxMistakes)
	return listed
}

// zoneCaseNotices warns of zones that differ only in letter case, which placement treats as one.
func zoneCaseNotices(machines []inventory.Machine) (notices []string) {
	seen, first := map[string]bool{}, map[string]string{}
	for i := range machines {
		zone := machines[i].Zone
		if seen[zone] {
			continue
		}
		seen[zone] = true
		if other, alike := first[strings.ToLower(zone)]; alike {
			notices = append(notices, fmt.Sprintf("the zones %q and %q differ only in letter case, and count as one", other, zone))
		} else {
			first[strings.ToLower(zone)] = zone
		}
	}
	return notices
}
