package maintenance

import (
	"slices"
	"sort"
	"strconv"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/maintenance/allowance"
	"github.com/berth-project/berth/provider/maintenance/colouring"
)

// explain names the applications of the critical rules, suggests an allowance for each, and counts the waves under those.
func explain(schedule *provider.Schedule, problem colouring.Problem, groupOf []*group, critical []int) {
	relaxed := colouring.Problem{Items: problem.Items}
	isRelaxed := map[*group]bool{}
	// relax returns how many waves the group needs by itself, before and after.
	relax := func(g *group) (before, after int) {
		isRelaxed[g], before = true, g.wavesUnder(g.Group)
		suggested, loses := g.suggest(before)
		relaxed.Rules = append(relaxed.Rules, rulesOf(g.With(suggested), g.shares)...)
		for _, app := range g.Applications {
			schedule.Bounds = append(schedule.Bounds, provider.Bound{
				Model: app.Model, Application: app.Name, Allowance: g.Limit, Waves: before, Suggested: suggested, Loses: loses,
			})
		}
		return before, g.wavesUnder(g.With(suggested))
	}
	reachable := 0
	for _, rule := range critical {
		if g := groupOf[rule]; !isRelaxed[g] {
			before, after := relax(g)
			if before < schedule.AtLeast {
				after = schedule.AtLeast // it is one of several that only together need so many
			}
			reachable = max(reachable, after)
		}
	}
	// These would bound the count next, and hide what the first can gain.
	for i, rule := range problem.Rules {
		if g := groupOf[i]; !isRelaxed[g] && rule.AtLeast() > reachable {
			relax(g)
		}
	}
	if len(schedule.Bounds) == 0 {
		return
	}
	slices.SortStableFunc(schedule.Bounds, func(a, b provider.Bound) int { return b.Waves - a.Waves })
	for i, rule := range problem.Rules {
		if !isRelaxed[groupOf[i]] {
			relaxed.Rules = append(relaxed.Rules, rule)
		}
	}
	if count := colouring.Greedy(relaxed).Count; count < len(schedule.Waves) {
		schedule.Lifted = count
	}
}

// wavesUnder is how many waves the group's shares need by themselves under an allowance, at least.
func (g *group) wavesUnder(a *allowance.Group) int {
	waves := 1
	for _, rule := range rulesOf(a, g.shares) {
		waves = max(waves, rule.AtLeast())
	}
	return waves
}

// suggest finds an allowance under which the group needs fewer waves than it does: a zone or a rack if it keeps its
// majority without any one, and otherwise the least count.
func (g *group) suggest(needs int) (provider.Allowance, provider.Loss) {
	lifts := func(allowance provider.Allowance) bool {
		with := g.With(allowance)
		isBlocked := len(g.Lost) > 0 && slices.ContainsFunc(g.shares, func(s *share) bool { return !with.Bears(s.units) })
		return !isBlocked && g.wavesUnder(with) < needs
	}
	for _, kind := range []inventory.DomainKind{inventory.KindZone, inventory.KindRack} {
		if g.keepsMajorityWithoutAny(kind) && lifts(provider.Allowance(kind)) {
			return provider.Allowance(kind), ""
		}
	}
	size := g.Weight(g.Up) + len(g.Lost)
	count := sort.Search(size, func(count int) bool { return lifts(provider.Allowance(strconv.Itoa(count))) })
	if count == size {
		return provider.AllowAll, provider.LossAll
	}
	return provider.Allowance(strconv.Itoa(count)), lossOf(count, size)
}

// keepsMajorityWithoutAny is false if any unit's domain of that kind is unknown.
func (g *group) keepsMajorityWithoutAny(kind inventory.DomainKind) bool {
	units := map[inventory.Domain]int{}
	for i := range g.Up {
		domain, _ := g.Domain(kind, g.Up[i:i+1])
		units[domain]++
		if domain.Kind != kind || lossOf(units[domain]+len(g.Lost), len(g.Up)+len(g.Lost)) != "" {
			return false
		}
	}
	return true
}
