package placement

import (
	"fmt"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// noteGivenMachines names the machines that the operator chose for the new units under some policies.
func (pl *placer) noteGivenMachines(core []policy) {
	var given []string
	noted := map[*hostInfo]bool{}
	for _, p := range core {
		for _, a := range []*appInfo{p.app, p.other} {
			for i := 0; a != nil && p.kind != "" && p.kind != inventory.KindZone && i < len(a.unitHosts); i++ {
				if h := a.unitHosts[i]; h.newMachine && !h.pending && !noted[h] {
					noted[h] = true
					given = append(given, fmt.Sprintf("%s for host %s (%s)", h.Machine, h.ID, h.Domain(p.kind)))
				}
			}
		}
	}
	if len(given) > 0 {
		pl.notice("berth was told to take %s: name other machines, or let it choose", someOf(given))
	}
}

// noteContainersLeftAside says what a shortage, which counts only hosts, leaves out.
func (pl *placer) noteContainersLeftAside() {
	asked, largest := map[*appInfo]int64{}, map[*appInfo]int64{}
	for _, group := range pl.floating {
		carrier := group.pending[0].floatsOn
		asked[carrier] += group.mem() * int64(len(group.pending))
		largest[carrier] = max(largest[carrier], group.mem())
	}
	for _, a := range pl.apps {
		if asked[a] > 0 {
			pl.notice("the hosts of %s must also have memory for its containers-on: %s in all, in containers of up to %s", a.Name, inventory.Size(asked[a]), inventory.Size(largest[a]))
		}
	}
}

// noteContainerRoom says what the hosts lack for the containers of some policies.
func (pl *placer) noteContainerRoom(core []policy) {
	asked := map[*appInfo]int64{}
	for _, group := range pl.floating {
		if !slices.Contains(core, group.policy()) {
			continue
		}
		h, a := group.pending[0], group.policy().app
		asked[h.floatsOn] += group.mem() * int64(len(group.pending))
		fits := slices.ContainsFunc(group.hosts, func(carrier *hostInfo) bool { return !carrier.pending || pl.candidates[group.query].Any() })
		switch needs := pl.describePredicates(h.predicates); {
		case !fits && needs == "":
			pl.notice("no host of %s can take a container of %s", h.floatsOn.Name, a.Name)
		case !fits:
			pl.notice("no host of %s is known to meet %s, which a container of %s asks", h.floatsOn.Name, needs, a.Name)
		case a.SpreadOver(inventory.KindMachine) == provider.SpreadDistinct && len(group.hosts) < len(group.pending):
			pl.notice("%s needs %d hosts of %s, and only %d can take its containers", a.Name, len(group.pending), h.floatsOn.Name, len(group.hosts))
		}
	}
	if len(asked) == 0 {
		return
	}
	rooms := pl.mostRooms()
	for _, a := range pl.apps {
		mem, isCarrier := asked[a]
		if !isCarrier {
			continue
		}
		pl.noteUnusableCarriers(a)
		var room int64
		for carrier, most := range rooms {
			if pl.carriers[carrier].unitsOf(a) > 0 {
				room += most
			}
		}
		// With much to spare, memory is no likely cause.
		if room > 0 && mem > room*3/4 {
			pl.notice("the containers for the hosts of %s ask for %s of memory in all, and those hosts can have at most %s for them",
				a.Name, inventory.Size(mem), inventory.Size(room))
		}
	}
}

func (pl *placer) noteUnusableCarriers(a *appInfo) {
	var reasons []string
	for _, h := range a.unitHosts {
		if why := pl.whyNoCarrier(h); why != "" {
			reasons = append(reasons, h.Machine+" "+why)
		}
	}
	if len(reasons) > 0 {
		pl.notice("some hosts of %s take no new container: %s", a.Name, someOf(slices.Compact(reasons)))
	}
}
