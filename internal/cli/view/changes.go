package view

import (
	"strings"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

// Tense says whether changes are proposed or made.
type Tense int

// The tenses.
const (
	Would Tense = iota
	Did
)

// Summary counts changes in a sentence.
func (p *Printer) Summary(changes []provider.Change, tense Tense) {
	p.styled(command.Strong, "%s", Summarise(changes, tense))
}

// Changes counts changes, and then lists them.
func (p *Printer) Changes(changes []provider.Change, tense Tense) {
	p.Summary(changes, tense)
	p.show(changeTable(changes, tense))
}

// Proposal lists the changes that a question is about. The count comes last, beside the question.
func (p *Printer) Proposal(model string, changes []provider.Change) {
	p.footer = "Cut short: to see every change, answer no and add " + FullFlag + "."
	t := changeTable(changes, Would)
	t.title = ""
	if model != "" {
		t.title = "In model " + model + ":\n"
	}
	p.show(t)
	p.Summary(changes, Would)
}

// changeTable is cut kind by kind, so that every kind is seen. Changes that have been made cannot be
// listed again, and destruction must not come as a surprise, so those keep a row for each detail.
func changeTable(changes []provider.Change, tense Tense) table {
	t := table{title: "\n", headings: []string{"CHANGE", "NAME", "MACHINE", "DETAIL"}}
	kindOf := func(c provider.Change) provider.Change {
		if tense == Did || destroysData(c.Action) {
			return provider.Change{Action: c.Action, Detail: c.Detail}
		}
		return provider.Change{Action: c.Action}
	}
	for _, alike := range groupBy(changes, kindOf) {
		action := alike[0].Action
		pt := part{noun: "change", about: " of this kind", least: 1}
		if action == provider.AbandonMachine || action == provider.ForgetMachine {
			// This is the only record of what is left in a source.
			pt.least = len(alike)
		}
		for _, c := range alike {
			r := row{cells: []string{string(c.Action), c.Name, c.Machine, c.Detail}}
			if destroysData(action) {
				r.style = command.Bad
			}
			pt.rows = append(pt.rows, r)
		}
		t.parts = append(t.parts, pt)
	}
	return t
}

func destroysData(action provider.Action) bool {
	return action == provider.ReleaseMachine || action == provider.DeleteInstance
}

// Summarise counts changes by kind: "Would add 3 hosts and 9 units", or "Added 3 hosts, and changed 1 application".
func Summarise(changes []provider.Change, tense Tense) string {
	if len(changes) == 0 {
		return "No changes."
	}
	var actions []provider.Action
	counts := map[provider.Action]int{}
	for _, c := range changes {
		counts[c.Action]++
		if counts[c.Action] == 1 && c.Action != provider.ChangeModel {
			actions = append(actions, c.Action)
		}
	}
	// The settings matter least.
	if counts[provider.ChangeModel] > 0 {
		actions = append(actions, provider.ChangeModel)
	}
	var clauses []string
	for _, alike := range groupBy(actions, verbOf) {
		var objects []string
		for _, action := range alike {
			objects = append(objects, objectOf(action, counts[action]))
		}
		verb := verbOf(alike[0])
		if tense == Did {
			verb = pastOf(verb)
		}
		clauses = append(clauses, verb+" "+spelling.And(objects))
	}
	text := clauses[0]
	if last := len(clauses) - 1; last == 1 {
		text += ", and " + clauses[last]
	} else if last > 1 {
		text = strings.Join(clauses[:last], "; ") + "; and " + clauses[last]
	}
	if tense == Would {
		return "Would " + text + "."
	}
	return strings.ToUpper(text[:1]) + text[1:] + "."
}

func verbOf(action provider.Action) string {
	if action == provider.ChangeOperations {
		return "store"
	}
	verb, _, _ := strings.Cut(string(action), "-")
	return verb
}

func pastOf(verb string) string {
	switch verb {
	case "put":
		return verb
	case "forget":
		return "forgot"
	}
	return strings.TrimSuffix(verb, "e") + "ed"
}

func objectOf(action provider.Action, count int) string {
	switch action {
	case provider.ChangeModel:
		return "the model's settings"
	case provider.RemoveModel:
		return "the model"
	case provider.ChangeOperations:
		return "the operations"
	case provider.AttachProfiles:
		return "profiles to " + Count(count, "container")
	}
	_, noun, _ := strings.Cut(string(action), "-")
	return Count(count, noun)
}
