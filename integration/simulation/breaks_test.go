//go:build integration && unix

package simulation

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// breakVariable names the break that is active in a binary built with all of them.
const breakVariable = "BERTH_SIMULATION_BREAK"

// deliberateBreak is a fault put into copies of berth's source files, with the invariant that must catch it.
type deliberateBreak struct {
	name      string
	invariant invariant
	patches   []patch
}

// patch makes a condition in a file depend on a break. In its new text, BROKEN is true while that is active.
type patch struct{ file, old, new string }

func alwaysTrue(file, condition string) patch {
	return patch{file, condition, condition + " || BROKEN"}
}

func alwaysFalse(file, condition string) patch {
	return patch{file, condition, condition + " && !BROKEN"}
}

var deliberateBreaks = []deliberateBreak{
	{"MAAS owner check", touched, []patch{alwaysTrue("provider/source/maas/observe.go", "s.ours[id] = ours")}},
	{"MAAS mark of an earlier owner", touched, []patch{alwaysFalse("provider/source/maas/proof.go", "slices.Contains(ownerEvents, event.Type)")}},
	{"LXD owner check", touched, []patch{alwaysFalse("profiles/daemon/marks.go", "Owner(instance) != want.Owner")}},
	{"check of a new key", leaked, []patch{alwaysTrue("provider/internal/sources/replace.go", "if len(lost) == 0")}},
	{"down hosts in a status", wrongAnswer, []patch{alwaysFalse("provider/health/host.go", `down := m.Down(); down != ""`)}},
	{"down hosts in a hand-over", usedLostHost, []patch{alwaysFalse("provider/internal/models/handover.go", "if troubled && touched(h)")}},
	{"down hosts in an apply", usedLostHost, []patch{
		alwaysFalse("provider/internal/provision/replan.go", "troubles[j.host.ID]; troubled"),
		alwaysFalse("provider/internal/provision/agents.go", "health.Lookup(fleet.Machine).Of(model, h).Lost()"),
	}},
	{"moved instances", wrongAnswer, []patch{alwaysFalse("provider/internal/machines/observe.go", `if status.Member != ""`)}},
}

// TestDeliberateBreaksAreCaught shows that the simulation can fail. One build holds every break, which saves most of the time.
func TestDeliberateBreaksAreCaught(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "broken.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-tags", "integration", "-overlay", writeOverlay(t), "-o", binary, ".")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build the simulation with its breaks: %v\n%s", err, output)
	}
	for _, b := range deliberateBreaks {
		t.Run(b.name, func(t *testing.T) {
			// Short worlds of nothing but scenarios come to the one that matters soonest.
			run := exec.CommandContext(t.Context(), binary, "-test.run", "^TestSimulation$", "-every", "1", "-steps", "6", "-seeds", "16", "-until", string(b.invariant))
			run.Env = append(os.Environ(), breakVariable+"="+b.name)
			output, err := run.CombinedOutput()
			caught := regexp.MustCompile(violationPrefix + string(b.invariant) + ": .*").Find(output)
			if err == nil || caught == nil {
				t.Fatalf("the simulation did not report %q (%v):\n%.5000s", b.invariant, err, output)
			}
			t.Logf("%s", caught)
		})
	}
}

// writeOverlay writes the changed copies of the source files, and returns the file that go's -overlay flag takes.
func writeOverlay(t *testing.T) string {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	sources := map[string]string{}
	for _, b := range deliberateBreaks {
		active := fmt.Sprintf("(environment.Getenv(%q) == %q)", breakVariable, b.name)
		for _, p := range b.patches {
			path := filepath.Join(root, p.file)
			if sources[path] == "" {
				text, err := os.ReadFile(path)
				if err != nil {
					t.Fatal(err)
				}
				sources[path] = strings.Replace(string(text), "\nimport ", "\nimport environment \"os\"\nimport ", 1)
			}
			if count := strings.Count(sources[path], p.old); count != 1 {
				t.Fatalf("the break %q must follow the code: %s has %q %d times, not once", b.name, p.file, p.old, count)
			}
			sources[path] = strings.Replace(sources[path], p.old, strings.ReplaceAll(p.new, "BROKEN", active), 1)
		}
	}
	dir := t.TempDir()
	write := func(name string, data []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	copies := map[string]string{}
	for path, text := range sources {
		copies[path] = write(fmt.Sprint(len(copies), ".go"), []byte(text))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": copies})
	if err != nil {
		t.Fatal(err)
	}
	return write("overlay.json", overlay)
}
