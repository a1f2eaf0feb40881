package fleet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/inventory/fleetfile"
	"github.com/berth-project/berth/provider/format/juju"
	"github.com/berth-project/berth/provider/format/netbox"
	"github.com/berth-project/berth/provider/format/recognize"
	"github.com/berth-project/berth/provider/format/sheet"
	"github.com/berth-project/berth/provider/source/maas"
)

// The limits of one file. MAAS's output is streamed, and has maas.MaxMachineBytes instead.
const (
	// MaxBytes is the limit of a status, and of a fleet file in any form.
	MaxBytes = juju.MaxStatusBytes
	// MaxExactBytes is the limit of a fleet file in JSON as berth writes it.
	MaxExactBytes = 256 << 20
)

// headBytes is how much of a file is looked at to tell whether to stream it.
const headBytes = 64 << 10

// maasBanner is what MAAS's command line prints above its JSON on a terminal.
var maasBanner = lazy.Regexp(`^\s*(?:Success\.\s*)?Machine-readable output follows:`)

// file is what one path holds.
type file struct {
	name      string
	machines  []inventory.Machine
	positions []document.Position         // of the machines, unless locate is replaced
	locate    func(int) document.Position // returns the position of a machine by its index
	hostnames map[string]string           // of the hosts that Juju enlisted over SSH, by instance id
	notices   []string
	mistakes  document.Mistakes
}

func readFile(path string) *file {
	f := &file{name: document.Name(path), hostnames: map[string]string{}}
	f.locate = func(i int) document.Position { return f.positions[i] }
	if err := document.Stream(path, f.read); err != nil {
		f.addMistake("%v", err)
	}
	f.mistakes = append(f.mistakes, inventory.ValidateAt(f.machines, f.locate)...)
	f.checkInstanceIDs()
	for _, twin := range inventory.FindTwins(inventory.Pointers(f.machines)) {
		if !strings.EqualFold(f.machines[twin.Earlier].Name, f.machines[twin.Later].Name) {
			f.mistakes.Add(f.locate(twin.Later), "%s", twin.Mistake(f.machines))
		}
	}
	if len(f.machines) == 0 {
		f.notices = append(f.notices, "it lists no machines")
	}
	f.locate = nil // lets the file's text be garbage-collected
	return f
}

func (f *file) addMistake(format string, args ...any) {
	f.mistakes.Add(document.Position{File: f.name}, format, args...)
}

func (f *file) read(source io.Reader, size int64) error {
	r := bufio.NewReaderSize(source, headBytes)
	head, err := r.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	// Overwrite the banner in r's buffer with spaces. Keeping its newlines preserves line numbers.
	for i, c := range maasBanner().Find(head) {
		if c != '\n' {
			head[i] = ' '
		}
	}
	if maas.IsMachines(head) {
		return f.readMAAS(r)
	}
	limit := int64(MaxBytes)
	if bytes.HasPrefix(bytes.TrimSpace(head), []byte("{")) {
		limit = MaxExactBytes
	}
	text, err := document.ReadSized(r, size, limit)
	if err == nil {
		f.readText(text)
	}
	return err
}

func (f *file) readMAAS(r io.Reader) error {
	for m, err := range maas.Machines(f.name, r) {
		if mistakes, ok := errors.AsType[document.Mistakes](err); ok {
			f.mistakes = append(f.mistakes, mistakes...)
			continue
		}
		if err != nil {
			return err
		}
		machine, notices := m.Inventory()
		f.machines = append(f.machines, machine)
		f.notices = append(f.notices, notices...)
		f.positions = append(f.positions, document.Position{File: f.name, Line: m.Line})
	}
	return nil
}

func (f *file) readText(text []byte) {
	machines, locate, err := fleetfile.DecodeExact(f.name, text)
	switch {
	case err == nil:
		f.machines = machines
		f.locate = locate
		f.notices = fleetfile.SizeWarnings(machines)
	case !errors.Is(err, fleetfile.ErrNotExact):
		f.mistakes.AddError(locate(len(machines)), err)
	case len(text) > MaxBytes:
		f.mistakes.Add(locate(len(machines)), "the file is over the limit of %d MiB, "+
			"which only a fleet file in JSON with exact keys and types may pass", MaxBytes>>20)
	case !f.readTable(text):
		f.readDocuments(text)
	}
}

// readTable reports whether the text is a table.
func (f *file) readTable(text []byte) bool {
	t := sheet.Find(f.name, text)
	switch {
	case t == nil:
		return false
	case netbox.IsExport(t):
		f.take(netbox.ReadExport(t, &f.mistakes))
	default:
		f.take(sheet.Read(t, &f.mistakes))
	}
	if t.Titles > 0 {
		f.notices = append(f.notices, fmt.Sprintf("what is above the header on line %d is not read", t.At.Line))
	}
	return true
}

func (f *file) take(rows sheet.Fleet) {
	f.machines, f.positions, f.notices = rows.Machines, rows.Positions, rows.Notices
}

// explainOther reports whether the text is of a kind that is no fleet, and if so makes that the file's only mistake.
func (f *file) explainOther(text []byte, documents []*document.Node) bool {
	if kind := recognize.File(text, documents); kind == recognize.Ansible || kind == recognize.Workbook {
		f.mistakes = nil
		f.addMistake("%s", kind)
		return true
	}
	if len(documents) > 0 && documents[0].Kind >= document.List {
		return false
	}
	t := sheet.FindNameless(f.name, text)
	if t != nil {
		f.mistakes = document.Mistakes{{Position: t.At, Message: "this table has no column for the machines' names: call one name"}}
	}
	return t != nil
}

func (f *file) readDocuments(text []byte) {
	if juju.IsTable(text) {
		f.addMistake("this is the table that juju status prints: run it with --format json or yaml")
		return
	}
	documents, ok := document.Parse(f.name, fleetfile.SeparateDocuments(text), &f.mistakes)
	switch {
	case f.explainOther(text, documents):
		return
	case len(documents) > 0 && netbox.IsDevices(documents[0]):
		f.take(netbox.ReadDevices(documents, &f.mistakes))
		return
	case ok && len(documents) == 0:
		f.addMistake("the file is empty; a fleet of none is written machines: []")
	}
	isFleetFile := false
	for _, doc := range documents {
		var machines []inventory.Machine
		var positions []document.Position
		switch {
		case juju.IsStatus(doc):
			machines, positions = f.readStatus(doc)
		case doc.Get("applications") != nil || doc.Get("services") != nil:
			f.mistakes.Add(doc.At, "this looks like a bundle, not a list of machines")
		default:
			machines, positions = fleetfile.Decode(doc, &f.mistakes)
			isFleetFile = true
		}
		f.machines = append(f.machines, machines...)
		f.positions = append(f.positions, positions...)
		if len(f.machines) > inventory.MaxMachines {
			return
		}
	}
	if isFleetFile {
		f.notices = append(f.notices, fleetfile.SizeWarnings(f.machines)...)
	}
}

func (f *file) readStatus(doc *document.Node) ([]inventory.Machine, []document.Position) {
	status := juju.DecodeStatus(doc, &f.mistakes)
	for _, m := range status.Machines {
		if inventory.ManualHost(m.InstanceID) != "" {
			f.hostnames[m.InstanceID] = m.Hostname
		}
	}
	machines, positions, notices := status.Inventory()
	f.notices = append(f.notices, notices...)
	return machines, positions
}

// checkInstanceIDs refuses one computer under two names, since it could then be allocated twice.
func (f *file) checkInstanceIDs() {
	seen := map[[2]string]int{}
	for i := range f.machines {
		m := &f.machines[i]
		if m.InstanceID == "" {
			continue
		}
		key := [2]string{m.SourceName(), m.InstanceID}
		first, taken := seen[key]
		if !taken {
			seen[key] = i
			continue
		}
		if other := &f.machines[first]; inventory.NameKey(other.Name) != inventory.NameKey(m.Name) {
			f.mistakes.Add(f.locate(i), "%s: the instance-id %.60q is also that of %s", m.Label(i), m.InstanceID, other.Label(first))
		}
	}
}
