package placement

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// keyStoragePool is a Juju storage pool that only some machines can have.
const keyStoragePool constraints.Key = "storage-pool"

// fromMAAS reports whether the export has Juju take a machine from MAAS.
func fromMAAS(m *inventory.Machine) bool {
	return !isOfLXD(m) && jujumodel.IsSystemID(m.InstanceID, m.Address, m)
}

// volumesOf is the disks that some storage takes. Juju gives a volume of no stated size 1 GiB.
func volumesOf(storage provider.Storage) constraints.Devices {
	return constraints.Devices{Count: storage.Count, Size: cmp.Or(storage.Size, inventory.GiB), Tags: storage.DiskTags()}
}

// addStorage adds what the storage of a host's units requires: a spare disk of its own for each volume.
func (b *requirementsBuilder) addStorage(units []hostedUnit) {
	var volumes []constraints.Devices
	for _, u := range units {
		for _, storage := range u.app.Storage {
			switch {
			case storage.Count == 0:
			case storage.NeedsDisks():
				volumes = append(volumes, volumesOf(storage))
			case storage.FromCloud():
				b.add(cloudPoolPredicate(storage.Pool), "")
			}
		}
	}
	for _, pred := range predicatesOf(constraints.DevicesTerm(constraints.Disks, volumes)) {
		pred.allowUnknown = true
		b.add(pred, "")
	}
}

// addMAASDiskTags adds what MAAS's own filter makes of the storage that Juju asks it for. That knows nothing of a disk's
// kind, and matches a tag only in the same letter case.
func (b *requirementsBuilder) addMAASDiskTags(units []hostedUnit) {
	var volumes []constraints.Devices
	var tags []string
	for _, u := range units {
		for _, storage := range u.app.Storage {
			if u.isNew && u.container == nil && storage.Count > 0 && storage.NeedsDisks() {
				volumes = append(volumes, volumesOf(storage))
				tags = append(tags, storage.DiskTags()...)
			}
		}
	}
	if len(tags) == 0 {
		return
	}
	term := constraints.DevicesTerm(constraints.Disks, volumes)
	filter := term.Filter()
	b.add(predicate{
		key: keyStoragePool, word: "maas-tagged-" + term.String(), allowUnknown: true,
		filter: func(m *inventory.Machine) (holds, known bool) {
			// A machine that lacks the disks altogether fails addStorage's predicate, and need not fail this one too.
			if holds, known := filter(m); !fromMAAS(m) || m.Disks == nil || known && !holds {
				return true, true
			}
			disks := m.SpareDisks()
			for i := range disks {
				disks[i].Kind = ""
				disks[i].Tags = slices.DeleteFunc(slices.Clone(disks[i].Tags), func(tag string) bool { return !slices.Contains(tags, tag) })
			}
			var asMAASSees inventory.Machine
			asMAASSees.SetSpareDisks(disks)
			holds, _ = filter(&asMAASSees)
			return holds, true
		},
		found: func(*inventory.Machine) string { return "disks that are not tagged so in MAAS" },
	}, "")
}

// standingPredicates are those that a host's machine must still meet. Once units run, the disks that they took are no
// longer spare to the probe. MAAS goes on listing them, since it knows only the layout that it deployed.
func (h *hostInfo) standingPredicates(m *inventory.Machine) []predicate {
	asksForDisks := func(u hostedUnit) bool {
		return u.isNew && (len(u.app.Storage) > 0 || u.governsHost() && len(u.app.Constraints.Words(constraints.Disks)) > 0)
	}
	isDisks := func(pred predicate) bool { return pred.key == constraints.Disks }
	runs := !h.newMachine && (h.State.WithTool() || h.State == provider.Ready)
	if !runs || m.Controlled() || !slices.ContainsFunc(h.predicates, isDisks) || slices.ContainsFunc(h.units, asksForDisks) {
		return h.predicates
	}
	return slices.DeleteFunc(slices.Clone(h.predicates), isDisks)
}

// cloudPoolPredicate passes over MAAS's machines: their Juju model has no other cloud's pools.
func cloudPoolPredicate(pool string) predicate {
	return predicate{
		key: keyStoragePool, word: string(keyStoragePool) + "=" + pool, allowUnknown: true,
		filter: func(m *inventory.Machine) (bool, bool) { return !fromMAAS(m), true },
		found:  func(*inventory.Machine) string { return "only MAAS's storage pools" },
	}
}

// misplacedHardware lists the hosts on which a container or an instance is asked for what it cannot have.
func (mv *modelView) misplacedHardware() []provider.Clash {
	hasStorage := slices.ContainsFunc(mv.apps, func(a *appInfo) bool { return a.newUnits > 0 && len(a.Storage) > 0 })
	if !hasStorage && !mv.scope.createsGuests {
		return nil
	}
	var clashes []provider.Clash
	positions := map[[2]provider.Ask]int{}
	for i := range mv.hosts {
		h := &mv.hosts[i]
		asks, found := mv.storageClash(h)
		if !found && h.pending && mv.scope.createsGuests {
			asks, found = deviceClash(h)
		}
		if !found {
			continue
		}
		if _, listed := positions[asks]; !listed {
			positions[asks] = len(clashes)
			clashes = append(clashes, provider.Clash{Asks: asks[:]})
		}
		clash := &clashes[positions[asks]]
		clash.Hosts = append(clash.Hosts, h.ID)
	}
	return clashes
}

var onlyInstances = provider.Ask{Constraint: "instances, which get no disk, card or other device of their member", By: provider.TheFleet}

// storageClash finds storage that a new unit is certain not to get. A pool that berth does not know may be of any type.
func (mv *modelView) storageClash(h *hostInfo) (asks [2]provider.Ask, found bool) {
	isInstance := h.Guest != nil || h.pending && mv.scope.createsGuests
	for _, u := range h.units {
		if !u.isNew || u.unit.Confirmed || len(u.app.Storage) == 0 {
			continue
		}
		inJujuContainer := u.container != nil && mv.model.Settings.Deployer != provider.DeployerBerth
		if !inJujuContainer && !isInstance {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(u.app.Storage)) {
			storage := u.app.Storage[name]
			ask := provider.Ask{Constraint: "storage " + name + "=" + storage.String(), By: "application " + u.app.Name}
			switch {
			case storage.Count == 0:
			case inJujuContainer && (storage.FromMAAS() || storage.FromCloud()):
				place := provider.Ask{Constraint: "a container, to which Juju gives only loop, rootfs and tmpfs storage", By: "its placement"}
				return [2]provider.Ask{ask, place}, true
			case isInstance && storage.FromMAAS():
				return [2]provider.Ask{ask, onlyInstances}, true
			}
		}
	}
	return asks, false
}

// deviceClash finds hardware that a host asks of an instance. An instance has only its member's CPU.
func deviceClash(h *hostInfo) (asks [2]provider.Ask, found bool) {
	for _, pred := range h.predicates {
		if pred.key.IsHardware() && !pred.allowUnknown && pred.key != constraints.CPUModel && pred.key != constraints.CPUFlags {
			return [2]provider.Ask{{Constraint: pred.String(), By: "its constraints"}, onlyInstances}, true
		}
	}
	return asks, false
}

// guestHardware is what an instance has of its member's hardware.
func guestHardware(member *inventory.Machine) *inventory.Hardware {
	own := member.Hardware.OrZero()
	if own.CPUModel == "" && own.CPUFlags == "" {
		return nil
	}
	return &inventory.Hardware{CPUModel: own.CPUModel, CPUFlags: own.CPUFlags}
}

// noteUntaggedPools names the pools that the operator has made in Juju, whose tags berth cannot see.
func (pl *placer) noteUntaggedPools() {
	pools := map[string]bool{}
	for _, a := range pl.apps {
		for _, storage := range a.Storage {
			if a.newUnits > 0 && storage.Count > 0 && storage.Pool != "" && storage.NeedsDisks() && !storage.FromMAAS() && !pl.model.Kubernetes {
				pools[storage.Pool] = true
			}
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(pools)) {
		pl.notice("disks for the storage pool %s are chosen by size alone: if the pool has tags in Juju, write them after it, as in %s:ssd", pool, pool)
	}
}
