// Package fleetfile reads berth's own list of machines, in YAML or JSON.
package fleetfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
)

// File is a fleet file. Written as JSON or YAML, it reads back the same.
type File struct {
	Machines []inventory.Machine `json:"machines"`
}

// Separate makes documents of YAML fleet files that were joined with no --- between
// them, as cat joins the outputs of probes. The lines keep their numbers.
func Separate(text []byte) []byte {
	if !bytes.HasPrefix(text, []byte("machines:")) {
		return text
	}
	for _, end := range []string{"\n", "\r"} {
		text = bytes.ReplaceAll(text, []byte("\nmachines:"+end), []byte("\n---"+end))
	}
	return text
}

// Decode reads the machines of one document, and says where each one starts.
// The caller validates them, with those of the file's other documents.
func Decode(doc *document.Node, mistakes *document.Mistakes) ([]inventory.Machine, []document.Position) {
	items := machineList(doc, mistakes)
	if len(items) > inventory.MaxMachines {
		mistakes.AddError(items[inventory.MaxMachines].At, inventory.ErrTooManyMachines)
		return nil, nil
	}
	machines := make([]inventory.Machine, 0, len(items))
	positions := make([]document.Position, 0, len(items))
	for i, item := range items {
		if item.Kind != document.Map {
			mistakes.Add(item.At, "a machine must be a mapping such as {name: node01}, not %s", item.Describe())
			continue
		}
		machines, positions = append(machines, inventory.Machine{}), append(positions, item.At)
		m := &machines[len(machines)-1]
		for _, mistake := range decodeMachine(item, m) {
			mistakes.Add(mistake.Position, "%s: %s", m.Label(i), mistake.Message)
		}
	}
	return machines, positions
}

func machineList(doc *document.Node, mistakes *document.Mistakes) []*document.Node {
	switch {
	case doc.Kind == document.List:
		return doc.Items
	case doc.Kind != document.Map || len(doc.Fields) == 0:
		mistakes.Add(doc.At, "this is not a fleet file, nor the JSON of maas machines read, nor the JSON or YAML of juju status")
		return nil
	case doc.Get("name") != nil && doc.Get("machines") == nil:
		mistakes.Add(doc.At, "a fleet file starts with machines: and a list; put this machine in that list")
		return nil
	}
	var items []*document.Node
	found := false
	for _, field := range doc.Fields {
		switch {
		case keyOf(field.Key) == "machines":
			items, found = append(items, mistakes.Items(field.Value, "machines")...), true
		// YAML anchors need a home, under whatever key.
		case field.Value.Anchored && doc.Get("machines") != nil && field.Value.Kind != document.List:
		case field.Key == "variables" || strings.HasPrefix(field.Key, "x-"):
		default:
			mistakes.Add(field.At, "unknown key %.60q: a fleet file has only machines, and anchors under variables", field.Key)
			found = true
		}
	}
	if !found {
		mistakes.Add(doc.At, "the key machines is missing")
	}
	return items
}

// tidy drops the spaces and separators that are no part of a value.
func tidy(m *inventory.Machine) {
	for _, text := range []*string{
		&m.Name, &m.Zone, &m.Pool, &m.Address, &m.SSHUser, &m.Hypervisor, &m.MemSource,
		&m.Source, &m.InstanceID, &m.InUse, &m.Unavailable, &m.Model,
	} {
		*text = strings.TrimSpace(*text)
	}
	m.Tags, m.Spaces, m.Features = splitWords(m.Tags), splitWords(m.Spaces), splitWords(m.Features)
	for i, feature := range m.Features {
		for _, known := range []string{inventory.FeatureKVM, inventory.FeatureOpenVSwitch} {
			if strings.EqualFold(feature, known) {
				m.Features[i] = known
			}
		}
	}
}

// splitWords splits entries at commas, which no constraint could ask for.
func splitWords(list []string) []string {
	clean := func(word string) bool {
		return word != "" && word == strings.TrimSpace(word) && !strings.Contains(word, ",")
	}
	if !slices.ContainsFunc(list, func(word string) bool { return !clean(word) }) {
		return list
	}
	words := []string{}
	for word := range strings.SplitSeq(strings.Join(list, ","), ",") {
		if word = strings.TrimSpace(word); word != "" {
			words = append(words, word)
		}
	}
	return words
}

// Doubts names sizes so small that their unit was most likely left out.
func Doubts(machines []inventory.Machine) []string {
	var first string
	count := 0
	for i := range machines {
		m := &machines[i]
		key, size := tinySize(m)
		if key == "" {
			continue
		}
		if count++; count == 1 {
			first = fmt.Sprintf("%s has only %s in %s: a bare number counts MiB, so write %dG if that was meant", m.Label(i), size, key, size)
		}
	}
	switch count {
	case 0:
		return nil
	case 1:
		return []string{first}
	}
	return []string{fmt.Sprintf("%s (%d machines have such sizes)", first, count)}
}

func tinySize(m *inventory.Machine) (key string, size inventory.Size) {
	tinyDisk := func(size inventory.Size) bool { return size > 0 && size < inventory.GiB }
	switch disk := slices.IndexFunc(m.Disks, tinyDisk); {
	case m.MemSource != "": // measured by the probe
	case m.Mem > 0 && m.Mem < 512*inventory.MiB:
		return "mem", m.Mem
	case tinyDisk(m.RootDisk):
		return "root-disk", m.RootDisk
	case disk >= 0:
		return "disks", m.Disks[disk]
	}
	return "", 0
}
