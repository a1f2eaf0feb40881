package tosca

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/provider/constraints"
)

// keepTogether makes one host of all those that a policy's targets are on.
func (r *reader) keepTogether(p *policy) {
	var hosts []*host
	seen := map[*host]bool{}
	for _, n := range p.targets {
		for _, unit := range n.instances {
			if h := unit.host.merged(); !seen[h] {
				seen[h], hosts = true, append(hosts, h)
			}
		}
	}
	if len(hosts) < 2 {
		return
	}
	if !p.strict {
		r.notice(p.at, "%s is only a preference, which berth does not follow: its targets keep their own machines", p.owner)
		return
	}
	// A declared host outlives those that were made for software, and names decide the rest.
	slices.SortFunc(hosts, func(a, b *host) int { return cmp.Or(cmp.Compare(a.of.role, b.of.role), cmp.Compare(a.Key, b.Key)) })
	first := hosts[0]
	for _, h := range hosts[1:] {
		r.merge(first, h, p)
	}
	r.notice(p.at, "%s puts %d hosts on one machine, as host %s", p.owner, len(hosts), first.Key)
}

// merge adds up what Compute nodes need, since each would have had that to itself. A filter only describes its machine.
func (r *reader) merge(into, h *host, p *policy) {
	more := h.Constraints
	if h.of.role == compute {
		for _, q := range quantities {
			had, _ := into.Constraints.Get(q.least)
			if added, _ := more.Get(q.least); !added.Empty() {
				more = more.With(constraints.Term{Key: q.least, Number: had.Number + added.Number})
			}
		}
	}
	owner := p.owner + " cannot put " + into.of.Name + " and " + h.of.Name + " on one machine"
	r.limit(&into.Constraints, more, owner, p.at)
	if into.Base != "" && h.Base != "" && into.Base != h.Base {
		r.Add(p.at, "%s: one runs %s and the other %s", owner, into.Base, h.Base)
	}
	into.Base, into.Profiles, h.mergedInto = cmp.Or(into.Base, h.Base), union(into.Profiles, h.Profiles), into
}

// checkApart has only to look: two hosts never share a machine.
func (r *reader) checkApart(p *policy) {
	taken := map[*host]*node{}
	for _, n := range p.targets {
		for _, unit := range n.instances {
			h := unit.host.merged()
			other := taken[h]
			if taken[h] = n; other == nil {
				continue
			}
			report := r.Add
			if !p.strict {
				report = r.notice
			}
			report(p.at, "%s cannot hold: %s and %s are both on host %s", p.owner, other.Name, n.Name, h.Key)
			return
		}
	}
}
