package document

import (
	"bytes"
	"fmt"
)

// The limits of one file.
const (
	// MaxDepth is how deeply lists and mappings may nest, also through aliases.
	MaxDepth = 100
	// MaxExpansion is how many bytes aliases would add if they were expanded.
	MaxExpansion = 64 << 20
	// MaxValues limits the number of lines, and that of keys and values, so that a file's tree fits in 1 GB.
	MaxValues = 3_000_000
)

var errTooDeep = fmt.Errorf("values are nested over the limit of %d levels", MaxDepth)

// Load is ReadText followed by Parse.
func Load(path string, limit int64, mistakes *Mistakes) (documents []*Node, ok bool) {
	text, err := ReadText(path, limit)
	if err != nil {
		mistakes.AddError(Position{}, err)
		return nil, false
	}
	return Parse(Name(path), text, mistakes)
}

// Parse reads the documents of a YAML text, or the values of a JSON one, and
// skips the empty ones. name is the File of their positions.
//
// Mistakes are added to mistakes. After a recoverable one, such as a duplicate key,
// the documents are returned and ok is true. After a syntax error or an exceeded
// limit, there are no documents and ok is false.
func Parse(name string, text []byte, mistakes *Mistakes) (documents []*Node, ok bool) {
	if max(bytes.Count(text, []byte("\n")), estimateValues(text)) > MaxValues {
		mistakes.Add(Position{File: name}, "the file is over the limit of %d lines or values", MaxValues)
		return nil, false
	}
	// YAML parsers refuse some JSON, such as \/ and leading tabs, and are slower at the rest.
	if start := bytes.TrimSpace(text); len(start) > 0 && (start[0] == '{' || start[0] == '[') {
		if documents, found, ok := parseJSON(name, text); ok {
			*mistakes = append(*mistakes, found...)
			return documents, true
		}
	}
	documents, err := parseYAML(name, text, mistakes)
	mistakes.AddError(Position{File: name}, err)
	return documents, err == nil
}

// estimateValues counts a text's keys and values by their punctuation, since the YAML parser cannot be stopped part way.
func estimateValues(text []byte) int {
	count := func(marks ...string) (n int) {
		for _, mark := range marks {
			n += bytes.Count(text, []byte(mark))
		}
		return n
	}
	quotedKeys := count(`":`) - count(`": `, "\":\n", "\":\r")
	keys := max(count(": ", ":\n", ":\r", "? ")+quotedKeys, count("{"))
	// A comma comes before either a key or a list's item.
	return 2*keys + count("- ", "-\n", "[") + max(0, count(",")-keys+count("{"))
}

// fieldSet gathers the fields of a Map, each key once.
type fieldSet struct {
	fields []Field
	lines  map[string]int // of each key, once there are too many to scan
}

func (s *fieldSet) lineOf(key string) (int, bool) {
	if s.lines != nil {
		line, found := s.lines[key]
		return line, found
	}
	for _, field := range s.fields {
		if field.Key == key {
			return field.At.Line, true
		}
	}
	return 0, false
}

// add keeps the first of two fields with one key, and records the second as a mistake.
func (s *fieldSet) add(field Field, mistakes *Mistakes) {
	if line, twice := s.lineOf(field.Key); twice {
		mistakes.Add(field.At, "%q is given twice: first on line %d", field.Key, line)
		return
	}
	s.fields = append(s.fields, field)
	const maxScanned = 24
	if len(s.fields) > maxScanned {
		if s.lines == nil {
			s.lines = map[string]int{}
		}
		for _, field := range s.fields[len(s.lines):] {
			s.lines[field.Key] = field.At.Line
		}
	}
}
