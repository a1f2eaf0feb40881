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

// output passes on what a plugin prints, and remembers the line that best explains why it exited.
type output struct {
	mu    sync.Mutex
	log   io.Writer
	line  []byte // the current line, until its newline
	last  string
	crash string // the first line of the Go runtime's crash report, which a long stack trace follows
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

// errorSuffix is a clause that quotes the plugin at the end of an error. It is empty if the plugin printed nothing.
func (o *output) errorSuffix() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last == "" {
		return ""
	}
	return "; it said: " + cmp.Or(o.crash, o.last)
}
