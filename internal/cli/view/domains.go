package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

// maxCountsShown is how many domains are listed with their counts. More are summed up.
const maxCountsShown = 8

// otherDomains gives the domains that have no column of their own.
func otherDomains(domains inventory.Domains) string {
	var parts []string
	for _, kind := range domains.Kinds() {
		if kind != inventory.KindRack && kind != inventory.KindMachine {
			parts = append(parts, string(kind)+"="+domains[kind])
		}
	}
	return strings.Join(parts, ",")
}

// runsOn names a machine's LXD member or VM host, unless its own name or its zone says the same.
func runsOn(physical inventory.Domain, machine, zone string) string {
	if physical.Name == machine || strings.EqualFold(physical.Name, zone) {
		return ""
	}
	return physical.Name
}

// KindNoun is what one domain of a kind is called in a sentence.
func KindNoun(kind inventory.DomainKind) string {
	switch kind {
	case inventory.KindZone, inventory.KindRack:
		return string(kind)
	case inventory.KindMachine:
		return "physical machine"
	}
	return string(kind) + " domain"
}

// anyOne lists what can fail: "zone, rack or host".
func anyOne(kinds []inventory.DomainKind) string {
	nouns := []string{"zone"}
	for _, kind := range kinds {
		nouns = append(nouns, KindNoun(kind))
	}
	return strings.Join(nouns, ", ") + " or host"
}

func (l *lists) describeUnknown(unknown provider.UnknownDomains) string {
	return fmt.Sprintf("The failure of a %s may cost more than is shown: that of %s %s is unknown (berth machines set MACHINE --domain %s=NAME).",
		KindNoun(unknown.Kind), plural(len(unknown.Hosts), "host", "hosts"), l.and(unknown.Hosts), unknown.Kind)
}

// DescribeUnmet says which policy an application breaks, and where.
func DescribeUnmet(policy provider.Policy) string {
	return policy.Application + " breaks " + policy.Annotation() + whereUnmet(policy)
}

func whereUnmet(policy provider.Policy) string {
	var places []string
	for _, domain := range policy.Domains {
		if domain.Known() {
			places = append(places, domain.String())
		} else {
			places = append(places, "an unknown "+KindNoun(domain.Kind))
		}
	}
	if len(places) == 0 {
		return ""
	}
	return " in " + spelling.And(slices.Compact(places))
}

// PolicyRow is one of an application's policies other than those on zones, and how its units lie under it.
type PolicyRow struct {
	Application string
	// Policy is written as its annotation is.
	Policy string
	Counts string
	// Unmet says where it is broken, if it is.
	Unmet string
}

// PolicyRows lists the policies that a plan's applications have set. It adds the default
// spread over a kind where one such domain has half or more of an application's units, and several.
func PolicyRows(plan *provider.Plan) []PolicyRow { return new(lists).policyRows(plan) }

func (l *lists) policyRows(plan *provider.Plan) (rows []PolicyRow) {
	unmet := map[[2]string]string{}
	for _, policy := range plan.Unmet {
		unmet[[2]string{policy.Application, policy.Annotation()}] = "unmet" + whereUnmet(policy)
	}
	spreadsOf := map[string][]provider.DomainSpread{}
	for _, spread := range plan.DomainSpreads {
		spreadsOf[spread.Application] = append(spreadsOf[spread.Application], spread)
	}
	for i := range plan.Applications {
		app := &plan.Applications[i]
		add := func(policy provider.Policy, counts string) {
			annotation := policy.Annotation()
			rows = append(rows, PolicyRow{app.Name, annotation, counts, unmet[[2]string{app.Name, annotation}]})
		}
		for _, spread := range spreadsOf[app.Name] {
			if app.Spreads[spread.Kind] != "" || isConcentrated(spread) {
				add(provider.Policy{Spreads: map[inventory.DomainKind]provider.Spread{spread.Kind: spread.Spread}}, l.describeDomainCounts(spread))
			}
		}
		for _, separation := range app.ApartFrom {
			add(provider.Policy{ApartFrom: &separation}, "")
		}
		if app.ContainersOn != "" {
			add(provider.Policy{ContainersOn: app.ContainersOn}, "")
		}
		if app.MaxUnavailable != "" {
			rows = append(rows, PolicyRow{app.Name, "max-unavailable: " + string(app.MaxUnavailable), "", ""})
		}
	}
	return rows
}

func isConcentrated(spread provider.DomainSpread) bool {
	total, most := 0, 0
	for _, count := range spread.Domains {
		total += count.Units + count.Down
		if count.Name != "" {
			most = max(most, count.Units+count.Down)
		}
	}
	return most > 1 && 2*most >= total
}

func (l *lists) describeDomainCounts(spread provider.DomainSpread) string {
	var parts []string
	var sizes []int
	var unknown string
	down := 0
	inOrder := func(a, b provider.DomainCount) int {
		return cmp.Or(layout.CompareIDs(a.Zone, b.Zone), layout.CompareIDs(a.Name, b.Name))
	}
	for _, count := range slices.SortedFunc(slices.Values(spread.Domains), inOrder) {
		if count.Name == "" {
			unknown = " " + describeCount("unknown", count.Units, count.Down)
			continue
		}
		parts = append(parts, describeCount(inventory.Domain{Name: count.Name, Zone: count.Zone}.Path(), count.Units, count.Down))
		sizes, down = append(sizes, count.Units), down+count.Down
	}
	if l.limit(len(parts), maxCountsShown) == len(parts) {
		return strings.TrimSpace(strings.Join(parts, " ") + unknown)
	}
	each := fmt.Sprint(slices.Min(sizes))
	if most := slices.Max(sizes); most > slices.Min(sizes) {
		each += fmt.Sprintf(" to %d", most)
	}
	text := each + " in each of " + Count(len(parts), KindNoun(spread.Kind))
	if down > 0 {
		text += fmt.Sprintf(" (+%d lost)", down)
	}
	return text + unknown
}

func (p *Printer) domainPolicies(plan *provider.Plan) {
	var rows []row
	for _, policy := range p.policyRows(plan) {
		r := row{cells: []string{policy.Application, policy.Policy, policy.Counts, policy.Unmet}}
		if policy.Unmet != "" {
			r.style = command.Bad
		}
		rows = append(rows, r)
	}
	p.show(table{"\n", []string{"APPLICATION", "POLICY", "UNITS BY DOMAIN", "NOTE"}, []part{{rows: rows, noun: "row", minor: true}}})
}
