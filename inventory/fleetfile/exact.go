package fleetfile

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
)

// ErrNotExact means that DecodeExact cannot read a text, though Decode may.
var ErrNotExact = errors.New("not a fleet file in JSON with exact keys and types")

// DecodeExact reads JSON as programs write it straight into machines, several
// times faster than parsing it for Decode, and with the same result. It stops at
// the first thing that needs leniency or an explanation, with ErrNotExact, or at
// inventory.ErrTooManyMachines. The function that it returns gives the line where a
// machine starts, or for len(machines) the line where reading stopped.
func DecodeExact(name string, text []byte) ([]inventory.Machine, func(int) document.Position, error) {
	// Growing a list of large values would copy it many times over.
	capacity := min(bytes.Count(text, []byte(`"name"`)), inventory.MaxMachines)
	file := struct {
		Machines exactList `json:"machines"`
	}{exactList{machines: make([]inventory.Machine, 0, capacity), buffer: newMachineBuffer()}}
	list := &file.Machines

	cached := json.JoinUnmarshalers(cachedSizes(), list.buffer.domains.Unmarshalers())
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), json.RejectUnknownMembers(true), json.WithUnmarshalers(cached))
	err := ErrNotExact
	for dec.PeekKind() == '{' {
		list.found = false
		err = json.UnmarshalDecode(dec, &file)
		if err == nil && !list.found {
			err = ErrNotExact
		}
		if err != nil {
			break
		}
	}
	at := lineFinder(name, text, append(list.offsets, dec.InputOffset()))
	if errors.Is(err, inventory.ErrTooManyMachines) {
		return list.machines, at, inventory.ErrTooManyMachines
	}
	if _, end := dec.ReadToken(); err != nil || !errors.Is(end, io.EOF) {
		return list.machines, at, ErrNotExact
	}
	return list.machines, at, nil
}

// cachedSizes parses each spelling such as "64G" once: a fleet repeats few of them, very often.
func cachedSizes() *json.Unmarshalers {
	const maxCached = 1024
	known := map[string]inventory.Size{}
	return json.UnmarshalFromFunc(func(dec *jsontext.Decoder, size *inventory.Size) error {
		if dec.PeekKind() != '"' {
			return errors.ErrUnsupported
		}
		text, err := dec.ReadValue()
		var found bool
		*size, found = known[string(text)]
		if found || err != nil {
			return err
		}
		err = json.Unmarshal(text, size)
		if err == nil && len(known) < maxCached {
			known[string(text)] = *size
		}
		return err
	})
}

// exactList gathers the machines of every JSON value in a text.
type exactList struct {
	machines []inventory.Machine
	offsets  []int64
	buffer   *machineBuffer
	found    bool // whether the current top-level value had the key machines
}

func (l *exactList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if token, err := dec.ReadToken(); err != nil || token.Kind() != '[' {
		return ErrNotExact
	}
	l.found = true
	for dec.PeekKind() == '{' {
		if len(l.machines) == inventory.MaxMachines {
			return inventory.ErrTooManyMachines
		}
		m := l.buffer.reset()
		offset := dec.InputOffset()
		if json.UnmarshalDecode(dec, &l.buffer.entry) != nil || m.Normalize() != nil || !l.buffer.entry.addRack() || !hasExactKinds(m) {
			return ErrNotExact
		}
		l.buffer.tidy()
		l.machines = append(l.machines, *m)
		l.offsets = append(l.offsets, offset)
	}
	if token, err := dec.ReadToken(); err != nil || token.Kind() != ']' {
		return ErrNotExact
	}
	return nil
}

// lineFinder counts lines only when it is first asked for one.
func lineFinder(name string, text []byte, offsets []int64) func(int) document.Position {
	var lines []int
	return func(i int) document.Position {
		if lines == nil {
			line, counted := 1, 0
			for _, offset := range offsets {
				start := len(text) - len(bytes.TrimLeft(text[offset:], ", \t\r\n"))
				line += bytes.Count(text[counted:start], []byte{'\n'})
				lines = append(lines, line)
				counted = start
			}
		}
		return document.Position{File: name, Line: lines[i]}
	}
}
