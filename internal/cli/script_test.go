package cli_test

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/berth-project/berth/internal/cli"
	"github.com/berth-project/berth/plugin"
	"github.com/berth-project/berth/provider/engine"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"berth-command":  func() { os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) },
		"berth-provider": func() { plugin.Serve(engine.New()) },
	})
}

// TestScripts runs each script in testdata twice, the second time with --plugin,
// and wants the same output of every command. -short leaves out the second run. Scripts have these commands too:
//
//	berth ARG...           runs berth, which must succeed
//	exits CODE ARG...      runs berth, which must end with that code
//	fleet FILE NAME N KEYS adds machines NAME1 to NAMEN to a fleet file
//	rows LIST KEYS WANT    checks a list, such as refusal.shortages, in the last JSON output
func TestScripts(t *testing.T) {
	scripts, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(scripts) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".txtar"), func(t *testing.T) {
			t.Parallel()
			direct, plugged := &runner{}, &runner{flags: []string{"--plugin", "berth-provider"}}
			if !t.Run("direct", direct.test(script)) || testing.Short() || !t.Run("plugin", plugged.test(script)) {
				return
			}
			if changed := diff.Diff("direct", direct.transcript, "plugin", plugged.transcript); changed != nil {
				t.Errorf("the plugin answers differently:\n%s", changed)
			}
		})
	}
}

// timestamp matches what two runs of a script print differently.
var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\d(T[\d:.]+Z|( at)? \d\d:\d\d UTC)`)

// runner runs one script, and records all that berth prints.
type runner struct {
	flags      []string
	transcript []byte
}

func (r *runner) test(script string) func(*testing.T) {
	return func(t *testing.T) {
		testscript.Run(t, testscript.Params{
			Files: []string{script},
			Setup: func(env *testscript.Env) error {
				env.Setenv("BERTH_STATE", filepath.Join(env.WorkDir, "state"))
				env.Setenv("GORACE", "atexit_sleep_ms=0")
				return nil
			},
			Cmds: map[string]func(*testscript.TestScript, bool, []string){"berth": r.berth, "exits": r.exits, "fleet": addToFleet, "rows": rows},
		})
	}
}

func (r *runner) berth(ts *testscript.TestScript, negated bool, args []string) {
	r.exits(ts, negated, append([]string{"0"}, args...))
}

func (r *runner) exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 {
		ts.Fatalf("usage: exits CODE ARG...")
	}
	code := 0
	err := ts.Exec("berth-command", slices.Concat(r.flags, args[1:])...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
	text := fmt.Sprintf("> %q\n%s[stderr]\n%s", args, ts.ReadFile("stdout"), ts.ReadFile("stderr"))
	text = timestamp.ReplaceAllString(text, "TIME")
	r.transcript = append(r.transcript, strings.ReplaceAll(text, ts.Getenv("WORK"), "$WORK")...)
}

func addToFleet(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 4 {
		ts.Fatalf("usage: fleet FILE NAME N KEYS")
	}
	count, err := strconv.Atoi(args[2])
	ts.Check(err)
	text, err := os.ReadFile(ts.MkAbs(args[0]))
	if err != nil {
		text = []byte("machines:\n")
	}
	for i := range count {
		text = fmt.Appendf(text, "- {name: %s%d, %s}\n", args[1], i+1, args[3])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), text, 0o600))
}

// rows writes each entry of a list as its values of KEYS, joined by colons, with
// - for a key that is left out. Entries that come out alike are counted: "az1*5 az2*5".
func rows(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 3 {
		ts.Fatalf("usage: rows LIST KEYS WANT")
	}
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for key := range strings.SplitSeq(args[0], ".") {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	list, ok := value.([]any)
	if !ok {
		ts.Fatalf("there is no list %s", args[0])
	}
	counts := map[string]int{}
	for _, entry := range list {
		var cells []string
		for key := range strings.SplitSeq(args[1], ",") {
			cell, present := entry.(map[string]any)[key]
			if !present {
				cell = "-"
			}
			cells = append(cells, fmt.Sprint(cell))
		}
		counts[strings.Join(cells, ":")]++
	}
	got := slices.Sorted(maps.Keys(counts))
	for i, row := range got {
		if counts[row] > 1 {
			got[i] = fmt.Sprintf("%s*%d", row, counts[row])
		}
	}
	if got := strings.Join(got, " "); got != args[2] {
		ts.Fatalf("got  %s\nwant %s", got, args[2])
	}
}
