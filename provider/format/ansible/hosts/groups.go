package hosts

import (
	"cmp"
	"slices"
	"strconv"
)

// linkGroups puts every group below all, refuses a circle, and ranks the groups as Ansible does: by depth, priority and name.
func (inv *Inventory) linkGroups() {
	all, ungrouped := inv.groupByName[groupAll], inv.groupByName[groupUngrouped]
	for _, g := range inv.groups {
		if !g.declared {
			inv.mistakes.Add(g.at, "there is no section [%.60s] or [%.60[1]s:children]", g.name)
		}
		if len(g.parents) == 0 && g != all {
			g.parents = []*group{all}
			all.children = append(all.children, g)
		}
	}
	ungrouped.hosts = nil
	for _, h := range inv.hosts {
		h.groups = slices.DeleteFunc(h.groups, func(g *group) bool { return g == all || g == ungrouped })
		if len(h.groups) == 0 {
			h.groups = []*group{ungrouped}
			ungrouped.hosts = append(ungrouped.hosts, h)
		}
	}
	depths := inv.depths()
	priorities := map[*group]int{}
	for _, g := range inv.groups {
		priorities[g] = 1
		if n := g.own["ansible_group_priority"]; n != nil {
			priorities[g], _ = strconv.Atoi(n.Text)
		}
	}
	slices.SortFunc(inv.groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(depths[a], depths[b]), cmp.Compare(priorities[a], priorities[b]), cmp.Compare(a.name, b.name))
	})
	for i, g := range inv.groups {
		g.rank = i
	}
}

// depths gives each group's longest distance from all, by a topological sort.
func (inv *Inventory) depths() map[*group]int {
	depths, parentsSeen := map[*group]int{}, map[*group]int{}
	ready := slices.DeleteFunc(slices.Clone(inv.groups), func(g *group) bool { return len(g.parents) > 0 })
	for i := 0; i < len(ready); i++ {
		for _, child := range ready[i].children {
			depths[child] = max(depths[child], depths[ready[i]]+1)
			parentsSeen[child]++
			if parentsSeen[child] == len(child.parents) {
				ready = append(ready, child)
			}
		}
	}
	// The groups that every inventory has come first, and have no position.
	for _, g := range slices.Backward(inv.groups) {
		if parentsSeen[g] < len(g.parents) {
			inv.mistakes.Add(cmp.Or(g.at, inv.lastChild), "the group %.60q is among its own children, or below a group that is", g.name)
			break
		}
	}
	return depths
}
