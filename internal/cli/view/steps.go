package view

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/runbook"
)

// placeName is the container or machine that a step runs on.
func placeName(step *provider.Step) string {
	at := runbook.Place(step)
	return cmp.Or(at.Container, at.Machine)
}

// StepsToRun has a row for each operation, in the order in which they start. Unless whole is set, it cuts long lists of units and machines short.
func (p *Printer) StepsToRun(v *runbook.View, steps []provider.Step, whole bool) {
	type operation struct{ node, name, target string }
	var order []operation
	groups := map[operation][]*provider.Step{}
	for i := range steps {
		key := operation{steps[i].Of.Node, steps[i].Operation, steps[i].Target.Node}
		if groups[key] == nil {
			order = append(order, key)
		}
		groups[key] = append(groups[key], &steps[i])
	}
	shorten := func(names []string) string {
		if whole {
			return strings.Join(slices.Compact(names), ", ")
		}
		return p.some(slices.Compact(names), 2)
	}
	var rows [][]string
	for _, key := range order {
		var instances, places []string
		for _, step := range groups[key] {
			instances, places = append(instances, runbook.InstanceName(step.Of)), append(places, describePlace(v, step))
		}
		name, first := key.name, groups[key][0]
		if key.target != "" {
			name += " (" + key.target + ")"
		}
		rows = append(rows, []string{shorten(instances), name, first.Type, first.File, shorten(places)})
	}
	p.section("operation", []string{"STEPS OF", "OPERATION", "TYPE", "FILE", "ON"}, rows)
}

func describePlace(v *runbook.View, step *provider.Step) string {
	h, _ := v.Locate(runbook.Place(step))
	switch {
	case h == nil || step.Type == "http":
		return "this machine"
	case h.Address == "":
		return placeName(step)
	}
	return placeName(step) + " (" + h.Address + ")"
}

// StoredOperations shows all that some steps would run, but for the values of their inputs.
func (p *Printer) StoredOperations(v *runbook.View, steps []provider.Step) {
	if len(steps) == 0 {
		return
	}
	p.Line("These operations are stored with model %s, and come from no template that you have given here.", v.Model.Name)
	files := map[[2]string]bool{}
	for i := range steps {
		operation := v.Operation(&steps[i])
		inputs := cmp.Or(strings.Join(slices.Sorted(maps.Keys(operation.Inputs)), ", "), "none")
		p.Line("  %s %s: %s; inputs: %s", steps[i].Of.Node, steps[i].Operation, operation.File, inputs)
		for path, digest := range operation.Files {
			files[[2]string{path, digest}] = true
		}
	}
	p.files(v.Book, files)
}

// RunbookFiles prints the files of all of a runbook's operations.
func (p *Printer) RunbookFiles(book *provider.Runbook) {
	files := map[[2]string]bool{}
	for _, operation := range runbook.Operations(book) {
		for path, digest := range operation.Files {
			files[[2]string{path, digest}] = true
		}
	}
	p.files(book, files)
	p.Line("")
}

// files takes pairs of a path and a digest. It puts a bar before each line, so that no file can pass for berth's own words.
func (p *Printer) files(book *provider.Runbook, files map[[2]string]bool) {
	for _, file := range slices.SortedFunc(maps.Keys(files), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		const longestBinary = 4 << 10
		content := book.Files[file[1]]
		p.Line("\n%s:", file[0])
		// A script may hide among binary data, so its start is shown all the same.
		if more := len(content) - longestBinary; more > 0 && bytes.IndexByte(content, 0) >= 0 {
			p.quoted(string(content[:longestBinary]))
			p.Line("  and %d more bytes that are not shown, since the file is not text", more)
		} else {
			p.quoted(string(content))
		}
	}
}

func (p *Printer) quoted(text string) {
	for line := range strings.Lines(text) {
		p.Line("  | %s", strings.TrimRight(line, "\r\n"))
	}
}

// StepProgress reports that a step has started, or has ended.
func (p *Printer) StepProgress(step *provider.Step, took time.Duration) {
	switch step.Status {
	case provider.StepRunning:
		p.Line("%s: running %s", runbook.StepName(step), step.File)
	case provider.StepFailed:
		p.styled(command.Bad, "%s: failed: %s", runbook.StepName(step), step.Failure)
	default:
		p.Line("%s: done in %.1fs", runbook.StepName(step), took.Seconds())
	}
}

// StepFailures shows the end of what some failed steps printed, for at most so many of them.
func (p *Printer) StepFailures(failed []provider.Step, limit int) {
	failed = slices.DeleteFunc(slices.Clone(failed), func(step provider.Step) bool { return step.Log == "" })
	for _, step := range failed[:min(limit, len(failed))] {
		p.Line("\n%s (%s) ended with:", runbook.StepName(&step), step.File)
		p.quoted(step.Log)
	}
	if more := len(failed) - limit; more > 0 {
		p.Line("\nberth operations shows the output of %d more.", more)
	}
}

// Steps counts steps by how far they have come, and then lists them.
func (p *Printer) Steps(steps []provider.Step) {
	if len(steps) == 0 {
		p.Line("No operations.")
		return
	}
	var counts []string
	for _, alike := range groupBy(steps, func(step provider.Step) provider.StepStatus { return step.Status }) {
		counts = append(counts, fmt.Sprintf("%d %s", len(alike), alike[0].Status))
	}
	p.styled(command.Strong, "%s: %s.", Count(len(steps), "step"), strings.Join(counts, ", "))
	rows := make([]row, len(steps))
	for i := range steps {
		step, attempts := &steps[i], ""
		if step.Attempts > 1 {
			attempts = strconv.Itoa(step.Attempts)
		}
		rows[i].cells = []string{
			runbook.InstanceName(step.Of), runbook.OperationName(step), step.Type, step.File, placeName(step), string(step.Status), attempts, step.Failure,
		}
		if step.Status == provider.StepFailed {
			rows[i].style = command.Bad
		}
	}
	headings := []string{"STEP OF", "OPERATION", "TYPE", "FILE", "MACHINE", "STATUS", "ATTEMPTS", "FAILURE"}
	p.listing(table{"\n", headings, []part{{rows: rows, noun: "step", least: leastRows}}})
}

// Applied is Done, for an apply that may have run steps.
func (p *Printer) Applied(plan *provider.Plan, ran int, outputs map[string]any) {
	summary := Summarise(plan.Changes, Did)
	if steps := fmt.Sprintf("Ran %s.", Count(ran, "step")); ran > 0 && len(plan.Changes) == 0 {
		summary = steps
	} else if ran > 0 {
		summary += " " + steps
	}
	p.outcome(plan, summary, Did)
	p.Outputs(outputs)
}

// Outputs shows a template's outputs, with a row for each item of a list.
func (p *Printer) Outputs(outputs map[string]any) {
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		items, isList := outputs[name].([]any)
		if !isList || len(items) == 0 {
			items = []any{outputs[name]}
		}
		for _, item := range items {
			rows, name = append(rows, []string{name, runbook.TextOf(item)}), ""
		}
	}
	p.wholeSection([]string{"OUTPUT", "VALUE"}, rows)
}
