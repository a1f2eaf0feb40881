package plugin

import (
	"bytes"
	"cmp"
	"io"
	"strings"
	"sync"
)

// maxLine is how much of a line output remembers.
const maxLine = 1024

// output passes on what a plugin prints, and remembers the line that best explains its end.
type output struct {
	mu    sync.Mutex
	log   io.Writer
	line  []byte // not yet ended
	last  string
	crash string // the line that begins the Go runtime's report, which is far from the last
}

func (o *output) Write(text []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, _ = o.log.Write(text) // a broken log must not break the plugin's pipe
	for piece := range bytes.Lines(text) {
		o.line = append(o.line, piece[:min(len(piece), maxLine-len(o.line))]...)
		if line := strings.TrimSpace(string(o.line)); line != "" {
			o.last = line
		}
		if piece[len(piece)-1] != '\n' {
			continue
		}
		o.line = o.line[:0]
		if strings.HasPrefix(o.last, "panic: ") || strings.HasPrefix(o.last, "fatal error: ") {
			o.crash = o.last
		}
	}
	return len(text), nil
}

// lastWords is a clause to end an error with, or empty if the plugin said nothing.
func (o *output) lastWords() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last == "" {
		return ""
	}
	return "; it said: " + cmp.Or(o.crash, o.last)
}
