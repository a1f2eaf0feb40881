package view

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

const redrawInterval = 250 * time.Millisecond

// Progress shows the news of a long call, a line for each. On a terminal a last line keeps the time
// and counts the hosts by state, in place of the lines that would only name a state. It is safe for concurrent use.
type Progress struct {
	mu      sync.Mutex
	printer *Printer
	// bar is nil if there is no last line. It becomes visible with the first news, unless it is held back.
	bar           *progressbar.ProgressBar
	visible, held bool
	states        map[string]provider.State

	stop    chan struct{}
	redraws sync.WaitGroup
}

// NewProgress returns a display that the caller must Close. With full set it prints every line, on a terminal too.
func NewProgress(w io.Writer, screen command.Screen, full bool) *Progress {
	p := &Progress{printer: &Printer{w: w, screen: screen, full: full}, states: map[string]provider.State{}, stop: make(chan struct{})}
	if !screen.Redraws {
		return p
	}
	// The library's own ticker could not be held off while a line is written or a question waits.
	p.bar = progressbar.NewOptions(-1, progressbar.OptionSetWriter(w), progressbar.OptionSetSpinnerChangeInterval(0))
	p.redraws.Go(func() {
		ticker := time.NewTicker(redrawInterval)
		defer ticker.Stop()
		for {
			select {
			case <-p.stop:
				return
			case <-ticker.C:
				p.redraw()
			}
		}
	})
	return p
}

// Tell shows one piece of news.
func (p *Progress) Tell(event provider.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if event.Machine != "" && event.State != "" {
		p.states[event.ID] = event.State
	} else if event.Machine != "" {
		// A host that has been given back has no state.
		delete(p.states, event.ID)
	}
	onlyState := event.Machine != "" && event.Message == "" && event.State != provider.Failed
	if p.bar == nil || p.printer.full || !onlyState {
		p.clear()
		p.printer.progress(event)
	}
	p.visible = p.bar != nil && !p.held
}

// Hold takes the last line away while something else uses the terminal.
func (p *Progress) Hold(use func()) {
	p.setHeld(true)
	defer p.setHeld(false)
	use()
}

func (p *Progress) setHeld(held bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
	p.held = held
}

// Close takes the last line away for good.
func (p *Progress) Close() {
	close(p.stop)
	p.redraws.Wait()
	p.setHeld(true)
}

func (p *Progress) clear() {
	if p.visible {
		_ = p.bar.Clear()
	}
	p.visible = false
}

func (p *Progress) redraw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.visible {
		return
	}
	text := countStates(p.states)
	// A line that wraps cannot be redrawn. The spinner and the time take the rest of it.
	const decoration = 18
	if room := p.printer.screen.Columns - decoration; room > 0 && len(text) > room {
		text = strings.ToValidUTF8(text[:room], "")
	}
	p.bar.Describe(command.Plain(text))
}

func countStates(states map[string]provider.State) string {
	if len(states) == 0 {
		return "working"
	}
	counts := map[provider.State]int{}
	for _, state := range states {
		counts[state]++
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
	}
	return Count(len(states), "host") + ": " + strings.Join(parts, ", ")
}

func (p *Printer) progress(event provider.Progress) {
	subject := event.ID
	if event.Machine != "" {
		subject = "host " + event.ID + " (" + event.Machine + ")"
	}
	style := command.Normal
	if event.State == provider.Failed {
		style = command.Bad
	}
	p.styled(style, "%s", strings.Join(slices.DeleteFunc([]string{subject, string(event.State), event.Message}, func(s string) bool { return s == "" }), ": "))
}
