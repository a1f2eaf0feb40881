package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

const refusalTitle = "No placement exists."

// Refusal says why no placement exists, with every reason.
func (p *Printer) Refusal(r *provider.Refusal) {
	p.styled(command.Bad, refusalTitle)
	p.reasons(r)
}

// reasons puts a blank line before each.
func (p *Printer) reasons(r *provider.Refusal) {
	printReasons(p, r.Clashes, p.clash)
	printReasons(p, r.Unfit, p.unfit)
	if r.EmptyFleet && len(r.Shortages) > 0 {
		p.Line("")
		p.shoppingList(r.Shortages)
	} else {
		printReasons(p, r.Shortages, p.shortage)
	}
	if r.Conflict != nil {
		p.Line("")
		p.conflict(r.Conflict)
	}
	if len(r.Absent)+len(r.Suggestions) > 0 {
		p.Line("")
	}
	for _, absence := range r.Absent {
		p.Line("%s", describeAbsence(absence))
	}
	for _, s := range r.Suggestions {
		p.Line("%s\n  %s", introduce(s), s)
	}
}

func printReasons[T any](p *Printer, reasons []T, write func(T)) {
	for _, reason := range reasons {
		p.Line("")
		write(reason)
	}
}

// inModel is to follow a host or a policy, where a refusal is about several models.
func inModel(model string) string {
	if model == "" {
		return ""
	}
	return " of model " + model
}

func hostList(ids []string) string { return new(lists).hostList(ids) }

func (l *lists) hostList(ids []string) string {
	return plural(len(ids), "host ", "hosts ") + l.and(ids)
}

func texts[T fmt.Stringer](values []T) []string {
	all := make([]string, len(values))
	for i, value := range values {
		all[i] = value.String()
	}
	return all
}

// groupBy gathers the items with the same key, in the order in which the keys first appear.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	at := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := at[k]; !seen {
			at[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[at[k]] = append(groups[at[k]], item)
	}
	return groups
}

func describeAsk(ask provider.Ask) string {
	if ask.By == provider.TheFleet {
		return "the fleet has only " + ask.Constraint
	}
	return ask.Constraint + ", from " + ask.By
}

func (p *Printer) clash(c provider.Clash) {
	p.Line("No machine can fill %s, since these cannot all hold:", p.hostList(c.Hosts)+inModel(c.Model))
	for _, ask := range c.Asks {
		p.Line("  %s", describeAsk(ask))
	}
}

func (p *Printer) unfit(u provider.Unfit) {
	p.Line("Host %s cannot be on %s, which:", u.Host+inModel(u.Model), u.Machine)
	for _, miss := range mergeMisses(u.Misses) {
		p.Line("  %s", miss)
	}
}

// shortBy is a remedy as a sentence. The name of a zone or a domain keeps its case at the start of one.
func shortBy(r provider.Remedy) string {
	text := r.String() + "."
	if r.Zone == "" && len(r.Domains) == 0 {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

func (p *Printer) shortage(s provider.Shortage) {
	for _, remedy := range s.Remedies {
		p.Line("%s", shortBy(remedy))
	}
	hosts, where := 0, ""
	for _, d := range s.Demands {
		hosts += len(d.Hosts)
	}
	if len(s.Domains) > 0 {
		where = " in " + spelling.And(texts(s.Domains))
	} else if len(s.Zones) > 0 {
		where = " in " + spelling.And(s.Zones)
	}
	switch {
	case len(s.Remedies) > 0 && s.Remedies[0].Room && s.Remedies[0].UpperBound:
		p.Line("  berth found room%s for %d of these %s:", where, s.Machines, Count(hosts, "host"))
	case len(s.Remedies) > 0 && s.Remedies[0].Room:
		p.Line("  There is room%s for %d of these %s:", where, s.Machines, Count(hosts, "host"))
	case s.Machines == 0:
		p.Line("  No free machine%s fits %s:", where, plural(hosts, "this host", fmt.Sprintf("these %d hosts", hosts)))
	default:
		p.Line("  %d hosts compete for the %s%s that %s:", hosts, Count(s.Machines, "free machine"), where, plural(s.Machines, "fits", "fit"))
	}
	for _, d := range s.Demands {
		p.Line("    %s (%s): %s", cmp.Or(p.and(d.Units), "no units"), p.hostList(d.Hosts)+inModel(s.Model), cmp.Or(d.Constraints, "any machine"))
	}
	if len(s.Policies) > 0 {
		p.Line("  Kept there by %s.", p.and(texts(s.Policies)))
	}
	for _, remedy := range s.Remedies {
		p.remedy(remedy, len(s.Remedies) > 1)
	}
}

func (p *Printer) remedy(r provider.Remedy, oneOfSeveral bool) {
	indent := "  "
	if oneOfSeveral && len(r.RuledOut)+len(r.Nearest) > 0 {
		p.Line("  For %s in %s:", cmp.Or(r.Constraints, "any machine"), r.Where())
		indent = "    "
	}
	if len(r.RuledOut) > 0 {
		p.Line("%sOf the other machines, %s.", indent, ruledOut(r.RuledOut))
	}
	for _, alike := range groupBy(r.Nearest, func(near provider.NearMiss) string { return fmt.Sprint(near.Misses) }) {
		var others []string
		for _, near := range alike[1:] {
			others = append(others, near.Machine)
		}
		near := alike[0]
		if len(others) > 0 {
			near.Machine += " (like " + p.and(others) + ")"
		}
		p.Line("%sNear miss: %s.", indent, nearMiss(near))
	}
}

// listKey is the key of a constraint that lists names, such as tags=a, and otherwise the whole constraint.
func listKey(constraint string) string {
	key, value, _ := strings.Cut(constraint, "=")
	if slices.Contains([]constraints.Key{constraints.Tags, constraints.Spaces, constraints.Features}, constraints.Key(key)) && !strings.HasPrefix(value, "^") {
		return key
	}
	return constraint
}

// ruledOut says how many machines each constraint rules out. Names of one list with the same count are said together.
func ruledOut(all []provider.RuledOut) string {
	var reasons []string
	for _, alike := range groupBy(all, func(out provider.RuledOut) provider.RuledOut {
		out.Constraint = listKey(out.Constraint)
		return out
	}) {
		out := alike[0]
		for _, other := range alike[1:] {
			out.Constraint += "," + strings.TrimPrefix(other.Constraint, listKey(other.Constraint)+"=")
		}
		reason := fmt.Sprintf("%s%s rules out %d", plural(len(alike), "", "each of "), out.Constraint, out.Machines)
		if out.Constraint == provider.Free {
			reason = fmt.Sprintf("%d %s not free", out.Machines, plural(out.Machines, "is", "are"))
		} else if out.Unknown > 0 {
			reason += fmt.Sprintf(" (unknown on %d)", out.Unknown)
		}
		reasons = append(reasons, reason)
	}
	return strings.Join(reasons, "; ")
}

// mergeMisses makes one miss of those for the names of one list, which would each repeat what the machine has.
func mergeMisses(misses []provider.Miss) (merged []provider.Miss) {
	for _, alike := range groupBy(misses, func(m provider.Miss) provider.Miss {
		m.Constraint = listKey(m.Constraint)
		return m
	}) {
		miss := alike[0]
		for _, other := range alike[1:] {
			miss.Constraint += "," + strings.TrimPrefix(other.Constraint, listKey(other.Constraint)+"=")
		}
		merged = append(merged, miss)
	}
	return merged
}

// nearMiss lists every constraint that a machine fails.
func nearMiss(near provider.NearMiss) string {
	return near.Machine + " " + strings.Join(texts(mergeMisses(near.Misses)), "; ")
}

// shoppingList is the shortages of a fleet with no machines, which has nothing to compare them with.
func (p *Printer) shoppingList(shortages []provider.Shortage) {
	p.Line("%s", shoppingHeading(shortages))
	var rows [][]string
	for _, need := range needsOf(shortages) {
		for _, r := range need.remedies {
			where := r.Where()
			if where == provider.TheFleet {
				where = "anywhere"
			}
			rows = append(rows, []string{fmt.Sprint(r.Count), where, cmp.Or(r.Constraints, "any machine"), p.some(need.applications, 3)})
		}
	}
	p.Table([]string{"MACHINES", "WHERE", "AT LEAST", "FOR"}, rows)
}

func shoppingHeading(shortages []provider.Shortage) string {
	total := 0
	for _, s := range shortages {
		for _, r := range s.Remedies {
			total += r.Count
		}
	}
	return fmt.Sprintf("The fleet is empty, and this takes %s:", Count(total, "machine"))
}

func isOnZones(policy provider.Policy) bool { return policy.Spread != "" || policy.Multiple > 0 }

func onlyZones(c *provider.Conflict) bool {
	return !slices.ContainsFunc(c.Policies, func(policy provider.Policy) bool { return !isOnZones(policy) })
}

func conflictHeading(c *provider.Conflict, these string) string {
	n, kind := len(c.Policies), ""
	if onlyZones(c) {
		kind = "zone "
	}
	subject := plural(n, "This "+kind+"policy cannot hold", these+" "+kind+"policies cannot hold together")
	if c.Model != "" {
		subject += " in model " + c.Model
	}
	switch {
	case c.Pruning:
		return subject + ", whichever units are released:"
	case c.NeedsMachines:
		return subject + " on this fleet's machines:"
	case onlyZones(c):
		return subject + ", however many machines " + plural(n, "its", "their") + " zones have:"
	}
	return subject + ", however many machines are added to " + plural(n, "its", "their") + " domains:"
}

func conflictAdvice(c *provider.Conflict) string {
	var carriers []string
	for _, policy := range c.Policies {
		if policy.ContainersOn != "" {
			carriers = append(carriers, policy.ContainersOn)
		}
	}
	switch n := len(c.Policies); {
	case c.Pruning:
		return "Ask for another number of units, relax " + plural(n, "the policy", "any one of the policies") + ", or choose the units yourself with berth release."
	case len(carriers) > 0:
		return fmt.Sprintf("Give %s more units or other machines, ask less for the containers, or relax %s.",
			spelling.And(byFrequency(carriers)), plural(n, "the policy", "the policies"))
	case c.NeedsMachines:
		return "More machines may end this conflict. Otherwise relax " + plural(n, "the policy", "the policies") + ", or ask for fewer units."
	case onlyZones(c):
		return "To end this conflict, relax " + plural(n, "it", "at least one of them") + ", or change the units' hosts, number or zones."
	default:
		return "To end this conflict, relax " + plural(n, "it", "at least one of them") + ", add domains, or change the units' hosts or number."
	}
}

func (p *Printer) conflict(c *provider.Conflict) {
	p.Line("%s", conflictHeading(c, "These"))
	for _, policy := range c.Policies {
		p.Line("  %s", describePolicy(policy))
	}
	for _, pin := range c.Pinned {
		p.Line("  %s", describePin(pin))
	}
	p.Line("%s", conflictAdvice(c))
}

func describePin(pin provider.Pin) string {
	return "host " + pin.Host + " can only be in " + strings.Join(pin.Zones, " or ")
}

// describePolicy says how many units a policy has to place, and among what.
func describePolicy(policy provider.Policy) string {
	units := Count(policy.Units, "unit")
	if policy.ContainersOn != "" && policy.Mem > 0 {
		units += fmt.Sprintf(" of mem=%s", policy.Mem)
	}
	switch chosen := policy.Units - len(policy.Hosts); {
	case len(policy.Hosts) == 0:
	case chosen > 0:
		units += fmt.Sprintf(", %d of them on %s", len(policy.Hosts), hostList(policy.Hosts))
	default:
		units += " on " + hostList(policy.Hosts)
	}
	kind, preposition := inventory.KindZone, "over"
	for spreadKind := range policy.Spreads {
		kind = spreadKind
	}
	switch {
	case policy.ApartFrom != nil:
		kind, preposition = policy.ApartFrom.Kind, "within"
	case policy.ContainersOn != "":
		kind, preposition = inventory.KindMachine, "on"
	}
	names := policy.Zones
	if kind != inventory.KindZone {
		names = nil
		for _, d := range policy.Domains {
			names = append(names, strings.TrimPrefix(d.String(), string(d.Kind)+" "))
		}
	}
	noun := string(kind)
	if !slices.Contains([]inventory.DomainKind{inventory.KindZone, inventory.KindMachine, inventory.KindRack}, kind) {
		noun += " domain"
	}
	switch {
	case len(names) > 0:
		return fmt.Sprintf("%s: %s, %s %s (%s)", policy, units, preposition, Count(len(names), noun), spelling.And(names))
	case policy.ContainersOn != "":
		return fmt.Sprintf("%s: %s, on the hosts of %s", policy, units, policy.ContainersOn)
	case kind == inventory.KindMachine:
		return fmt.Sprintf("%s: %s", policy, units)
	}
	return fmt.Sprintf("%s: %s, and no %s is open to %s", policy, units, noun, plural(policy.Units, "it", "them"))
}

func describeAbsence(a provider.Absence) string {
	n := len(a.Wanted)
	text := "No machine has the " + plural(n, "tag ", "tags ")
	if a.Key == constraints.Spaces {
		text = "No machine is in the " + plural(n, "space ", "spaces ")
	}
	text += spelling.And(a.Wanted)
	if hint := spelling.Hint(strings.Join(a.Wanted, ","), a.Fleet); n == 1 && hint != "" {
		return text + hint + "."
	}
	return text + ". The fleet has " + cmp.Or(spelling.And(a.Fleet), "no "+string(a.Key)) + "."
}

// introduce says what a suggestion's flags would do.
func introduce(s provider.Suggestion) string {
	switch {
	case !s.Enough && slices.Contains(slices.Collect(maps.Values(s.MapSpaces)), ""):
		return "To rename the bundle's spaces, put one of the fleet's for each SPACE in:"
	case !s.Enough:
		return "If these are the same spaces, this helps, though it may not be enough:"
	case len(s.Free) > 0:
		return "It fits on machines that are in use. If what runs on them may be lost, give:"
	case len(s.Zones) > 0:
		return "It fits in other zones, with:"
	case s.Source != "":
		return "It fits on another source's machines, with:"
	}
	return "If these are the same spaces, it fits with:"
}
