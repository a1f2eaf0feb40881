package models

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/containers"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/handover"
)

// HandOver records that a deploy tool is to take over a model's hosts.
func HandOver(tx *state.Tx, request provider.HandOverRequest) (*provider.Plan, error) {
	snap, err := tx.Snapshot(request.Model)
	if err != nil {
		return nil, err
	}
	if err := snap.MustExist(); err != nil {
		return nil, err
	}
	if namesContainers(snap.Model, request.KnownAs) {
		return adoptContainers(tx, snap, request)
	}
	model, changes, err := handover.HandOver(snap.Model, request.KnownAs)
	if err != nil {
		return nil, err
	}
	if request.Revision != snap.Revision && (len(changes) > 0 || len(request.KnownAs) == 0) {
		return nil, changedSinceRead(model)
	}
	if err := checkHandOver(snap, request); err != nil {
		return nil, err
	}
	handed := map[string]*provider.Host{}
	layout.Zip(snap.Model.Hosts, model.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if was.State != now.State {
			handed[now.Machine] = now
		}
	})
	_, err = machines.EditRecords(tx, slices.Sorted(maps.Keys(handed)), func(name string, r inventory.Record) inventory.Record {
		if !handed[name].Owned {
			r = machines.WithCustodyOpen(r)
		}
		return r.WithMark(inventory.UseHandedOver, model.Name)
	})
	if err != nil {
		return nil, err
	}
	if err := tx.WriteModelIfChanged(snap.Model, model); err != nil {
		return nil, err
	}
	snap.Model = model
	if err := containers.HandOver(tx, snap); err != nil {
		return nil, err
	}
	plan := Unchanged(snap)
	plan.Changes = changes
	return plan, nil
}

// namesContainers reports whether a hand-over is of containers, and of nothing else.
func namesContainers(model *provider.Model, knownAs map[string]string) bool {
	named := 0
	for i := range model.Containers {
		if knownAs[model.Containers[i].ID] != "" {
			named++
		}
	}
	return named > 0 && named == len(knownAs)
}

// adoptContainers records the instances that a deploy tool has made for containers that it was handed.
func adoptContainers(tx *state.Tx, snap state.Snapshot, request provider.HandOverRequest) (*provider.Plan, error) {
	if request.Revision != snap.Revision {
		return nil, changedSinceRead(snap.Model)
	}
	before := snap.Model
	snap.Model = before.Clone()
	if err := containers.Adopt(tx, snap, request.KnownAs); err != nil {
		return nil, err
	}
	if err := tx.WriteModelIfChanged(before, snap.Model); err != nil {
		return nil, err
	}
	return Unchanged(snap), nil
}

// ToHandOver returns a test of whether a hand-over of a model gives the deploy tool anything to do on a host.
func ToHandOver(model *provider.Model) func(*provider.Host) bool {
	touched := model.HostsAwaitingUnits()
	return func(h *provider.Host) bool { return touched[h.ID] && h.State != provider.Retained }
}

// checkHandOver refuses to send a deploy tool to a host that is down, taken or unfit.
func checkHandOver(snap state.Snapshot, request provider.HandOverRequest) error {
	troubles, touched := Troubles(snap, snap.Model), ToHandOver(snap.Model)
	var mistakes document.Mistakes
	for i := range snap.Model.Hosts {
		h := &snap.Model.Hosts[i]
		miss, troubled := troubles[h.ID]
		// The tool could not take it again, even if it is the tool itself that has it.
		if m, _ := snap.Fleet.Machine(h.Machine); !troubled && h.State == provider.Reserved && !h.Owned && m.Allocation != nil {
			miss, troubled = provider.Miss{Constraint: provider.Ours, Has: m.Unavailable}, true
		}
		if troubled && touched(h) && (request.KnownAs[h.ID] != "" || h.State.WithTool()) {
			mistakes.Add(document.Position{}, "cannot hand over host %s: %s %s; %s", h.ID, h.Machine, miss, waysToHandOver(snap, h, miss))
		}
	}
	return mistakes.Err()
}

// waysToHandOver adds to WayOut the ways past a refused hand-over that need no spare machine.
func waysToHandOver(snap state.Snapshot, h *provider.Host, miss provider.Miss) string {
	ways := WayOut(snap.Model, h, miss)
	if h.State == provider.Confirmed {
		var units []string
		for _, u := range snap.Model.Units {
			if u.Host == h.ID && !u.Confirmed {
				units = append(units, u.Name)
			}
		}
		ways += fmt.Sprintf("; berth release --model %s %s gives up what is planned there", snap.Model.Name, strings.Join(units, " "))
	} else {
		ways += fmt.Sprintf("; berth release --model %s %s gives it up", snap.Model.Name, h.ID)
	}
	switch m, _ := snap.Fleet.Machine(h.Machine); {
	case miss.Constraint == provider.Ours:
	case m.Outage == inventory.JujuDown:
		ways += "; or mend the machine, and import a status that shows it up"
	case m.Outage == inventory.Declared || m.Outage == "" && !m.Controlled():
		ways += "; or mend the machine, and say so with berth machines add"
	default:
		ways += "; or mend the machine, and export again"
	}
	return ways
}

// WayOut says what an operator can do about a host that is down, taken or unfit.
func WayOut(model *provider.Model, h *provider.Host, miss provider.Miss) string {
	way := fmt.Sprintf("berth replace --model %s %s moves it to another machine", model.Name, h.ID)
	if miss.Constraint == provider.Ours && model.Settings.Deployer != provider.DeployerBerth {
		way += ", or import the status of Juju if this model's Juju took it"
	}
	return way
}
