package health

import (
	"slices"

	"github.com/berth-project/berth/provider"
)

// Predecessors names the old machine of each host that has been given a new one, and whose units do not run there yet.
func Predecessors(model *provider.Model) (byHost map[string]string) {
	byHost = map[string]string{}
	for i := range model.Former {
		if h := &model.Former[i]; h.State == provider.Retained {
			byHost[h.ID] = h.Machine
		}
	}
	vacated := model.Vacated()
	if len(byHost)+len(vacated) == 0 {
		return nil
	}
	for i := range model.Hosts {
		if h := &model.Hosts[i]; h.State == provider.Ready || h.State == provider.Confirmed {
			delete(byHost, h.ID)
		}
	}
	// It takes more than a machine that is up for a deploy tool to run the units. Of several moves, the first has them.
	awaited := model.HostsAwaitingUnits()
	for _, machine := range slices.Backward(vacated) {
		if awaited[machine.Host] {
			byHost[machine.Host] = machine.Name
		}
	}
	return byHost
}

// AwaitingReplacement is why a unit is lost between a dead machine and its replacement.
const AwaitingReplacement = "its old machine is down, and the new one does not run it yet"

// KeepOnOldMachines puts back on its old machine each host whose units do not run on its new one yet.
// If the old one is down, the host stays and its units are lost.
func KeepOnOldMachines(model *provider.Model, machine Lookup) {
	left := Predecessors(model)
	if len(left) == 0 {
		return
	}
	lost := map[string]bool{}
	for i := range model.Hosts {
		h := &model.Hosts[i]
		if left[h.ID] == "" {
			continue
		}
		old, known := machine(left[h.ID])
		if !known || old.Down() != "" {
			lost[h.ID] = true
			continue
		}
		h.Machine, h.Zone, h.Domains, h.Guest = old.Name, old.Zone, old.Domains, nil
		if old.Member != "" {
			h.Guest = &provider.Guest{Member: old.Member}
		}
	}
	imported := slices.ContainsFunc(model.Units, func(u provider.Unit) bool { return u.Confirmed })
	for i := range model.Units {
		u := &model.Units[i]
		if left[u.Host] == "" {
			continue
		}
		u.Confirmed = imported
		if lost[u.Host] {
			u.Down = AwaitingReplacement
		}
	}
}
