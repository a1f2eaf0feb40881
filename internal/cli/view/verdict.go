package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/layout"
)

// maxFindings is how many lines of one kind a verdict leads with.
const maxFindings = 4

// Verdict is a model's verdict in words, for the terminal and the page.
type Verdict struct {
	Headline string
	style    command.Style
	// Problems has a line for each fault of a host or container, Losses for each application
	// that has lost units, and Unmet for each whose hard policy is unmet.
	Problems, Losses, Unmet []string
	// Outlook says what one more failure would cost.
	Outlook string
	// Unknown has a line for each kind of domain of which the outlook cannot be sure.
	Unknown []string
	// NoSpare has a heading and its lines, if some host could not be replaced.
	NoSpare  []string
	WaysOut  []string
	Evidence []string
}

// DescribeVerdict puts a plan's verdict into words. when words the time at which something was read.
func DescribeVerdict(plan *provider.Plan, when func(provider.Time) string) Verdict {
	return new(lists).describeVerdict(plan, when)
}

func (l *lists) describeVerdict(plan *provider.Plan, when func(provider.Time) string) Verdict {
	if plan.Verdict == nil {
		// An older server or plugin knows nothing of what is down, so its silence is no all-clear.
		v := Verdict{Headline: fmt.Sprintf("Model %s has no verdict: upgrade the server or plugin to get one.", plan.Name), style: command.Warning}
		for _, problem := range plan.Problems {
			v.Problems = append(v.Problems, describeProblem(problem))
		}
		return v
	}
	v := Verdict{Problems: problems(plan), Unmet: unmet(plan), Outlook: l.outlook(plan), NoSpare: l.missingSpares(plan), WaysOut: waysOut(plan)}
	v.Headline, v.style = headline(plan)
	for _, unknown := range plan.Verdict.Unknown {
		v.Unknown = append(v.Unknown, l.describeUnknown(unknown))
	}
	for _, d := range plan.Verdict.Degraded {
		v.Losses = append(v.Losses, l.describeLoss(d))
	}
	if awaited := plan.Verdict.Awaited; len(awaited) > 0 {
		v.Losses = append(v.Losses, "lost until the new machine is known to run "+plural(len(awaited), "it", "them")+": "+l.and(awaited))
	}
	for _, e := range plan.Verdict.Evidence {
		v.Evidence = append(v.Evidence, DescribeEvidence(e, when))
	}
	return v
}

// Findings lists what is wrong, with each long list cut short.
func (v Verdict) Findings() []string {
	cut := func(lines []string, what string) []string {
		if len(lines) <= maxFindings {
			return lines
		}
		const shown = maxFindings - 1
		return append(lines[:shown:shown], fmt.Sprintf("and %d more %s", len(lines)-shown, what))
	}
	return slices.Concat(cut(v.Problems, "problems"), cut(v.Losses, "applications have lost units"), cut(v.Unmet, "policies are unmet"))
}

// AllFindings is Findings with nothing cut.
func (v Verdict) AllFindings() []string { return slices.Concat(v.Problems, v.Losses, v.Unmet) }

// IsCut reports whether Findings leaves any out.
func (v Verdict) IsCut() bool { return max(len(v.Problems), len(v.Losses), len(v.Unmet)) > maxFindings }

func (p *Printer) verdict(v Verdict) {
	p.styled(v.style, "%s", v.Headline)
	findings := v.AllFindings()
	if v.IsCut() && !p.full {
		findings, p.cut = v.Findings(), true
	}
	for _, line := range findings {
		p.Line("  %s", line)
	}
	if v.Outlook != "" {
		p.Line("%s", v.Outlook)
	}
	for _, line := range v.Unknown {
		p.Line("%s", line)
	}
	for _, way := range v.WaysOut {
		p.Line("Way out: %s.", way)
	}
	if len(v.NoSpare) > 0 {
		p.Line("%s", strings.Join(v.NoSpare, "\n  "))
	}
	for _, evidence := range v.Evidence {
		p.Line("Evidence: %s.", evidence)
	}
	p.Line("")
}

// losses leads a plan with its verdict, if anything in it is down, taken or lost. Only a status has the facts to say that all is well.
func (p *Printer) losses(plan *provider.Plan) {
	if !HasLosses(plan) && len(plan.Problems) == 0 {
		return
	}
	judged := *plan
	if judged.Verdict == nil {
		health.Conclude(&judged)
	}
	p.verdict(p.describeVerdict(&judged, Ago))
}

// HasLosses reports whether the provider has marked anything in a plan as down or taken.
func HasLosses(plan *provider.Plan) bool {
	return slices.ContainsFunc(plan.Hosts, func(h provider.Host) bool { return h.Down != "" || h.Taken != "" }) ||
		slices.ContainsFunc(plan.Containers, func(c provider.Container) bool { return c.Down != "" }) ||
		slices.ContainsFunc(plan.Units, func(u provider.Unit) bool { return u.Down != "" })
}

func headline(plan *provider.Plan) (string, command.Style) {
	v := plan.Verdict
	switch {
	case v.OK && len(v.Unreadable()) > 0:
		return fmt.Sprintf("Model %s is UNKNOWN: nothing was wrong when berth last knew, but it cannot see all of it now.", plan.Name), command.Warning
	case v.OK && len(v.Awaited) > 0:
		return fmt.Sprintf("Model %s is RECOVERING: no host is down, taken or unfit, but a replacement is yet to take over.", plan.Name), command.Warning
	case v.OK:
		return fmt.Sprintf("Model %s is OK: nothing is reported down, taken or unfit, and every hard policy is met.", plan.Name), command.Good
	}
	var parts []string
	add := func(n int, noun, what string) {
		if n > 0 {
			parts = append(parts, Count(n, noun)+" "+what)
		}
	}
	hostsDown := len(DownHosts(plan))
	add(hostsDown, "host", "down")
	add(len(v.Down)-hostsDown, "container", "down")
	add(len(v.Taken), "host", "taken")
	add(len(v.Unfit), "host", "unfit")
	add(len(LostUnits(v)), "unit", "lost")
	add(countLosing(v, provider.LossAll, provider.LossMajority), "application", "without a majority")
	add(countLosing(v, provider.LossAllowance), "application", "past the allowance")
	add(len(v.Unmet), "application", "against a hard policy")
	return fmt.Sprintf("Model %s is NOT OK: %s.", plan.Name, strings.Join(parts, ", ")), command.Bad
}

// DownHosts lists the hosts among what a plan's verdict has as down. The rest are containers.
func DownHosts(plan *provider.Plan) []*provider.Host {
	down := layout.SetOf(plan.Verdict.Down)
	return slices.DeleteFunc(hostsOf(plan), func(h *provider.Host) bool { return !down[h.ID] })
}

// LostUnits names the units that a verdict has as lost.
func LostUnits(v *provider.Verdict) (names []string) {
	for _, d := range v.Degraded {
		names = append(names, d.Down...)
	}
	return names
}

// countLosing counts the applications that have suffered any of some losses.
func countLosing(v *provider.Verdict, losses ...provider.Loss) (count int) {
	for _, d := range v.Degraded {
		if slices.Contains(losses, d.Loses) {
			count++
		}
	}
	return count
}

func describeProblem(p provider.Problem) string {
	return fmt.Sprintf("host %s: %s %s", p.Host, p.Machine, p.Miss)
}

// problems lists the hosts and containers that are lost, and then the hosts that are unfit.
func problems(plan *provider.Plan) (lines []string) {
	var unfit []string
	// A status words a loss more exactly than a host's mark does.
	reported := map[string]provider.Miss{}
	for _, problem := range plan.Problems {
		if health.MakesUnfit(problem) {
			unfit = append(unfit, describeProblem(problem))
		} else {
			reported[problem.Host] = problem.Miss
		}
	}
	for _, h := range hostsOf(plan) {
		if finding := (health.Finding{Down: h.Down, Taken: h.Taken}); finding.Lost() {
			lines = append(lines, describeProblem(provider.Problem{Host: h.ID, Machine: h.Machine, Miss: cmp.Or(reported[h.ID], finding.Miss())}))
		}
	}
	for _, c := range downContainers(plan) {
		lines = append(lines, fmt.Sprintf("container %s is down (%s)", c.ID, c.Down))
	}
	return append(lines, unfit...)
}

// downContainers leaves out those that are down only because their hosts are.
func downContainers(plan *provider.Plan) (containers []*provider.Container) {
	down := layout.SetOf(plan.Verdict.Down)
	for i := range plan.Containers {
		if down[plan.Containers[i].ID] {
			containers = append(containers, &plan.Containers[i])
		}
	}
	return containers
}

// Lost says what an application has lost already, and names the units.
func Lost(d provider.Degraded) string { return new(lists).lost(d) }

func (l *lists) describeLoss(d provider.Degraded) string {
	return d.Application + " has lost " + l.lost(d)
}

func (l *lists) lost(d provider.Degraded) string {
	what := fmt.Sprintf("%d of %d units", len(d.Down), d.Units)
	if d.Loses != "" {
		what = Loss(provider.Risk{Loses: d.Loses, Lost: len(d.Down), Units: d.Units})
	}
	return what + ": " + l.and(d.Down)
}

func unmet(plan *provider.Plan) (lines []string) {
	for _, s := range plan.Spreads {
		if !health.MeetsZonePolicy(s) {
			lines = append(lines, fmt.Sprintf("%s is not spread as it asks (%s): %s", s.Application, Policy(s), describeCounts(slices.Concat(s.Zones, s.Outside))))
		}
	}
	for _, policy := range plan.Unmet {
		lines = append(lines, DescribeUnmet(policy))
	}
	return lines
}

func (l *lists) outlook(plan *provider.Plan) string {
	var atRisk []string
	for _, r := range health.RisksAhead(plan) {
		atRisk = append(atRisk, r.Application)
	}
	atRisk = slices.Compact(atRisk)
	keeps, wouldLose, canLose := "keeps its majority", "lose its majority", "their majority or all their units"
	if plan.HasAllowances() {
		keeps = "stays within its max-unavailable, or without one keeps its majority,"
		wouldLose = "go past its max-unavailable, or without one lose its majority,"
		canLose = "more than their max-unavailable, their majority or all their units"
	}
	switch {
	case len(plan.Verdict.Awaited) > 0:
		return "The counts and risks are those once the replacement runs. Until then, berth what-if says what one more failure would cost."
	case len(atRisk) > 0:
		return "If one more " + anyOne(health.KindsOf(&plan.Model)) + " fails, these can lose " + canLose + ": " + l.and(atRisk) + "."
	case len(plan.Spreads) == 0 || len(plan.Hosts) == 0 || countLosing(plan.Verdict, "") < len(plan.Verdict.Degraded):
		return ""
	}
	known := anyOne(slices.DeleteFunc(health.KindsOf(&plan.Model), func(kind inventory.DomainKind) bool {
		return slices.ContainsFunc(plan.Verdict.Unknown, func(u provider.UnknownDomains) bool { return u.Kind == kind })
	}))
	text := "Every application " + keeps + " if any one " + known + " fails"
	if len(plan.Verdict.Unreadable()) > 0 {
		text = "As last known, no application would " + wouldLose + " if one " + known + " failed"
	}
	if lost := LostUnits(plan.Verdict); len(lost) > 0 {
		text += ", counting " + l.and(lost) + " as lost already"
	}
	return text + "."
}

func waysOut(plan *provider.Plan) (ways []string) {
	v := plan.Verdict
	toReplace := slices.Concat(v.Taken, v.Unfit)
	var failed, stopped bool
	for _, h := range DownHosts(plan) {
		failed = failed || h.State == provider.Failed
		toReplace = append(toReplace, h.ID)
	}
	// Juju's own word that something is down stands until the next import.
	inJuju := false
	for _, c := range downContainers(plan) {
		failed = failed || c.State == provider.Failed
		stopped = stopped || c.Condition.Reason == provider.ReasonStopped
		inJuju = inJuju || c.State == provider.Confirmed
	}
	for i := range plan.Units {
		inJuju = inJuju || plan.Units[i].Confirmed && plan.Units[i].Down != ""
	}
	if failed {
		ways = append(ways, "berth apply --model "+plan.Name+" tries again what has failed")
	}
	if len(v.Awaited) > 0 {
		ways = append(ways, "bring the new machine up with berth apply, or with the script for Juju and then berth import")
	}
	if stopped {
		ways = append(ways, "start the stopped containers with lxc start")
	}
	if len(toReplace) > 0 {
		host := "HOST"
		if len(layout.SetOf(toReplace)) == 1 {
			host = toReplace[0]
		}
		ways = append(ways, fmt.Sprintf("put the machine right, or move its host to another with berth replace --model %s %s", plan.Name, host))
	}
	switch {
	case len(v.Taken) > 0 && plan.Settings.Deployer != provider.DeployerBerth:
		ways = append(ways, "if this model's own Juju took the machine, give its status to berth import --model "+plan.Name)
	case inJuju:
		ways = append(ways, "once it is mended or removed in Juju, give its status to berth import --model "+plan.Name)
	}
	if len(plan.Unmet) > 0 || slices.ContainsFunc(plan.Spreads, func(s provider.ZoneSpread) bool { return !health.MeetsZonePolicy(s) }) {
		ways = append(ways, "berth rebalance --model "+plan.Name+" finds the fewest moves that meet the hard policies")
	}
	return ways
}

// DescribeEvidence says who reports on some hosts, and how old the report is.
func DescribeEvidence(e provider.Evidence, when func(provider.Time) string) string {
	hosts := Count(e.Hosts, "host")
	past := func(known, unknown string) string {
		if e.Read == 0 {
			return unknown
		}
		return known + " " + when(e.Read)
	}
	switch {
	case e.Source == inventory.AgentSource:
		return fmt.Sprintf("the agents of %s %s", hosts, strings.TrimSuffix(past("were last watched", "have not been watched")+"; "+e.Failure, "; "))
	case e.Source == inventory.JujuSource:
		return fmt.Sprintf("Juju's status of %s was %s; berth sees no change there until the next import", hosts, past("imported", "imported at an unknown time"))
	case e.Failure != "":
		return fmt.Sprintf("source %s (%s) %s, and could not be read since: %s", e.Source, hosts, past("was read", "has never been read"), e.Failure)
	case e.Read == 0:
		return fmt.Sprintf("%s known only from a file, so berth would not see %s fail", hosts+plural(e.Hosts, " is", " are"), plural(e.Hosts, "it", "them"))
	case e.Hidden > 0:
		return fmt.Sprintf("source %s (%s) was read %s, but hides %d from berth's key, so berth would not see %s fail there: an admin's key sees every machine",
			e.Source, hosts, when(e.Read), e.Hidden, plural(e.Hidden, "it", "them"))
	}
	return fmt.Sprintf("source %s (%s) was read %s", e.Source, hosts, when(e.Read))
}

// Ago says how long ago a moment was.
func Ago(t provider.Time) string {
	if time.Since(t.Std()) < time.Minute {
		return "less than a minute ago"
	}
	return humanize.Time(t.Std())
}
