package view

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

var news = []provider.Progress{
	{ID: "0", Machine: "a", State: provider.Deploying},
	{ID: "1", Machine: "b", State: provider.Deploying, Message: "power it on by hand"},
	{ID: "2", Machine: "c", State: provider.Failed},
	{ID: "0", Machine: "a", State: provider.Ready},
}

func TestProgressInAFileIsALineForEach(t *testing.T) {
	var out strings.Builder
	p := NewProgress(&out, command.Screen{}, false)
	for _, event := range news {
		p.Tell(event)
	}
	p.Close()
	if want := "host 0 (a): deploying\nhost 1 (b): deploying: power it on by hand\nhost 2 (c): failed\nhost 0 (a): ready\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

// onScreen is what a terminal shows after a text whose carriage returns write over its lines.
func onScreen(text string) string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		var shown []rune
		for over := range strings.SplitSeq(line, "\r") {
			runes := []rune(over)
			shown = append(runes, shown[min(len(runes), len(shown)):]...)
		}
		lines = append(lines, strings.TrimSpace(string(shown)))
	}
	return strings.Join(lines, "\n")
}

func TestProgressOnATerminalKeepsCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		p := NewProgress(&out, command.Screen{Terminal: true, Redraws: true, Columns: 80}, false)
		after := func(wait time.Duration) string {
			time.Sleep(wait + time.Millisecond)
			p.mu.Lock()
			defer p.mu.Unlock()
			return onScreen(out.String())
		}
		for _, event := range news {
			p.Tell(event)
			after(time.Second)
		}
		const kept = "host 1 (b): deploying: power it on by hand\nhost 2 (c): failed\n"
		last, found := strings.CutPrefix(after(time.Minute), kept)
		if !found || !strings.Contains(last, "3 hosts: 1 deploying, 1 failed, 1 ready") || !strings.Contains(last, "1m3s") {
			t.Errorf("the screen shows:\n%s", after(0))
		}
		p.Hold(func() {
			p.Tell(news[0])
			if got := after(time.Minute); got != kept {
				t.Errorf("during a question the screen shows:\n%s", got)
			}
		})
		p.Tell(news[3])
		after(time.Second)
		p.Close()
		if got := after(time.Second); got != kept {
			t.Errorf("at the end the screen shows:\n%s", got)
		}
	})
}
