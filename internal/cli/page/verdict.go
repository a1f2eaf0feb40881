package page

import (
	"slices"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/provider"
)

// verdict is what the provider finds of one model.
type verdict struct {
	Tone     tone
	Headline string
	// Findings say what is wrong, and Notes what is unknown and how old the knowledge is.
	Findings, WaysOut, Notes []string
	// NoSpare has a heading and then its lines, which are folded away.
	NoSpare []string
}

// tone is a class in page.css.
type tone string

const (
	toneGood tone = "good"
	toneWarn tone = "warn"
	toneBad  tone = "bad"
)

// alarm is the tone of the worst verdict, or empty if all is well. A phone shows it while the verdicts are out of sight.
func (p *Page) alarm() tone {
	for _, worst := range []tone{toneBad, toneWarn} {
		if slices.ContainsFunc(p.Verdicts, func(v verdict) bool { return v.Tone == worst }) {
			return worst
		}
	}
	return ""
}

// onDate words a time for a page, which is read later, and so gives dates and not ages.
func onDate(t provider.Time) string { return t.Std().Format("on 2006-01-02 at 15:04 UTC") }

func newVerdict(plan *provider.Plan) verdict {
	words := view.DescribeVerdict(plan, onDate)
	v := verdict{Tone: toneGood, Headline: words.Headline, Findings: words.Findings(), WaysOut: words.WaysOut, Notes: words.Unknown, NoSpare: words.NoSpare}
	switch {
	case plan.Verdict != nil && !plan.Verdict.OK:
		v.Tone = toneBad
	case isUncertain(plan):
		v.Tone = toneWarn
	}
	for _, evidence := range words.Evidence {
		v.Notes = append(v.Notes, "Evidence: "+evidence+".")
	}
	return v
}

// isUncertain reports whether something may be down that a plan does not show.
func isUncertain(plan *provider.Plan) bool {
	return plan.Verdict == nil || len(plan.Verdict.Unreadable())+len(plan.Verdict.Awaited) > 0
}
