package page

import (
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// spec is what constraints.js tests of a machine, under the keys of the constraints. Words are in lower case,
// and sizes in MiB. What is unknown is left out. Machines that are alike share one, which keeps a large fleet's page small.
type spec struct {
	Cores    int      `json:"cores,omitzero"`
	Mem      uint64   `json:"mem,omitzero"`
	RootDisk uint64   `json:"root-disk,omitzero"`
	Disks    *int     `json:"disks,omitzero"`
	GPUs     *int     `json:"gpus,omitzero"`
	Arch     string   `json:"arch,omitzero"`
	Pool     string   `json:"pool,omitzero"`
	Platform string   `json:"platform,omitzero"`
	Tags     []string `json:"tags,omitzero"`
	Spaces   []string `json:"spaces,omitzero"`
	Features []string `json:"features,omitzero"`
	// Details has the facts for which a card has no room until they are asked for.
	Details []string `json:"details,omitempty"`
}

func specOf(m *inventory.Machine) spec {
	s := spec{
		Cores: m.Cores, Mem: uint64(m.Mem), RootDisk: uint64(m.RootDisk),
		Arch: string(m.Arch), Pool: strings.ToLower(m.Pool), Platform: string(m.Platform),
		Tags: lower(m.Tags), Spaces: lower(m.Spaces), Features: lower(m.Features),
		Details: nonEmpty(string(m.Arch), string(m.Platform), string(m.Base),
			labelled("source", m.Source), labelled("pool", m.Pool), labelled("spaces", m.Spaces...), labelled("features", m.Features...)),
	}
	if s.Tags == nil {
		s.Tags = []string{} // tags are always known
	}
	if m.Disks != nil {
		s.Disks = new(len(m.Disks))
	}
	if m.KnowsGPUs() {
		s.GPUs = new(len(m.GPUs))
	}
	return s
}

// addSpec returns the index of a spec, which it adds if it is missing.
func (b *board) addSpec(s spec) int {
	key, _ := json.Marshal(s) // it has only numbers and validated words
	index, listed := b.specByKey[string(key)]
	if !listed {
		index = len(b.Specs)
		b.Specs = append(b.Specs, s)
		if b.specByKey == nil {
			b.specByKey = map[string]int{}
		}
		b.specByKey[string(key)] = index
	}
	return index
}

// lower keeps a nil list, which is unknown, apart from an empty one.
func lower(words []string) []string {
	lowered := slices.Clone(words)
	for i := range lowered {
		lowered[i] = strings.ToLower(lowered[i])
	}
	return lowered
}

// labelled gives "spaces a, b", or nothing if there are no values.
func labelled(label string, values ...string) string {
	if list := strings.Join(values, ", "); list != "" {
		return label + " " + list
	}
	return ""
}
