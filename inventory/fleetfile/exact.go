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
	room := min(bytes.Count(text, []byte(`"name"`)), inventory.MaxMachines)
	file := struct {
		Machines exactList `json:"machines"`
	}{exactList{machines: make([]inventory.Machine, 0, room)}}
	list := &file.Machines

	dec := jsontext.NewDecoder(bytes.NewBuffer(text), json.RejectUnknownMembers(true), json.WithUnmarshalers(rememberSizes()))
	err := ErrNotExact
	for dec.PeekKind() == '{' {
		list.found = false
		if err = json.UnmarshalDecode(dec, &file); err == nil && !list.found {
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

// rememberSizes parses each spelling such as "64G" once: a fleet repeats few of them, very often.
func rememberSizes() *json.Unmarshalers {
	const mostRemembered = 1024
	known := map[string]inventory.Size{}
	return json.UnmarshalFromFunc(func(dec *jsontext.Decoder, size *inventory.Size) error {
		if dec.PeekKind() != '"' {
			return errors.ErrUnsupported
		}
		text, err := dec.ReadValue()
		var found bool
		if *size, found = known[string(text)]; found || err != nil {
			return err
		}
		if err = json.Unmarshal(text, size); err == nil && len(known) < mostRemembered {
			known[string(text)] = *size
		}
		return err
	})
}

// exactList gathers the machines of every JSON value in a text.
type exactList struct {
	machines []inventory.Machine
	offsets  []int64
	found    bool // in the value in hand
}

func (l *exactList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if token, err := dec.ReadToken(); err != nil || token.Kind() != '[' {
		return ErrNotExact
	}
	l.found = true
	var m inventory.Machine
	for dec.PeekKind() == '{' {
		if len(l.machines) == inventory.MaxMachines {
			return inventory.ErrTooManyMachines
		}
		m = inventory.Machine{}
		offset := dec.InputOffset()
		if json.UnmarshalDecode(dec, &m) != nil || m.Normalize() != nil {
			return ErrNotExact
		}
		tidy(&m)
		l.machines, l.offsets = append(l.machines, m), append(l.offsets, offset)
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
				lines, counted = append(lines, line), start
			}
		}
		return document.Position{File: name, Line: lines[i]}
	}
}
