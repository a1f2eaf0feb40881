// Package page draws the provider's answers as one self-contained web page.
//
// The provider decides what is down, taken or at risk, and Go words it. Its script lays that out and filters it, a
// screenful at a time, so that a large fleet opens as fast as a small one. It also adds up the failures that the reader chooses.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/internal/command"
)

var (
	//go:embed assets/page.html
	markup string
	//go:embed assets/page.css
	style string
	//go:embed assets/*.js
	scriptFiles embed.FS
)

// script joins the files into one module. Each uses only those before it while it loads.
func script() (string, error) {
	var module strings.Builder
	for _, name := range []string{"data", "dom", "constraints", "search", "outage", "verdict", "cards", "columns", "applications", "page"} {
		text, err := scriptFiles.ReadFile("assets/" + name + ".js")
		if err != nil {
			return "", err
		}
		module.Write(text)
	}
	return module.String(), nil
}

// Page is a result, ready to be written. It holds only what is displayed, and so no charm option values.
type Page struct {
	Kind, Title string
	// Models are those that the page is about, unless its title names the one.
	Models []string
	// Lead is the answer in a sentence, and Facts are lesser lines under the title.
	Lead     string
	Facts    []string
	Verdicts []verdict
	// Reasons are the paragraphs of a refusal.
	Reasons  [][]line
	Sections []section
	Board    board
}

// line is a line of a reason. Those of depth 0 state it, and deeper ones support it.
type line struct {
	Depth int
	Text  string
}

// section is a list that the reader can fold away.
type section struct {
	Title string
	Open  bool
	Count int
	Lines []string
	// Effects take the place of Lines.
	Effects []effect
}

// maxLines is how many lines of a section are written out.
const maxLines = 200

func (p *Page) addSection(title string, open bool, lines []string) {
	count := len(lines)
	if count > maxLines {
		lines = append(lines[:maxLines:maxLines], fmt.Sprintf("There are %d more; --format json lists them all.", count-maxLines))
	}
	if count > 0 {
		p.Sections = append(p.Sections, section{Title: title, Open: open, Count: count, Lines: lines})
	}
}

// Write writes the page as HTML, with the name of the command that made it and the time.
func (p *Page) Write(w io.Writer, commandName string, now time.Time) error {
	tmpl, err := template.New("page").Funcs(template.FuncMap{"listed": spelling.And}).Parse(markup)
	if err != nil {
		return err
	}
	module, err := script()
	if err != nil {
		return err
	}
	var out strings.Builder
	err = tmpl.Execute(&out, struct {
		*Page
		Command string
		Written time.Time
		Alarm   tone
		Policy  string
		Style   template.CSS
		Script  template.JS
	}{
		p, commandName, now.UTC(), p.alarm(),
		fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'", digest(style), digest(module)),
		template.CSS(style), template.JS(module),
	})
	if err != nil {
		return err
	}
	// Browsers, like terminals, obey bidirectional control characters.
	_, err = io.WriteString(w, command.Plain(out.String()))
	return err
}

// digest returns the Content-Security-Policy hash of an inline style or script.
func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
