package models

import (
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement"
)

// keepOnOldMachines puts back on its old machine each host that has been given a new one, and does not run there yet.
// Its units are still on the old one, unless that is down.
func keepOnOldMachines(fleet *placement.Fleet, model *provider.Model) {
	left := map[string]string{} // by host
	for _, machine := range model.Vacated() {
		left[machine.Host] = machine.Name
	}
	for i := range model.Former {
		if h := &model.Former[i]; h.State == provider.Retained {
			left[h.ID] = h.Machine
		}
	}
	if len(left) == 0 {
		return
	}
	for i := range model.Hosts {
		h := &model.Hosts[i]
		old, known := fleet.Machine(left[h.ID])
		if !known || old.Down() != "" || h.State == provider.Ready || h.State == provider.Confirmed {
			continue
		}
		h.Machine, h.Zone, h.Domains, h.Guest = old.Name, old.Zone, old.Domains, nil
		if old.Member != "" {
			h.Guest = &provider.Guest{Member: old.Member}
		}
	}
}
