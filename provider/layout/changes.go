package layout

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// Changes lists the steps from one model to another. Both must be sorted.
func Changes(before, after *provider.Model) []provider.Change {
	changes := make([]provider.Change, 0, max(0, len(after.Hosts)-len(before.Hosts))+max(0, len(after.Units)-len(before.Units)))
	add := func(action provider.Action, name, machine, detail string) {
		changes = append(changes, provider.Change{Action: action, Name: name, Machine: machine, Detail: detail})
	}
	changed := func(action provider.Action, name, machine string, fields ...field) {
		if detail := describe(fields); detail != "" {
			add(action, name, machine, detail)
		}
	}
	was, now := before.Settings, after.Settings
	changed(provider.ChangeModel, after.Name, "",
		field{"zones", slices.Equal(was.Zones, now.Zones)},
		field{"constraints", was.Constraints.Equal(now.Constraints)},
		field{"source", was.Source == now.Source},
		field{"lxd-profiles", slices.Equal(was.Profiles, now.Profiles)},
		field{"deployer", was.Deployer == now.Deployer},
		field{"kernel", was.Kernel == now.Kernel},
		field{"ephemeral", was.Ephemeral == now.Ephemeral},
		field{"hardware-sync", was.HardwareSync == now.HardwareSync},
		field{"deploy-timeout", was.DeployTimeout == now.DeployTimeout},
		field{"manager", was.Manager == now.Manager},
		keptField(before.Kept, after.Kept))
	Zip(before.Applications, after.Applications, compareApplications, func(was, now *provider.Application) {
		switch {
		case was == nil:
			add(provider.AddApplication, now.Name, "", "")
		case now == nil:
			add(provider.RemoveApplication, was.Name, "", "")
		default:
			changed(provider.ChangeApplication, now.Name, "", applicationFields(was, now)...)
		}
	})
	Zip(before.Hosts, after.Hosts, CompareHosts, func(was, now *provider.Host) {
		switch {
		case was == nil:
			add(provider.AddHost, now.ID, now.Machine, "")
		case now == nil:
			add(provider.RemoveHost, was.ID, was.Machine, "")
		case was.Machine != now.Machine:
			add(provider.MoveHost, now.ID, now.Machine, "from "+was.Machine)
		default:
			changed(provider.ChangeHost, now.ID, now.Machine,
				field{"constraints", was.Constraints.Equal(now.Constraints)},
				field{"lxd-profiles", slices.Equal(was.Profiles, now.Profiles)},
				keptField(was.Kept, now.Kept))
		}
	})
	Zip(before.Containers, after.Containers, CompareContainers, func(was, now *provider.Container) {
		switch {
		case was == nil:
			add(provider.AddContainer, now.ID, "", "")
		case now == nil:
			add(provider.RemoveContainer, was.ID, "", "")
		default:
			changed(provider.ChangeContainer, now.ID, "", field{"lxd-profiles", slices.Equal(was.Profiles, now.Profiles)})
		}
	})
	Zip(before.Units, after.Units, CompareUnits, func(was, now *provider.Unit) {
		switch {
		case was == nil:
			add(provider.AddUnit, now.Name, now.Machine, "")
		case now == nil:
			add(provider.RemoveUnit, was.Name, was.Machine, "")
		}
	})
	for _, r := range MissingRelations(before.Relations, after.Relations) {
		add(provider.AddRelation, r[0]+" "+r[1], "", "")
	}
	for _, r := range MissingRelations(after.Relations, before.Relations) {
		add(provider.RemoveRelation, r[0]+" "+r[1], "", "")
	}
	return changes
}

// field is a part of something, and whether it stayed the same.
type field struct {
	name string
	same bool
}

func applicationFields(was, now *provider.Application) []field {
	fields := []field{
		{"constraints", was.Constraints.Equal(now.Constraints)},
		{"base", was.Base == now.Base},
		{"bindings", maps.Equal(was.Bindings, now.Bindings)},
		{"storage", maps.Equal(was.Storage, now.Storage)},
		{"zone-spread", was.Policy() == now.Policy()},
		{"zone-multiple", max(1, was.Multiple) == max(1, now.Multiple)},
	}
	either := provider.Application{Spreads: Overlay(was.Spreads, now.Spreads)}
	for _, kind := range either.SpreadKinds() {
		fields = append(fields, field{string(kind) + "-spread", was.SpreadOver(kind) == now.SpreadOver(kind)})
	}
	return append(fields,
		field{"apart-from", slices.Equal(was.ApartFrom, now.ApartFrom)},
		field{"containers-on", was.ContainersOn == now.ContainersOn},
		field{"max-unavailable", was.MaxUnavailable == now.MaxUnavailable},
		field{"lxd-profiles", slices.Equal(was.Profiles, now.Profiles)},
		keptField(was.Kept, now.Kept))
}

func describe(fields []field) string {
	var names []string
	for _, f := range fields {
		if !f.same {
			names = append(names, f.name)
		}
	}
	return strings.Join(names, ", ")
}

// keptField names the keys that are new, different or gone, but never their values.
func keptField(was, now provider.Kept) field {
	if len(was)+len(now) == 0 {
		return field{same: true}
	}
	var keys []string
	for key := range Overlay(was, now) {
		if !bytes.Equal(was[key], now[key]) && !jujumodel.SameJSON(was[key], now[key]) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return field{strings.Join(keys, ", "), len(keys) == 0}
}
