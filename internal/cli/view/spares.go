package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-project/berth/provider"
)

// maxSpareLines is how many groups of hosts without a spare get a line.
const maxSpareLines = 3

// missingSpares has a heading, and then a line for each of the largest groups. It is empty if every host has a spare.
func (l *lists) missingSpares(plan *provider.Plan) (lines []string) {
	groups := slices.Clone(plan.Verdict.NoSpare)
	slices.SortStableFunc(groups, func(a, b provider.MissingSpare) int { return len(b.Hosts) - len(a.Hosts) })
	hosts := 0
	for _, group := range groups {
		hosts += len(group.Hosts)
	}
	if hosts == 0 {
		return nil
	}
	// A cloud that was only imported has no spare at all, and would have these lines in every status.
	if hosts == len(plan.Hosts) && !slices.ContainsFunc(groups, func(s provider.MissingSpare) bool { return s.Fitting > 0 }) {
		return []string{"No fitting spare is free for any host."}
	}
	shown := 0
	for _, group := range groups[:l.limit(len(groups), maxSpareLines)] {
		lines = append(lines, l.describeMissingSpare(group))
		shown += len(group.Hosts)
	}
	if shown < hosts {
		lines = append(lines, "and "+Count(hosts-shown, "more host"))
	}
	return slices.Insert(lines, 0, fmt.Sprintf("No fitting spare is free for %d of %s:", hosts, Count(len(plan.Hosts), "host")))
}

func (l *lists) describeMissingSpare(s provider.MissingSpare) string {
	hosts := plural(len(s.Hosts), "host ", "hosts ") + l.some(s.Hosts, 5)
	switch {
	case s.Fitting > 0:
		return fmt.Sprintf("%s: %s %s %s, but not where the hard policies allow", hosts, Count(s.Fitting, "spare"), plural(s.Fitting, "meets", "meet"), cmp.Or(s.Constraints, "the constraints"))
	case s.Constraints == "":
		return hosts + ": no machine is free"
	}
	return hosts + ": nothing free meets " + s.Constraints
}
