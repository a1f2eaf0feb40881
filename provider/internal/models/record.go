package models

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/internal/containers"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/former"
	"github.com/berth-project/berth/provider/lifecycle"
)

// record stores a plan that holds on a snapshot, with all that follows from it in the inventory and the agents' tasks.
func record(tx *state.Tx, snap state.Snapshot, plan *provider.Plan) error {
	before, after, intent := snap.Model, &plan.Model, plan.Intent
	plan.Basis = provider.Basis{}
	if err := recordRunbook(tx, before, plan); err != nil {
		return err
	}
	if intent.RemoveModel {
		after = &provider.Model{Name: before.Name}
	}
	if tx.Given() != nil {
		notices, err := adoptGiven(tx, before, after)
		if err != nil {
			return err
		}
		plan.Notices = append(slices.Clip(plan.Notices), notices...)
	}
	if err := machines.Cordon(tx, vacatedMachines(before, after)); err != nil {
		return err
	}
	// From here on the intent names just the machines that are disposed of, for whoever carries it out.
	disposal := former.Dispose(before, after, intent)
	plan.Intent.Release, plan.Intent.Abandon = former.Machines(disposal.Released), former.Machines(disposal.Abandoned)
	// Their sources may hold the abandoned ones yet, so they are not free.
	if err := machines.Mark(tx, plan.Intent.Abandon, inventory.UseAbandoned, before.Name); err != nil {
		return err
	}
	if err := Reserve(tx, snap, after, intent); err != nil {
		return err
	}
	if err := tx.WriteModel(before, after); err != nil {
		return err
	}
	return containers.Amend(tx, before, after, containers.Deletions(before, after))
}

// Reserve readies a planned model to be stored in place of a snapshot's. It also puts the model's
// new LXD instances in the inventory, where they count against their members' capacity.
func Reserve(tx *state.Tx, snap state.Snapshot, model *provider.Model, intent provider.Intent) error {
	for i := range model.Hosts {
		lifecycle.Reserve(&model.Hosts[i].Instance)
	}
	for i := range model.Containers {
		lifecycle.Reserve(&model.Containers[i].Instance)
	}
	former.CarryOver(snap.Model, model, intent)
	var guests []inventory.Record
	var inUse []string
	asked := sync.OnceValue(model.HostConstraints)
	for _, h := range newlyPlaced(snap.Model, model) {
		if h.Guest != nil {
			m := snap.Fleet.GuestMachine(h)
			// An instance is in its member's zone and domains, wherever that comes to be.
			m.Zone, m.Domains, m.SSHUser = "", nil, lxdstate.SSHUser(h.Base)
			m.StoragePool = cmp.Or(strings.Join(asked()[h.ID].Words(constraints.RootDiskSource), ","), h.Guest.ProfilePool)
			guests = append(guests, inventory.Record{Reports: []inventory.Machine{m}})
		} else if m, _ := snap.Fleet.Machine(h.Machine); m.InUse != "" {
			inUse = append(inUse, h.Machine)
		}
	}
	// The operator has let the model take these as they are, so only a later use makes them taken.
	_, err := machines.EditRecords(tx, inUse, func(_ string, r inventory.Record) inventory.Record { return r.WithAccepted(r.Reconcile().Uses) })
	if err != nil {
		return err
	}
	return tx.PutRecords(guests)
}

// newlyPlaced lists the hosts that a change adds or moves.
func newlyPlaced(before, after *provider.Model) (hosts []*provider.Host) {
	layout.Zip(before.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if now != nil && (was == nil || was.Machine != now.Machine) {
			hosts = append(hosts, now)
		}
	})
	return hosts
}

// vacatedMachines lists the machines that a change moves hosts off.
func vacatedMachines(before, after *provider.Model) (names []string) {
	layout.Zip(before.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if was != nil && now != nil && was.Machine != now.Machine {
			names = append(names, was.Machine)
		}
	})
	return names
}

// adoptGiven puts in the inventory the machines that a model takes from a given fleet, and says what that changes in those it had.
func adoptGiven(tx *state.Tx, before, after *provider.Model) (notices []string, err error) {
	var names []string
	for _, h := range newlyPlaced(before, after) {
		names = append(names, h.Machine)
	}
	changes, err := tx.Given().Adopt(tx, names)
	for _, change := range changes {
		if change.Action == provider.ChangeMachine {
			notices = append(notices, fmt.Sprintf("the inventory now has %s as the fleet gives it: %s", change.Name, change.Detail))
		}
	}
	return notices, err
}
