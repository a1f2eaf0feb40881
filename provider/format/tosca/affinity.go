package tosca

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/provider/constraints"
)

// applyAffinity merges all the hosts of a policy's targets into one.
func (r *reader) applyAffinity(p *policy) {
	var hosts []*host
	seen := map[*host]bool{}
	for _, n := range p.targets {
		for _, unit := range n.instances {
			if h := unit.host.merged(); !seen[h] {
				seen[h] = true
				hosts = append(hosts, h)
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
	// Keep a declared Compute host rather than an implicit one, and break ties by name.
	slices.SortFunc(hosts, func(a, b *host) int { return cmp.Or(cmp.Compare(a.node.role, b.node.role), cmp.Compare(a.Key, b.Key)) })
	first := hosts[0]
	for _, h := range hosts[1:] {
		r.mergeHosts(first, h, p)
	}
	r.notice(p.at, "%s puts %d hosts on one machine, as host %s", p.owner, len(hosts), first.Key)
}

// mergeHosts merges h into another host. The sizes of Compute nodes are summed, since each
// would have had its own machine. A node_filter's are not: it only describes the machine.
func (r *reader) mergeHosts(into, h *host, p *policy) {
	more := h.Constraints
	if h.node.role == compute {
		for _, q := range quantities {
			had, _ := into.Constraints.Get(q.minKey)
			if added, _ := more.Get(q.minKey); !added.Empty() {
				more = more.With(constraints.Term{Key: q.minKey, Number: had.Number + added.Number})
			}
		}
	}
	owner := p.owner + " cannot put " + into.node.Name + " and " + h.node.Name + " on one machine"
	r.restrict(&into.Constraints, more, owner, p.at)
	if into.Base != "" && h.Base != "" && into.Base != h.Base {
		r.Add(p.at, "%s: one runs %s and the other %s", owner, into.Base, h.Base)
	}
	into.Base = cmp.Or(into.Base, h.Base)
	into.Profiles = union(into.Profiles, h.Profiles)
	h.mergedInto = into
}

// checkAntiAffinity only needs to find targets that share a host, since two hosts never share a machine.
func (r *reader) checkAntiAffinity(p *policy) {
	taken := map[*host]*node{}
	for _, n := range p.targets {
		for _, unit := range n.instances {
			h := unit.host.merged()
			other := taken[h]
			taken[h] = n
			if other == nil {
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
