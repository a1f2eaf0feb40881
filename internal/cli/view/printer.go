// Package view turns the provider's answers into text for people.
package view

import (
	"fmt"
	"io"
	"strings"

	"github.com/berth-project/berth/internal/command"
)

// Printer writes text for a terminal, with control characters replaced so that user input cannot inject escapes.
// It ignores write errors: give it a bufio.Writer, and check Flush.
type Printer struct {
	lists
	w      io.Writer
	screen command.Screen
	// held is not nil inside Fit, and keeps the output until its length is known.
	held *[]block
	// footer is the last line of a text that has been cut.
	footer string
}

// NewPrinter returns a printer that writes to w at once, and leaves out no row of a table.
func NewPrinter(w io.Writer) *Printer { return &Printer{w: w, screen: command.ScreenOf(w)} }

// Line writes a line.
func (p *Printer) Line(format string, args ...any) { p.styled(command.Normal, format, args...) }

// Warn writes a line that must not be missed.
func (p *Printer) Warn(format string, args ...any) { p.styled(command.Warning, format, args...) }

func (p *Printer) styled(style command.Style, format string, args ...any) {
	p.write(block{text: p.screen.Paint(style, fmt.Sprintf(format, args...)) + "\n"})
}

func (p *Printer) paragraph(lines []string) {
	if len(lines) > 0 {
		p.Line("\n%s", strings.Join(lines, "\n"))
	}
}

func (p *Printer) write(b block) {
	if p.held != nil {
		*p.held = append(*p.held, b)
		return
	}
	_, _ = io.WriteString(p.w, b.text)
}
