package models

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/layout/jujumodel"
	"github.com/berth-project/berth/provider/maintenance"
	"github.com/berth-project/berth/provider/maintenance/allowance"
)

// sharedOSDs finds what state.Snapshot.SharedOSDs holds. It reads every model, as what-if does, but only if some Ceph may span several.
func sharedOSDs(tx *state.Tx, model *provider.Model) (*provider.Model, error) {
	if len(model.Relations) == 0 || len(monitorsOf(model)) == 0 {
		return nil, nil
	}
	if offered, err := anyMonitorIsOffered(tx); !offered || err != nil {
		return nil, err
	}
	snaps, err := currentSnapshots(tx.Unlimited())
	if err != nil {
		return nil, err
	}
	// The model comes first, so that a group which has its OSDs has its name for the monitor.
	cloud := maintenance.Cloud{Models: []*provider.Model{model}}
	var all []*provider.Model
	byName := map[string]*provider.Model{}
	for _, snap := range snaps {
		all, byName[snap.Model.Name] = append(all, snap.Model), snap.Model
		if snap.Model.Name != model.Name {
			cloud.Models = append(cloud.Models, snap.Model)
		}
	}
	aliases, shared := newAliases(all, tx.Grant().HasModel), &provider.Model{}
	for _, g := range cloud.Groups() {
		for _, app := range g.Applications {
			if g.Applications[0].Model == model.Name && app.Model != model.Name {
				name := aliases.members("", []string{application{app.Model, app.Name}.String()})[0]
				addOSDs(shared, name, g.Monitor, app, byName[app.Model].Hosts)
			}
		}
	}
	if len(shared.Applications) == 0 {
		return nil, nil
	}
	return shared, nil
}

// monitorsOf names the monitors of a model's OSDs, as the model knows them.
func monitorsOf(model *provider.Model) (names []string) {
	for _, g := range allowance.Groups(model) {
		if g.Monitor != "" {
			names = append(names, g.Monitor)
		}
	}
	return names
}

// anyMonitorIsOffered reports whether any model's OSDs have their monitor through an offer.
func anyMonitorIsOffered(tx *state.Tx) (bool, error) {
	summaries, err := tx.Models()
	if err != nil {
		return false, err
	}
	for _, summary := range summaries {
		head, err := tx.ModelHead(summary.Name)
		if err != nil {
			return false, err
		}
		offers := jujumodel.Decode[map[string]jsontext.Value](head.Kept[jujumodel.KeySaas])
		if len(offers) == 0 {
			continue
		}
		model, _, err := tx.Model(summary.Name)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(monitorsOf(model), func(name string) bool { return offers[name] != nil }) {
			return true, nil
		}
	}
	return false, nil
}

// addOSDs adds another model's application under a new name, with its units and their hosts, which are among those given.
func addOSDs(shared *provider.Model, name, monitor string, app allowance.Application, hosts []provider.Host) {
	osd := provider.Application{Name: name, MaxUnavailable: app.Allowance, Kept: provider.Kept{jujumodel.KeyCharm: jsontext.Value(`"ceph-osd"`)}}
	shared.Applications = append(shared.Applications, osd)
	shared.Relations = append(shared.Relations, provider.Relation{name + ":mon", monitor + ":osd"})
	hostID := func(id string) string { return app.Model + ":" + id }
	lacking := map[string]bool{}
	for _, u := range app.Units {
		renamed := *u
		renamed.Name, renamed.Host = fmt.Sprintf("%s/%d", name, u.Number()), hostID(u.Host)
		shared.Units, lacking[renamed.Host] = append(shared.Units, renamed), true
	}
	for i := range shared.Hosts {
		delete(lacking, shared.Hosts[i].ID)
	}
	for _, h := range hosts {
		h.ID = hostID(h.ID)
		if lacking[h.ID] {
			shared.Hosts = append(shared.Hosts, h)
		}
	}
}

// withSharedOSDs returns a model with a snapshot's SharedOSDs added, to count in. Nothing may store or show it.
func withSharedOSDs(model provider.Model, shared *provider.Model) *provider.Plan {
	if shared != nil {
		model.Applications, model.Relations = slices.Concat(model.Applications, shared.Applications), slices.Concat(model.Relations, shared.Relations)
		model.Hosts, model.Units = slices.Concat(model.Hosts, shared.Hosts), slices.Concat(model.Units, shared.Units)
	}
	return &provider.Plan{Model: model}
}

// judgeWithSharedOSDs corrects the risks and the losses of a judged plan's applications, for the OSDs that other models have.
func judgeWithSharedOSDs(plan *provider.Plan, shared *provider.Model) {
	whole := withSharedOSDs(plan.Model, shared)
	health.Conclude(whole)
	isShared := func(name string) bool {
		return slices.ContainsFunc(shared.Applications, func(a provider.Application) bool { return a.Name == name })
	}
	plan.Verdict.Degraded = slices.DeleteFunc(whole.Verdict.Degraded, func(d provider.Degraded) bool { return isShared(d.Application) })
	// Where the others alone have gone past the allowance, no failure makes that worse. The model's own risks must not vanish for it.
	atRisk := map[string]bool{}
	for _, risk := range slices.Concat(whole.Risks, whole.DomainRisks) {
		atRisk[risk.Application] = true
	}
	corrected := func(own, all []provider.Risk) []provider.Risk {
		return append(
			slices.DeleteFunc(all, func(r provider.Risk) bool { return isShared(r.Application) }),
			slices.DeleteFunc(own, func(r provider.Risk) bool { return atRisk[r.Application] })...)
	}
	plan.Risks, plan.DomainRisks = corrected(plan.Risks, whole.Risks), corrected(plan.DomainRisks, whole.DomainRisks)
	var lost []string
	for _, u := range shared.Units {
		if u.Down != "" {
			lost = append(lost, u.Name)
		}
	}
	if len(lost) > 0 {
		plan.Notices = append(plan.Notices, "this model's Ceph has lost OSDs in another model, which count against its allowance: "+spelling.Some(lost, 3, 4))
	}
}
