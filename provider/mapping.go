package provider

import (
	"fmt"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// NewHost asks for a new host, on the right of a pair in a MachineMap.
const NewHost = "new"

// MachineMap says which existing hosts or machines a request's hosts are.
type MachineMap struct {
	// Existing maps each key to the host, or else the machine, of that name.
	Existing bool
	// New gives a new host to each key whose units the model does not have yet.
	New bool
	// Pairs map a key to a host of the model, else a machine, or to NewHost. They win over the above.
	Pairs map[string]string
}

// ParseMachineMap reads a comma list of existing, new and KEY=HOST pairs.
func ParseMachineMap(text string) (MachineMap, error) {
	var m MachineMap
	var pairs []string
	for _, item := range SplitList(text) {
		switch strings.ToLower(item) {
		case "existing":
			m.Existing = true
		case NewHost:
			m.New = true
		default:
			if !strings.Contains(item, "=") {
				return m, fmt.Errorf("%q is not existing, new or a pair FROM=TO", item)
			}
			pairs = append(pairs, item)
		}
	}
	var err error
	m.Pairs, err = ParsePairs(strings.Join(pairs, ","))
	return m, err
}

// ParsePairs reads a comma list of FROM=TO pairs.
func ParsePairs(text string) (map[string]string, error) {
	var pairs map[string]string
	for _, item := range SplitList(text) {
		from, to, _ := strings.Cut(item, "=")
		from, to = strings.TrimSpace(from), strings.TrimSpace(to)
		if from == "" || to == "" {
			return nil, fmt.Errorf("%q is not a pair: write FROM=TO", item)
		}
		if earlier, twice := pairs[from]; twice && earlier != to {
			return nil, fmt.Errorf("%q is mapped to both %q and %q", from, earlier, to)
		}
		if pairs == nil {
			pairs = map[string]string{}
		}
		pairs[from] = to
	}
	return pairs, nil
}

// SplitList reads a comma list, without the spaces around its items or any empty ones.
func SplitList(text string) []string { return inventory.SplitList(text) }
