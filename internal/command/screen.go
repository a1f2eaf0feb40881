package command

import (
	"io"
	"os"

	"github.com/fatih/color"
	"golang.org/x/term"
)

const (
	// defaultRows stands in for the height of a file or a pipe, which someone will read in a window.
	defaultRows = 40
	minRows     = 24
)

// Screen describes where output goes.
type Screen struct {
	Terminal bool
	// Rows is how many lines can be seen at once. Columns is 0 if long lines are not wrapped.
	Rows, Columns int
	// Redraws is set if a line can be written over, and Colour if it may be coloured.
	Redraws, Colour bool
}

// ScreenOf describes a stream. It asks only the kernel, and writes nothing to the terminal.
func ScreenOf(w io.Writer) Screen {
	file, isFile := w.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return Screen{Rows: defaultRows}
	}
	screen := Screen{Terminal: true, Rows: defaultRows, Redraws: os.Getenv("TERM") != "dumb"}
	screen.Colour = screen.Redraws && os.Getenv("NO_COLOR") == ""
	if columns, rows, err := term.GetSize(int(file.Fd())); err == nil && rows > 0 {
		// The last row is for the shell's prompt.
		screen.Rows, screen.Columns = max(rows, minRows)-1, columns
	}
	return screen
}

// Style is what a text means to its reader. The text must say the same in words, since colour may be off.
type Style int

// The styles.
const (
	Normal Style = iota
	Strong
	Faint
	Good
	Warning
	Bad
)

var attributes = [...]color.Attribute{Strong: color.Bold, Faint: color.Faint, Good: color.FgGreen, Warning: color.FgYellow, Bad: color.FgRed}

// Paint makes a text Plain, and colours it if the screen shows colour.
func (s Screen) Paint(style Style, text string) string {
	text = Plain(text)
	if !s.Colour || style == Normal || text == "" {
		return text
	}
	paint := color.New(attributes[style])
	// By itself the library goes by standard output, even for standard error.
	paint.EnableColor()
	return paint.Sprint(text)
}
