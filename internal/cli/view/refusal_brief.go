package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

// The screen that a brief refusal fits.
const (
	screenRows    = 24
	screenColumns = 100
)

// BriefRefusal says why no placement exists, within a screen unless the full text is asked for.
// A refusal that is longer is summed up by cause, and a last line names the flag that prints it whole.
func (p *Printer) BriefRefusal(r *provider.Refusal) {
	p.styled(command.Bad, refusalTitle)
	p.Line("\n%s", p.refusalText(r))
}

// refusalText is what follows the title of a BriefRefusal.
func (p *Printer) refusalText(r *provider.Refusal) string {
	const titleRows = 2
	var text strings.Builder
	whole := &Printer{full: p.full, w: &text}
	whole.reasons(r)
	if reasons := strings.TrimSpace(text.String()); p.full || titleRows+rowsOf(strings.Split(reasons, "\n")) <= screenRows {
		p.cut = p.cut || whole.cut
		return reasons
	}
	var head []string
	var tail []string
	for _, absence := range r.Absent {
		tail = append(tail, wrap("", describeAbsence(absence), 3)...)
	}
	for _, s := range r.Suggestions {
		// Flags are for pasting, so they are neither wrapped nor cut.
		const maxFlagRows = 3
		flags := []string{"  " + s.String()}
		if rowsOf(flags) > maxFlagRows {
			flags = []string{"  the flags that " + FullFlag + " prints"}
		}
		if rowsOf(tail)+rowsOf(flags) < screenRows/2 {
			tail = slices.Concat(tail, []string{introduce(s)}, flags)
		}
	}
	tail = slices.Concat([]string{""}, tail, []string{"This is a summary: " + FullFlag + " or --format json gives every reason."})
	if r.EmptyFleet && len(r.Shortages) > 0 {
		head = append(head, shoppingHeading(r.Shortages))
	}
	return strings.Join(slices.Concat(head, fit(causesOf(r), screenRows-titleRows-rowsOf(head)-rowsOf(tail)), tail), "\n")
}

func rowsOf(lines []string) (rows int) {
	for _, line := range lines {
		rows += max(1, (utf8.RuneCountInString(line)+screenColumns-1)/screenColumns)
	}
	return rows
}

// wrap breaks a text at spaces, or else at commas, into at most so many lines, and cuts off the rest.
func wrap(indent, text string, rows int) (lines []string) {
	const ellipsis = "..."
	for lead := indent; ; lead = indent + "    " {
		rest := []rune(text)
		width := screenColumns - len(lead)
		if len(rest) <= width {
			return append(lines, lead+text)
		}
		isLast := len(lines) == rows-1
		if isLast {
			width -= len(ellipsis)
		}
		line := string(rest[:width])
		if at := strings.LastIndexByte(line, ' '); at > len(line)/2 {
			line = line[:at]
		} else if at := strings.LastIndexByte(line, ','); at > len(line)/2 {
			line = line[:at+1]
		}
		if isLast {
			return append(lines, lead+line+ellipsis)
		}
		lines = append(lines, lead+line)
		text = strings.TrimLeft(text[len(line):], " ")
	}
}

// cause is the reasons that have one cause: a heading, and details from the most useful to the least.
type cause struct {
	heading string
	details []string
}

// fit shows every cause with as many details as the rows allow, or else as many headings as fit.
func fit(causes []cause, rows int) []string {
	const maxDetails = 8
	for details := maxDetails; details >= 0 && len(causes) <= rows; details-- {
		var lines []string
		for _, c := range causes {
			lines = append(lines, wrap("", c.heading, 2)...)
			for _, detail := range c.details[:min(details, len(c.details))] {
				lines = append(lines, wrap("  ", detail, 2)...)
			}
		}
		if len(lines) <= rows {
			return lines
		}
	}
	var lines []string
	for i, c := range causes {
		if len(lines) == rows-1 && len(causes) > rows {
			return append(lines, fmt.Sprintf("There are %d more causes.", len(causes)-i))
		}
		lines = append(lines, wrap("", c.heading, 1)...)
	}
	return lines
}

func causesOf(r *provider.Refusal) (causes []cause) {
	for _, alike := range groupBy(r.Clashes, func(c provider.Clash) (key string) {
		for _, ask := range c.Asks {
			key += ask.Constraint + "\n"
		}
		return key
	}) {
		causes = append(causes, clashCause(alike))
	}
	for _, alike := range groupBy(r.Unfit, func(u provider.Unfit) (key string) {
		for _, miss := range u.Misses {
			key += miss.Constraint + " "
		}
		return key
	}) {
		causes = append(causes, unfitCause(alike))
	}
	for _, need := range needsOf(r.Shortages) {
		causes = append(causes, need.cause(r.EmptyFleet))
	}
	if r.Conflict != nil {
		causes = append(causes, conflictCause(r.Conflict), cause{heading: conflictAdvice(r.Conflict)})
	}
	return causes
}

func clashCause(alike []provider.Clash) (c cause) {
	var hosts, asked []string
	for _, clash := range alike {
		hosts = append(hosts, clash.Hosts...)
	}
	for i, ask := range alike[0].Asks {
		if ask.By == provider.TheFleet {
			asked = append(asked, describeAsk(ask))
			continue
		}
		var by []string
		for _, clash := range alike {
			by = append(by, clash.Asks[i].By)
		}
		asked = append(asked, ask.Constraint)
		c.details = append(c.details, ask.Constraint+" is from "+spelling.Some(byFrequency(by), 3, 4)+".")
	}
	c.heading = fmt.Sprintf("No machine can fill %s, since these clash: %s.", hostList(hosts), strings.Join(asked, "; "))
	return c
}

func unfitCause(alike []provider.Unfit) cause {
	first := alike[0]
	if len(alike) == 1 {
		return cause{heading: fmt.Sprintf("Host %s cannot be on its machine: %s.", first.Host, briefMiss(first.NearMiss))}
	}
	var hosts []string
	for _, u := range alike {
		hosts = append(hosts, u.Host+" ("+u.Machine+")")
	}
	return cause{
		fmt.Sprintf("%d hosts cannot be on their machines. For one, %s.", len(alike), briefMiss(first.NearMiss)),
		[]string{"They are " + spelling.And(hosts) + "."},
	}
}

// briefMiss leaves out a machine's long lists of names, and says only which it lacks.
func briefMiss(near provider.NearMiss) string {
	const longList = 30
	near.Misses = slices.Clone(near.Misses)
	for i, miss := range near.Misses {
		if listKey(miss.Constraint) != miss.Constraint && len(miss.Has) > longList {
			near.Misses[i].Has = ""
		}
	}
	return nearMiss(near)
}

// conflictCause names the applications that have each annotation, and describes the first few in full.
func conflictCause(conflict *provider.Conflict) cause {
	const maxKinds, described = 4, 3
	c := cause{heading: conflictHeading(conflict, fmt.Sprint("These ", len(conflict.Policies)))}
	kinds := groupBy(conflict.Policies, func(p provider.Policy) string {
		if p.ApartFrom != nil {
			return "apart-from"
		}
		return p.Annotation()
	})
	for i, alike := range kinds {
		if i == maxKinds {
			c.details = append(c.details, "and "+Count(len(kinds)-i, "other annotation"))
			break
		}
		annotation := alike[0].Annotation()
		if alike[0].ApartFrom != nil && len(alike) > 1 {
			annotation = "apart-from"
		}
		var names []string
		for _, p := range alike {
			names = append(names, p.Application)
		}
		c.details = append(c.details, annotation+", on "+spelling.And(slices.Compact(names)))
	}
	if n := len(conflict.Pinned); n > 0 {
		c.details = append(c.details, describePin(conflict.Pinned[0])+plural(n, "", fmt.Sprintf(", and %d more are tied likewise", n-1)))
	}
	for _, p := range conflict.Policies[:min(described, len(conflict.Policies))] {
		c.details = append(c.details, describePolicy(p))
	}
	return c
}

// need is all the remedies that ask the same of a machine.
type need struct {
	remedies     []provider.Remedy // one for each place
	total        int
	applications []string
	policies     []string
}

// needsOf gathers the remedies by what they ask, with the most machines first.
func needsOf(shortages []provider.Shortage) []need {
	type entry struct {
		provider.Remedy
		of *provider.Shortage
	}
	var entries []entry
	for i := range shortages {
		for _, r := range shortages[i].Remedies {
			entries = append(entries, entry{r, &shortages[i]})
		}
	}
	var needs []need
	for _, alike := range groupBy(entries, func(e entry) string { return fmt.Sprint(e.Room, e.Constraints) }) {
		var n need
		for _, there := range groupBy(alike, entry.Where) {
			r := there[0].Remedy
			for _, e := range there[1:] {
				r.Count += e.Count
			}
			n.remedies = append(n.remedies, r)
			n.total += r.Count
		}
		for _, same := range groupBy(alike, func(e entry) *provider.Shortage { return e.of }) {
			n.applications = append(n.applications, applicationsOf(same[0].of, same[0].Constraints)...)
			n.policies = append(n.policies, texts(same[0].of.Policies)...)
		}
		n.applications, n.policies = byFrequency(n.applications), byFrequency(n.policies)
		needs = append(needs, n)
	}
	slices.SortStableFunc(needs, func(a, b need) int { return b.total - a.total })
	return needs
}

// applicationsOf gives the application of each unit whose host asks for the constraints or, if none does, of every unit.
func applicationsOf(s *provider.Shortage, constraints string) (names []string) {
	exact := slices.ContainsFunc(s.Demands, func(d provider.Demand) bool { return d.Constraints == constraints })
	for _, d := range s.Demands {
		for _, unit := range d.Units {
			if !exact || d.Constraints == constraints {
				names = append(names, new(provider.Unit{Name: unit}).Application())
			}
		}
	}
	return names
}

// byFrequency lists each word once, with the commonest first.
func byFrequency(words []string) (distinct []string) {
	groups := groupBy(words, func(word string) string { return word })
	slices.SortStableFunc(groups, func(a, b []string) int { return len(b) - len(a) })
	for _, group := range groups {
		distinct = append(distinct, group[0])
	}
	return distinct
}

func (n need) cause(emptyFleet bool) cause {
	first := n.remedies[0]
	c := cause{heading: shortBy(first)}
	if len(n.remedies) > 1 {
		c.heading = shortBy(provider.Remedy{Count: n.total, Constraints: first.Constraints, Room: first.Room, UpperBound: first.UpperBound})
		c.details = append(c.details, n.places())
	}
	if emptyFleet {
		c.heading = Count(n.total, "machine") + " of " + cmp.Or(first.Constraints, "any kind")
		if len(n.remedies) == 1 && first.Where() != provider.TheFleet {
			c.heading += ", in " + first.Where()
		}
	}
	if len(n.applications) > 0 {
		c.details = append(c.details, "For "+spelling.Some(n.applications, 5, 6)+".")
	}
	if emptyFleet {
		return c
	}
	if len(n.policies) > 0 {
		c.details = append(c.details, "Kept there by "+spelling.Some(n.policies, 2, 3)+".")
	}
	if at := slices.IndexFunc(n.remedies, func(r provider.Remedy) bool { return len(r.Nearest) > 0 }); at >= 0 {
		c.details = append(c.details, "Near miss: "+briefMiss(n.remedies[at].Nearest[0])+".")
	}
	if len(first.RuledOut) > 0 {
		c.details = append(c.details, "Of the other machines in "+first.Where()+", "+ruledOut(first.RuledOut)+".")
	}
	return c
}

// places says where the machines are needed, the places that need most first.
func (n need) places() string {
	const maxCounts = 3
	groups := groupBy(n.remedies, func(r provider.Remedy) int { return r.Count })
	slices.SortFunc(groups, func(a, b []provider.Remedy) int { return b[0].Count - a[0].Count })
	var parts []string
	for i, group := range groups {
		if i == maxCounts {
			parts = append(parts, "fewer in "+Count(len(slices.Concat(groups[i:]...)), "more place"))
			break
		}
		var places []string
		for _, r := range group {
			places = append(places, r.Where())
		}
		list := spelling.And(places)
		if shown := 6 / min(len(groups), maxCounts); len(places) > shown {
			list = spelling.Some(places, shown, shown)
		}
		parts = append(parts, fmt.Sprintf("%d in %s%s", group[0].Count, plural(len(group), "", "each of "), list))
	}
	return strings.Join(parts, "; ") + "."
}
