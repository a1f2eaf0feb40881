// Package health says what is true of a running model: which hosts are down or taken, which units are lost,
// and what one more failure would cost. It is pure, and nothing else decides these things.
//
// It reads machines as inventory.Record.Reconcile gives them.
package health

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// Finding is what the reports on a machine mean for the host on it. At most one field is set, to the reason.
type Finding struct {
	Down string
	// Taken is set if someone else has the machine.
	Taken string
	// Withheld is set if the host has yet to take its machine, and the source would not give it out now.
	Withheld string
}

// Lost reports whether the host's units count as lost.
func (f Finding) Lost() bool { return f.Down != "" || f.Taken != "" }

// Miss is the finding as a way in which the machine falls short. It is zero if there is nothing to say.
func (f Finding) Miss() provider.Miss {
	switch {
	case f.Down != "":
		return provider.Miss{Constraint: provider.Up, Has: f.Down}
	case f.Taken != "":
		return provider.Miss{Constraint: provider.Ours, Has: f.Taken}
	case f.Withheld != "":
		return provider.Miss{Constraint: provider.Free, Has: f.Withheld}
	}
	return provider.Miss{}
}

// OfHost judges a host by its machine.
func OfHost(model *provider.Model, h *provider.Host, m *inventory.Machine) Finding {
	// Whoever rescues or tests a machine becomes its owner in MAAS, and has not taken it for that.
	if m.Outage == inventory.Broken {
		return Finding{Down: m.Down()}
	}
	if taken := cmp.Or(takenInSource(model, h, m), takenByUse(model, h, m)); taken != "" {
		return Finding{Taken: taken}
	}
	if down := m.Down(); down != "" {
		return Finding{Down: down}
	}
	switch {
	case Running(h) && inCustody(h) && m.Custody == inventory.CustodyReleased:
		return Finding{Down: "released in source " + m.Source}
	case (!inCustody(h) || awaitsTool(h, m)) && m.Controlled() && m.Allocation == nil:
		return Finding{Withheld: m.ForDeployment(model.Settings.Ephemeral).Unavailable}
	}
	return Finding{}
}

// Running reports whether a host is meant to be up by now.
func Running(h *provider.Host) bool { return h.State == provider.Ready || h.State.WithTool() }

// inCustody reports whether the source may have the host's machine allocated on the model's behalf.
func inCustody(h *provider.Host) bool { return h.Owned || h.State.WithTool() }

// awaitsTool reports whether a host's machine is left to a deploy tool that has not been seen to take it.
func awaitsTool(h *provider.Host, m *inventory.Machine) bool {
	return h.State == provider.HandedOver && !h.Owned && m.Custody == ""
}

// notTheModels are the custodies under which the model cannot count on a machine that someone has.
var notTheModels = []inventory.Custody{inventory.CustodyTaken, inventory.CustodyPreempted, inventory.CustodyUnseen, inventory.CustodyUnproven}

func takenInSource(model *provider.Model, h *provider.Host, m *inventory.Machine) string {
	allocation := m.Allocation
	// A deploy tool that has no hand-over, and works as berth's own user, takes a reserved machine as planned.
	taken := allocation != nil && (!allocation.SameUser || model.Settings.Deployer == provider.DeployerBerth)
	if taken && allocation.Workload != "" && model.Settings.Deployer != provider.DeployerBerth && passedOn(model, h) {
		taken = false
	}
	if inCustody(h) {
		taken = slices.Contains(notTheModels, m.Custody)
	}
	switch {
	case !taken || Unverified(h, m), h.State == provider.Failed && m.Custody == inventory.CustodyModel:
		return ""
	case inCustody(h) && m.Custody == inventory.CustodyUnseen:
		return "source " + m.Source + " hides it from berth's key: another user has it, or the key has changed"
	case allocation == nil || allocation.User == "":
		return "someone else has it in source " + m.Source
	case allocation.SameUser:
		return "user " + allocation.User + " has it for something else in source " + m.Source
	}
	return "user " + allocation.User + " has it in source " + m.Source
}

// passedOn reports whether a host is in the hands of its model's manager, which gives it to Juju with no hand-over.
// Juju's mark or agent on its machine is then as planned, as it is after an export.
func passedOn(model *provider.Model, h *provider.Host) bool {
	return model.Settings.Manager != "" && h.State != provider.Planned
}

func takenByUse(model *provider.Model, h *provider.Host, m *inventory.Machine) string {
	for _, use := range m.Uses {
		if !use.Accepted && !isOwnUse(model, h, use) {
			return "in use: " + use.Text
		}
	}
	return ""
}

// isOwnUse reports whether a use is what the model itself has put the machine to.
func isOwnUse(model *provider.Model, h *provider.Host, use inventory.Use) bool {
	switch {
	case use.Kind == inventory.UseLXDMember:
		return true // a model may well deploy the LXD that then becomes a source
	case !h.State.WithTool():
		return use.Kind == inventory.UseDetected && passedOn(model, h)
	case use.Kind != inventory.UseJuju || model.Deployment.Name == "":
		// Only Juju's status says which model has a machine, and until an import berth does not know which is its own.
		return true
	}
	return use.Model == model.Deployment.ModelName()
}
