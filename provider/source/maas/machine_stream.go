package maas

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
)

// MaxMachineBytes is the most JSON that one machine may take. A usual one takes 24 KB.
const MaxMachineBytes = 8 << 20

var (
	errNoSystemID = errors.New("this is not a MAAS machine: it has no system_id")
	errTooLarge   = fmt.Errorf("a machine is over the limit of %d MiB of JSON", MaxMachineBytes>>20)

	// MAAS repeats no key, and checking for duplicates is much of the cost of skipping the fields that berth does not
	// read.
	allowDuplicates = jsontext.AllowDuplicateNames(true)
)

// DecodeMachine reads one machine object.
func DecodeMachine(data []byte) (Machine, error) {
	var m Machine
	if err := json.Unmarshal(data, &m, allowDuplicates); err != nil {
		return Machine{}, err
	}
	if m.SystemID == "" {
		return Machine{}, errNoSystemID
	}
	return m, nil
}

// Machines reads lists of machines, or single ones, and holds only one machine in memory at a time. Bad content is
// reported as a document.Mistakes with name as its file, and the sequence continues after it if it can. An error
// from r ends the sequence.
func Machines(name string, r io.Reader) iter.Seq2[Machine, error] {
	return func(yield func(Machine, error) bool) {
		s := &stream{name: name, source: r}
		s.dec = jsontext.NewDecoder(s, allowDuplicates)
		for count := 1; ; count++ {
			data, err := s.next()
			if err == nil && count > inventory.MaxMachines {
				err = s.mistake(s.line(), inventory.ErrTooManyMachines)
			}
			if err != nil {
				if s.failure != nil || !errors.Is(err, io.EOF) {
					yield(Machine{}, err)
				}
				return
			}
			if !yield(s.decode(data)) {
				return
			}
		}
	}
}

// stream stands between a decoder and its source, to count lines and bound each machine's size.
type stream struct {
	name     string
	source   io.Reader
	dec      *jsontext.Decoder
	newlines int   // in all that was read
	read     int64 // bytes
	limit    int64 // the value of read at which the current machine is too large
	failure  error // of source, which the decoder would report as bad syntax
}

func (s *stream) Read(p []byte) (int, error) {
	if s.read >= s.limit {
		return 0, errTooLarge
	}
	// Small reads keep the decoder's unread buffer small, which the line method has to scan.
	n, err := s.source.Read(p[:min(len(p), 32<<10)])
	if err != io.EOF {
		s.failure = err
	}
	s.read += int64(n)
	s.newlines += newlines(p[:n])
	return n, err
}

func newlines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }

// line is where the decoder stands.
func (s *stream) line() int { return 1 + s.newlines - newlines(s.dec.UnreadBuffer()) }

// next returns the next machine's JSON, or io.EOF.
func (s *stream) next() (data jsontext.Value, err error) {
	s.limit = s.dec.InputOffset() + MaxMachineBytes
	for err == nil && data == nil {
		if kind := s.dec.PeekKind(); kind == ']' || kind == '[' && s.dec.StackDepth() == 0 {
			_, err = s.dec.ReadToken()
		} else {
			data, err = s.dec.ReadValue()
		}
	}
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, errTooLarge):
		return nil, s.mistake(s.line(), errTooLarge)
	case err != nil && s.failure != nil:
		return nil, s.failure
	case malformed:
		unread := s.dec.UnreadBuffer()
		ahead := min(max(syntax.ByteOffset-s.dec.InputOffset(), 0), int64(len(unread)))
		err = syntax.Err
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("it ends early, so machines are missing")
		}
		return nil, s.mistake(s.line()+newlines(unread[:ahead]), fmt.Errorf("MAAS's output is not valid JSON: %w", err))
	case errors.Is(err, io.EOF) && s.dec.InputOffset() == 0:
		return nil, s.mistake(1, errors.New("there is no list of machines: the input is empty"))
	}
	return data, err
}

func (s *stream) decode(data jsontext.Value) (Machine, error) {
	line := s.line() - newlines(data)
	m, err := DecodeMachine(data)
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		line += newlines(data[:mismatch.ByteOffset])
		err = fmt.Errorf("the value of %.80q is not of the type that MAAS writes there", "machine"+mismatch.JSONPointer)
	}
	if err != nil {
		return m, s.mistake(line, err)
	}
	m.Line = line
	return m, nil
}

func (s *stream) mistake(line int, err error) error {
	return document.Mistakes{{File: s.name, Line: line, Message: err.Error()}}
}

// IsMachines reports whether text starts as a MAAS machine or a list of them does.
// The text may be cut short: MAAS writes keys in any order, so one of several will do.
func IsMachines(text []byte) bool {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), allowDuplicates)
	if dec.PeekKind() == '[' {
		_, _ = dec.ReadToken() // the peek has read it already
	}
	if token, err := dec.ReadToken(); err != nil || token.Kind() != '{' {
		return false
	}
	for {
		key, err := dec.ReadToken()
		if err != nil || key.Kind() == '}' {
			return false
		}
		if slices.Contains(machineKeys, key.String()) {
			return true
		}
		if dec.SkipValue() != nil {
			return false
		}
	}
}

var machineKeys = []string{
	"system_id", "resource_uri", "status_name", "boot_interface", "interface_set",
	"blockdevice_set", "physicalblockdevice_set", "virtualblockdevice_set",
}
