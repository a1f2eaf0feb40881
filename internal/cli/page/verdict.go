package page

import (
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/provider"
)

// verdict is what the provider finds of one model.
type verdict struct {
	Tone     tone
	Headline string
	// Findings say what is wrong, and Notes the way out and how old the knowledge is.
	Findings, Notes []string
}

// tone is a class in page.css.
type tone string

const (
	toneGood tone = "good"
	toneWarn tone = "warn"
	toneBad  tone = "bad"
)

// onDate words a time for a page, which is read later, and so gives dates and not ages.
func onDate(t provider.Time) string { return t.Std().Format("on 2006-01-02 at 15:04 UTC") }

func newVerdict(plan *provider.Plan) verdict {
	words := view.DescribeVerdict(plan, onDate)
	v := verdict{Tone: toneGood, Headline: words.Headline, Findings: words.Findings(), Notes: words.Unknown}
	switch {
	case plan.Verdict != nil && !plan.Verdict.OK:
		v.Tone = toneBad
	case isUncertain(plan):
		v.Tone = toneWarn
	}
	for _, way := range words.WaysOut {
		v.Notes = append(v.Notes, "Way out: "+way+".")
	}
	v.Notes = append(v.Notes, words.NoSpare...)
	for _, evidence := range words.Evidence {
		v.Notes = append(v.Notes, "Evidence: "+evidence+".")
	}
	return v
}

// isUncertain reports whether something may be down that a plan does not show.
func isUncertain(plan *provider.Plan) bool {
	return plan.Verdict == nil || len(plan.Verdict.Unreadable())+len(plan.Verdict.Awaited) > 0
}
