package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/containers"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/former"
	"github.com/berth-project/berth/provider/layout/handover"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/store"
)

// errDryRun rolls a transaction back.
var errDryRun = errors.New("a dry run keeps nothing")

// Import brings a model and the inventory into line with what a deploy tool runs.
func Import(ctx context.Context, db *state.DB, request provider.ImportRequest) (plan *provider.Plan, err error) {
	request.Running = *request.Running.Clone()
	layout.Sort(&request.Running)
	if request.Machines, err = validatedRunning(request.Machines); err != nil {
		return nil, err
	}
	if !isFromJuju(&request) {
		if err := access.CallerOf(ctx).Need(access.Admin, "an import that says more of a machine than Juju's status does"); err != nil {
			return nil, err
		}
	}
	err = db.Update(ctx, func(tx *state.Tx) (err error) {
		plan, err = importModel(tx, &request)
		if err == nil && (request.DryRun || request.PreviewRemovals && len(plan.Removals()) > 0) {
			return errDryRun
		}
		return err
	})
	if err != nil && !errors.Is(err, errDryRun) {
		return nil, err
	}
	return plan, nil
}

// isFromJuju reports whether an import leaves to the sources what only they can say, such as a machine's pool or that berth has it there.
func isFromJuju(request *provider.ImportRequest) bool {
	overreaches := func(running provider.RunningMachine) bool {
		m := &running.Machine
		return m.Source != inventory.JujuSource || m.Pool != "" || m.Member != "" || m.Capacity != nil || m.LXD != nil || len(m.Domains) > 0 || m.VMHostID != ""
	}
	return !slices.ContainsFunc(request.Machines, overreaches) &&
		!slices.ContainsFunc(request.Running.Hosts, func(h provider.Host) bool { return h.Owned || h.Guest != nil || h.Source != "" }) &&
		!slices.ContainsFunc(request.Running.Containers, func(c provider.Container) bool { return c.Owned })
}

// validatedRunning checks each machine alone, as two may well share a host name.
func validatedRunning(running []provider.RunningMachine) ([]provider.RunningMachine, error) {
	running = slices.Clone(running)
	var mistakes document.Mistakes
	for i := range running {
		valid, err := machines.Validated([]inventory.Machine{running[i].Machine})
		if err != nil {
			mistakes.AddError(document.Position{}, err)
			continue
		}
		running[i].Machine = valid[0]
	}
	return running, mistakes.Err()
}

func importModel(tx *state.Tx, request *provider.ImportRequest) (*provider.Plan, error) {
	before, _, err := tx.Model(request.Model)
	if err != nil {
		return nil, err
	}
	last, _, err := store.Imports.Get(tx.Tx, before.Name)
	if err != nil {
		return nil, err
	}
	fleet, err := tx.Inventory()
	if err != nil {
		return nil, err
	}
	archive := cmp.Or(last.Archive, &provider.Model{})
	reports := identify(fleet, before, archive, request)
	merged, archive, err := handover.Merge(before, archive, request)
	if err != nil {
		return nil, err
	}
	notices := slices.Concat(merged.Notices, otherModelNotices(fleet, before, &merged.Model, reports), profileNotices(merged))
	if tx.Grant().IsLimited() {
		unknownZones, err := machines.KeepToKnownZones(tx, fleet, reports)
		if err != nil {
			return nil, err
		}
		notices = append(notices, unknownZones...)
	}
	added, err := recordRunning(tx, fleet, before, &merged.Model, reports)
	if err != nil {
		return nil, err
	}
	if fleet, err = tx.Inventory(); err != nil {
		return nil, err
	}
	if err := former.FollowImport(before, &merged.Model); err != nil {
		return nil, err
	}
	plan := placement.Audit(fleet, &merged.Model)
	plan.Changes, plan.Differences, plan.Notices = slices.Concat(merged.Changes, added), merged.Differences, notices
	if request.Expected != nil && !slices.Equal(request.Expected.Changes, plan.Changes) {
		return nil, fmt.Errorf("%w: model %s or its machines have changed since the import was shown; run it again", provider.ErrStale, plan.Name)
	}
	if err := tx.WriteModelIfChanged(before, &plan.Model); err != nil {
		return nil, err
	}
	if err := containers.Amend(tx, before, &plan.Model, nil); err != nil {
		return nil, err
	}
	snap := state.Snapshot{Fleet: fleet, Import: store.Import{Time: provider.Time(time.Now().Unix()), Archive: archive}}
	snap.Import.Down = slices.Concat(request.Down, stillDown(last.Down, request, reports, &plan.Model))
	// What is known of the rest is no newer than it was.
	if request.Filtered {
		snap.Import.Time = cmp.Or(last.Time, snap.Import.Time)
	}
	if err := store.Imports.Put(tx.Tx, plan.Name, snap.Import); err != nil {
		return nil, err
	}
	if snap.Sources, err = tx.Sources(); err != nil {
		return nil, err
	}
	return plan, judge(tx, snap, plan)
}

// identify gives each running host its machine's name in the inventory, and returns the tool's reports by host.
func identify(fleet *placement.Fleet, model, archive *provider.Model, request *provider.ImportRequest) map[string]inventory.Machine {
	known := *model
	known.Deployment.Machines = slices.Concat(handover.ArchivedMachines(archive, &request.Running), model.Deployment.Machines)
	reports := machines.IdentifyRunning(fleet, &known, request.Machines)
	for i := range request.Running.Hosts {
		h := &request.Running.Hosts[i]
		h.Machine = reports[h.ID].Name
	}
	return reports
}

// stillDown lists the model's containers and units that were down, and of which an import says nothing.
func stillDown(down []string, request *provider.ImportRequest, reports map[string]inventory.Machine, model *provider.Model) []string {
	if len(down) == 0 {
		return nil
	}
	unknown := map[string]bool{}
	for _, c := range model.Containers {
		unknown[c.ID] = c.State == provider.Confirmed
	}
	for _, u := range model.Units {
		unknown[u.Name] = u.Confirmed
	}
	for _, c := range request.Running.Containers {
		if _, described := reports[c.Host]; described {
			delete(unknown, c.ID)
		}
	}
	for _, u := range request.Running.Units {
		if u.Host != "" || model.Kubernetes {
			delete(unknown, u.Name)
		}
	}
	for _, name := range request.Down {
		delete(unknown, name)
	}
	return slices.DeleteFunc(slices.Clone(down), func(name string) bool { return !unknown[name] })
}

// otherModelNotices names the machines that an import takes though another model's Juju was known to have them.
func otherModelNotices(fleet *placement.Fleet, before, after *provider.Model, reports map[string]inventory.Machine) (notices []string) {
	isOthers := func(use inventory.Use) bool {
		switch use.Kind {
		case inventory.UseJuju:
			return use.Model != after.Deployment.ModelName() && use.Model != before.Deployment.ModelName()
		case inventory.UseImported:
			return use.Model != after.Deployment.Name && use.Model != before.Deployment.Name
		case inventory.UseHandedOver:
			return use.Model != after.Name
		}
		return false
	}
	for i := range after.Hosts {
		h := &after.Hosts[i]
		m, _ := fleet.Machine(h.Machine)
		if at := slices.IndexFunc(m.Uses, isOthers); at >= 0 && reports[h.ID].Name == h.Machine {
			notices = append(notices, fmt.Sprintf("%s is now machine %s of %s, though it was last known as %q: if that still holds, two models share it",
				h.Machine, h.ID, after.Deployment.Name, m.Uses[at].Text))
		}
	}
	return notices
}

// profileNotices is for restored containers, since an agent stops keeping the profiles of one that leaves its model.
func profileNotices(plan *provider.Plan) []string {
	restored := map[string]bool{}
	for _, c := range plan.Changes {
		restored[c.Name] = c.Action == provider.AddContainer && c.Detail == handover.Restored
	}
	if !slices.ContainsFunc(plan.Containers, func(c provider.Container) bool { return restored[c.ID] && len(c.Profiles) > 0 }) {
		return nil
	}
	return []string{"berth apply --model " + plan.Name + " has the agents keep the lxd-profiles of the restored containers again"}
}

// withoutListing is for a machine that the model's tool no longer lists. Its hardware and system may change from
// here on, so the tool's report goes, but for the fact that it was down. Another model's report stays.
func withoutListing(r inventory.Record, deployment *provider.Deployment) inventory.Record {
	report, found := r.Report(inventory.JujuSource)
	isOthers := func(use inventory.Use) bool {
		return use.Kind == inventory.UseJuju && use.Model != deployment.ModelName()
	}
	switch {
	case !found || len(r.Reports) == 1 || slices.ContainsFunc(report.Uses, isOthers):
		return r
	case report.Outage == "":
		return r.WithoutReport(inventory.JujuSource)
	}
	return r.WithReport(report.Name, inventory.Machine{
		Source: report.Source, InUse: report.InUse, Uses: report.Uses, Outage: report.Outage, Unavailable: report.Unavailable,
	})
}

// recordRunning stores the tool's reports, which are by host, and withdraws those on the machines that it no longer lists.
func recordRunning(tx *state.Tx, fleet *placement.Fleet, before, after *provider.Model, reports map[string]inventory.Machine) ([]provider.Change, error) {
	running, owned := map[string]inventory.Machine{}, map[string]bool{}
	for _, h := range before.Holding() {
		owned[h.Machine] = h.Owned
	}
	var names []string
	for i := range after.Hosts {
		h := &after.Hosts[i]
		report, reported := reports[h.ID]
		if !reported || report.Name != h.Machine {
			continue
		}
		if err := tx.CheckMachines(h.Machine); err != nil {
			return nil, fmt.Errorf("cannot import machine %s into model %s: %w", h.ID, after.Name, err)
		}
		if m, _ := fleet.Machine(h.Machine); m.Model != "" && m.Model != after.Name {
			return nil, fmt.Errorf("cannot import machine %s (%s) into model %s: %w (%s); import into that model, or release the machine there",
				h.ID, h.Machine, after.Name, provider.ErrHeld, m.Model)
		}
		running[h.Machine] = report
		names = append(names, h.Machine)
	}
	remains := map[string]bool{}
	for _, m := range after.Deployment.Machines {
		remains[m.Name] = true
	}
	for _, m := range before.Deployment.Machines {
		// One that the model has left may be outside the caller's pools, which is no reason to refuse the import.
		machine, _ := fleet.Machine(m.Name)
		if !remains[m.Name] && (machine.Model == "" && tx.Grant().HasPool(machine.Pool) || machine.Model == after.Name) {
			names = append(names, m.Name)
		}
	}
	changes, err := machines.EditRecords(tx, names, func(name string, r inventory.Record) inventory.Record {
		report, runs := running[name]
		if !runs {
			return withoutListing(r, &before.Deployment)
		}
		// Juju's word that it runs there outweighs an older doubt about who has the machine, but not a mark that berth can check.
		if report.Outage == "" && !owned[name] && r.Reconcile().Custody != inventory.CustodyModel {
			r = machines.WithCustodyOpen(r)
		}
		return r.WithReport(name, report).WithMark(inventory.UseImported, after.Deployment.Name)
	})
	if err != nil {
		return nil, err
	}
	added := slices.DeleteFunc(changes, func(c provider.Change) bool { return c.Action != provider.AddMachine })
	return added, machines.CheckCount(fleet.Len() + len(added))
}
