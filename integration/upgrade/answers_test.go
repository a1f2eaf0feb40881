//go:build linux

package upgrade_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// commands gives the command behind each kept answer, except a status.
var commands = map[string]string{
	"credentials": "credentials list",
	"free":        "machines list --free",
	"log":         "log --limit 1000",
	"machines":    "machines list",
	"models":      "models list",
	"profiles":    "profiles list",
	"sources":     "sources list",
	"tokens":      "token list",
}

// keptFiles reads the files in some kept folders, by name without extension. A later folder's file replaces an earlier one's.
func keptFiles(t *testing.T, folders ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, folder := range folders {
		files, err := os.ReadDir(kept(folder))
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range files {
			name := strings.TrimSuffix(file.Name(), filepath.Ext(file.Name()))
			texts[name] = read(t, filepath.Join(kept(folder), file.Name()))
		}
	}
	return texts
}

// stateAnswers are what the release printed for the kept state.
func stateAnswers(t *testing.T) map[string]string { return keptFiles(t, "answers") }

// restoredAnswers are what it printed once it had restored the kept backup.
func restoredAnswers(t *testing.T) map[string]string {
	return keptFiles(t, "answers", "answers-restored")
}

// controlAnswers name the answers that are not in the plugin's protocol.
var controlAnswers = []string{"credentials", "log", "tokens"}

// providerAnswers are the state's other answers.
func providerAnswers(t *testing.T) map[string]string {
	answers := stateAnswers(t)
	for _, name := range controlAnswers {
		delete(answers, name)
	}
	return answers
}

// checkAnswers asks a berth all that the release was asked.
func checkAnswers(t *testing.T, berth client, answers map[string]string) {
	t.Helper()
	compare := newComparer(t)
	for _, name := range slices.Sorted(maps.Keys(answers)) {
		command := commands[name]
		if model, isStatus := strings.CutPrefix(name, "status-"); isStatus {
			command = "status --model " + model
		}
		compare.check(t, command, answers[name], berth.run(strings.Fields(command+" --format json")...))
	}
	// Only an export shows charm options, which may be passwords.
	for model, bundle := range keptFiles(t, "bundles") {
		compare.check(t, "export of "+model, bundle, berth.run("export", "--model", model))
	}
}

// comparer finds where an answer has lost or changed something of the release's. It allows new fields.
type comparer struct {
	// scalars holds the fields, such as .hosts.cause, to which some released answer gives a plain value.
	// The release left such a field out when it was empty, so a value for it there is a change.
	scalars map[string]bool
}

func newComparer(t *testing.T) comparer {
	c := comparer{scalars: map[string]bool{}}
	for _, text := range stateAnswers(t) {
		c.learn("", parse(t, text))
	}
	return c
}

func (c comparer) learn(field string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			c.learn(field+"."+key, item)
		}
	case []any:
		for _, item := range value {
			c.learn(field, item)
		}
	default:
		c.scalars[field] = true
	}
}

func (c comparer) check(t *testing.T, what, released, got string) {
	t.Helper()
	was, now := parse(t, released), parse(t, got)
	// The release counted lost units as if they were up. What it concluded from that was wrong, and was never stored.
	if countLostAsUp(now) {
		delete(was, "risks")
		delete(now, "risks")
	}
	for _, difference := range c.differences("", "", was, now) {
		t.Errorf("%s: %s", what, difference)
	}
}

// countLostAsUp puts a plan's lost units back into its counts by zone, and reports whether it has any.
func countLostAsUp(plan map[string]any) (found bool) {
	spreads, _ := plan["spread"].([]any)
	for _, spread := range spreads {
		for _, key := range []string{"zones", "outside"} {
			counts, _ := spread.(map[string]any)[key].([]any)
			for _, item := range counts {
				count := item.(map[string]any)
				if down, lost := count["down"].(int); lost {
					count["units"], found = count["units"].(int)+down, true
				}
			}
		}
	}
	return found
}

// differences compares two values. path is field with the indexes of its lists.
func (c comparer) differences(path, field string, released, got any) (found []string) {
	changed := []string{fmt.Sprintf("%s was %.300s, and is %.300s", path, fmt.Sprint(released), fmt.Sprint(got))}
	switch released := released.(type) {
	case map[string]any:
		now, isMap := got.(map[string]any)
		if !isMap {
			return changed
		}
		keys := slices.Concat(slices.Collect(maps.Keys(released)), slices.Collect(maps.Keys(now)))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			if _, had := released[key]; had || c.scalars[field+"."+key] {
				found = append(found, c.differences(path+"."+key, field+"."+key, released[key], now[key])...)
			}
		}
	case []any:
		now, isList := got.([]any)
		if !isList || len(now) != len(released) {
			return changed
		}
		for i := range released {
			found = append(found, c.differences(fmt.Sprintf("%s[%d]", path, i), field, released[i], now[i])...)
		}
	default:
		if released != got {
			return changed
		}
	}
	return found
}

// parse reads JSON or YAML. It drops the notices, which say how long ago a source was read.
func parse(t *testing.T, text string) map[string]any {
	t.Helper()
	var value map[string]any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("cannot read %.200q: %v", text, err)
	}
	delete(value, "notices")
	return value
}

func TestComparerAllowsOnlyNewFields(t *testing.T) {
	const released = `{hosts: [{id: "0", owned: true}, {id: "1"}]}`
	compare := newComparer(t)
	for got, want := range map[string]int{
		released: 0,
		`{hosts: [{id: "0", owned: true, later: 1}, {id: "1"}], later: []}`: 0,
		`{hosts: [{id: "0"}, {id: "1"}]}`:                                   1,
		`{hosts: [{id: 0, owned: true}, {id: "1"}]}`:                        1,
		`{hosts: [{id: "0", owned: true}, {id: "1", cause: why}]}`:          1,
		`{hosts: [{id: "0", owned: true}]}`:                                 1,
		`{}`:                                                                1,
	} {
		if found := compare.differences("", "", parse(t, released), parse(t, got)); len(found) != want {
			t.Errorf("%s differs in %q, want %d differences", got, found, want)
		}
	}
}
