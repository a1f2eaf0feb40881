// Package fleetfile reads berth's own list of machines, in YAML or JSON.
package fleetfile

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
)

// File is a fleet file. Written as JSON or YAML, it reads back the same.
type File struct {
	Machines []inventory.Machine `json:"machines"`
}

// SeparateDocuments makes documents of YAML fleet files that were joined with no --- between
// them, as cat joins the outputs of probes. The lines keep their numbers.
func SeparateDocuments(text []byte) []byte {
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
	decoder := NewDecoder()
	for i, item := range items {
		if len(*mistakes) > document.MaxMistakes {
			break
		}
		if item.Kind != document.Map {
			mistakes.Add(item.At, "a machine must be a mapping such as {name: node01}, not %s", item.Describe())
			continue
		}
		machines = append(machines, decoder.Machine(item, i, mistakes))
		positions = append(positions, item.At)
	}
	return machines, positions
}

// Decoder reads the machines of one file, one at a time.
type Decoder struct {
	reader fieldReader
	buffer *machineBuffer
}

// NewDecoder returns a Decoder for one file.
func NewDecoder() *Decoder { return &Decoder{buffer: newMachineBuffer()} }

// Machine reads a mapping. Its mistakes name the machine, by its index in the file if it has no name.
func (d *Decoder) Machine(item *document.Node, index int, mistakes *document.Mistakes) inventory.Machine {
	reader, buffer := &d.reader, d.buffer
	m := buffer.reset()
	reader.Mistakes, reader.rack = nil, ""
	reader.readObject(item, "a machine", machineSchema, reflect.ValueOf(m).Elem())
	reader.addDiskDetails(m, item.At)
	buffer.entry.Rack = reader.rack
	if !buffer.entry.addRack() {
		reader.Add(item.At, "its rack is %.60q, but %.60q under domains", reader.rack, m.Domains[inventory.KindRack])
	}
	buffer.tidy()
	for _, mistake := range reader.Mistakes {
		mistakes.Add(mistake.Position, "%s: %s", m.Label(index), mistake.Message)
	}
	return *m
}

func machineList(doc *document.Node, mistakes *document.Mistakes) []*document.Node {
	switch {
	case doc.Kind == document.List:
		return doc.Items
	case doc.Kind != document.Map || len(doc.Fields) == 0:
		mistakes.Add(doc.At, "this is not a fleet file, nor CSV with a header, nor the JSON of maas machines read, nor the JSON or YAML of juju status")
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
			items = append(items, mistakes.Items(field.Value, "machines")...)
			found = true
		// Any key may hold YAML anchors.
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

// machineEntry is a machine as a file may write it.
type machineEntry struct {
	inventory.Machine
	Rack string `json:"rack"`
}

// machineBuffer is where each machine of a file is decoded in turn. Its fields are
// looked up by reflection once, since doing so for each machine slows a large file.
type machineBuffer struct {
	entry     machineEntry
	domains   inventory.DomainsPool
	texts     []*string
	wordLists []*[]string
}

var machineFields = inventory.FieldsOf(reflect.TypeFor[inventory.Machine]())

func newMachineBuffer() *machineBuffer {
	b := new(machineBuffer)
	machine := reflect.ValueOf(&b.entry.Machine).Elem()
	for _, field := range machineFields {
		switch value := machine.Field(field.Index); {
		case value.Kind() == reflect.String && field.Parse == nil:
			b.texts = append(b.texts, value.Addr().Convert(reflect.TypeFor[*string]()).Interface().(*string))
		case value.Type() == reflect.TypeFor[[]string]() && field.Check == inventory.CheckWord:
			b.wordLists = append(b.wordLists, value.Addr().Interface().(*[]string))
		}
	}
	return b
}

// reset empties the machine, and returns it.
func (b *machineBuffer) reset() *inventory.Machine {
	b.entry = machineEntry{}
	return &b.entry.Machine
}

// tidy drops the spaces and separators that are no part of a value.
func (b *machineBuffer) tidy() {
	for _, text := range b.texts {
		*text = strings.TrimSpace(*text)
	}
	for _, words := range b.wordLists {
		*words = splitWords(*words)
	}
	m := &b.entry.Machine
	m.Domains = b.domains.Share(m.Domains)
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
	untidy := func(word string) bool {
		return word == "" || word != strings.TrimSpace(word) || strings.Contains(word, ",")
	}
	if !slices.ContainsFunc(list, untidy) {
		return list
	}
	// The list stays empty rather than nil, which would mean unknown.
	return append([]string{}, inventory.SplitList(strings.Join(list, ","))...)
}

// SizeWarnings warns of sizes so small that their unit was most likely left out.
func SizeWarnings(machines []inventory.Machine) []string {
	var first string
	count := 0
	for i := range machines {
		m := &machines[i]
		key, size := tinySize(m)
		if key == "" {
			continue
		}
		count++
		if count == 1 {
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
