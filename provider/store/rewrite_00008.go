package store

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/berth-project/berth/document/lazy"
)

// typeSentences replaces the sentences that stood for state with typed values.
func typeSentences(tx *Tx) error {
	return errors.Join(
		tx.rewriteRows("models", []string{"document"}, `document LIKE '%"cause":%'`, func(row object) error {
			return row.edit("document", func(model object) error {
				return errors.Join(model.editEach("hosts", typeCause), model.editEach("former-hosts", typeCause), model.editEach("containers", typeCause))
			})
		}),
		tx.rewriteRows("machines", []string{"overrides", "marks", "reports"},
			`reports LIKE '%"unavailable":%' OR reports LIKE '%"in-use":%' OR overrides LIKE '%"in-use":%'`, typeMachine),
		tx.rewriteRows("machines", []string{"overrides", "marks", "reports"},
			`reports LIKE '%"in-use":%' OR overrides LIKE '%"in-use":%' OR marks <> '{}'`, acceptUses),
		tx.rewriteRows("agent_tasks", []string{"document"}, `document LIKE '%"order":%'`, func(row object) error {
			return row.edit("document", func(task object) error {
				if task["order"] != nil {
					task["desired"] = task["order"]
					delete(task, "order")
				}
				return nil
			})
		}))
}

// oldCause is a sentence, and the reason that it stood for. The pattern's group, if any, is the detail.
type oldCause struct {
	pattern *regexp.Regexp
	reason  string
}

var oldCauses = sync.OnceValue(func() []oldCause {
	whole := func(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?s)^` + pattern + `$`) }
	return []oldCause{
		{whole(`under way; if that was cut short, berth apply finishes it`), "in-progress"},
		{whole(`waiting for all of the model's hosts to be held`), "awaiting-hosts"},
		{whole(`given back, since the model's hosts could not all be had`), "rolled-back"},
		{whole(`not taken, since the model's hosts could not all be had`), "not-allocated"},
		{whole(`not made yet: berth apply makes it`), "not-applied"},
		{whole(`stopped: (.*); berth apply goes on from here`), "interrupted"},
		{whole(`cannot have .*?: (.*)`), "machine-lost"},
		{whole(`instance \S+ is stopped`), "stopped"},
		{whole(`profile (.*) takes full effect after: lxc restart \S+`), "restart-needed"},
	}
})

func typeCause(instance object) {
	cause, state := instance.text("cause"), instance.text("state")
	delete(instance, "cause")
	// What a retained host's cause said follows from its state.
	if cause == "" || state == "retained" {
		return
	}
	// Such a host was disowned when MAAS hid its machine, which a change of key also does. Nothing is released without proof.
	if state == "failed" && strings.HasSuffix(cause, "no longer holds it for the model (another user has it, or MAAS no longer does)") {
		instance.set("owned", true)
	}
	// Any other text was a source's: its progress, or an error.
	reason, detail := "error", cause
	if state == "deploying" || state == "releasing" {
		reason = "in-progress"
	}
	for _, old := range oldCauses() {
		if match := old.pattern.FindStringSubmatch(cause); match != nil {
			reason, detail = old.reason, append(match, "")[1]
			break
		}
	}
	condition := object{}
	condition.set("reason", reason)
	if detail != "" {
		condition.set("detail", detail)
	}
	instance.set("condition", condition)
}

func typeMachine(row object) error {
	if err := row.editEach("reports", typeReport); err != nil {
		return err
	}
	marks := object{}
	err := row.edit("overrides", func(overrides object) error {
		if overrides["in-use"] == nil {
			return nil
		}
		text := overrides.text("in-use")
		if text == "" {
			// It used to hide every use. Now it clears those that there are.
			marks.set("freed", oldUses(row))
			delete(overrides, "in-use")
		}
		for prefix, kind := range map[string]string{"in Juju model ": "imported", "handed over to Juju from model ": "handed-over", "abandoned by model ": "abandoned"} {
			if model, found := strings.CutPrefix(text, prefix); found {
				marks.set("use", map[string]string{"kind": kind, "model": model})
				delete(overrides, "in-use")
			}
		}
		return nil
	})
	row.set("marks", marks)
	return err
}

var oldJujuUse = lazy.Regexp(`^machine (\S+) of Juju model (.+?), with `)

func typeReport(report object) {
	source, unavailable := report.text("source"), report.text("unavailable")
	switch {
	case source == "agent" && unavailable == "stale: its agent is silent":
		report.set("outage", "agent-silent")
		delete(report, "unavailable")
	case source == "agent" && unavailable == "stale: its agent has left":
		report.set("outage", "agent-left")
		delete(report, "unavailable")
	case unavailable == "Juju status down":
		report.set("outage", "juju-down")
	}
	if match := oldJujuUse().FindStringSubmatch(report.text("in-use")); match != nil {
		report.set("uses", []map[string]string{{"kind": "juju", "host": match[1], "model": match[2], "text": report.text("in-use")}})
	}
}

// oldUses lists the uses in a machine's reports.
func oldUses(row object) (uses []object) {
	// typeMachine has shown that they can be read.
	_ = row.editEach("reports", func(report object) {
		kind := map[bool]string{true: "detected", false: "declared"}[report.text("source") == "agent"]
		if report["uses"] != nil {
			_ = report.editEach("uses", func(use object) { uses = append(uses, use) })
		} else if text := report.text("in-use"); text != "" {
			uses = append(uses, newUse(kind, text))
		}
	})
	return uses
}

func newUse(kind, text string) object {
	use := object{}
	use.set("kind", kind)
	use.set("text", text)
	return use
}

// acceptUses takes a machine's present uses to have been known to any model that holds it, since which
// came first was not recorded. On a machine that no model holds, that has no effect.
func acceptUses(row object) error {
	uses := oldUses(row)
	err := row.edit("overrides", func(overrides object) error {
		if text := overrides.text("in-use"); text != "" {
			uses = append(uses, newUse("operator", text))
		}
		return nil
	})
	return errors.Join(err, row.edit("marks", func(marks object) error {
		if marks["use"] != nil {
			_ = marks.edit("use", func(use object) error {
				uses = append(uses, use)
				return nil
			})
		}
		marks.set("accepted", uses)
		return nil
	}))
}
