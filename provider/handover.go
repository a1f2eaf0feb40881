package provider

import (
	"context"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// Handover exchanges a model with a deploy tool that keeps its own record of it, as Juju does.
// A machine that the tool was given, or has, stays in use until the operator frees it.
type Handover interface {
	// Import brings a model and the inventory into line with what the tool runs, all
	// or nothing. What is planned and not yet there stays. The plan's Differences say
	// where the tool left the plan. It is ErrHeld if another model holds one of the machines.
	// What it removes is remembered, and restored by an import that has it again.
	Import(ctx context.Context, request ImportRequest) (*Plan, error)
	// HandOver records that the tool is to take over a model's hosts. It is safe to repeat.
	HandOver(ctx context.Context, request HandOverRequest) (*Plan, error)
}

// The actions that only an import takes.
const (
	ChangeUnit        Action = "change-unit"
	RemoveApplication Action = "remove-application"
	RemoveRelation    Action = "remove-relation"
)

// ImportRequest is a running model, in no particular file format.
type ImportRequest struct {
	Model string
	// Running has the tool's names and numbers, and is called what the tool calls it.
	// Its hosts name no machines: Machines does, for those that have one yet.
	Running  Model
	Machines []RunningMachine
	// Undescribed names applications whose units the tool could not list.
	Undescribed []string
	// Subordinates names the applications whose units run beside those of others.
	Subordinates []string
	// Down holds the ids of the containers, and the names of the units, that the tool has lost touch with.
	Down []string
	// Filtered is set if Running is known to be only part of the model. What it leaves out then stays.
	Filtered bool
	DryRun   bool
	// PreviewRemovals makes a dry run of an import that would remove anything, so that an operator can be asked first.
	PreviewRemovals bool
	// Expected, unless nil, is what a dry run showed. An import that would do anything else is ErrStale.
	Expected *Preview
}

// Preview is what an operator was shown.
type Preview struct {
	Changes []Change
}

// Removals lists the changes that take something out of the model.
func (p *Plan) Removals() []Change {
	removing := []Action{RemoveHost, RemoveContainer, RemoveUnit, RemoveApplication, RemoveRelation}
	var removals []Change
	for _, c := range p.Changes {
		if slices.Contains(removing, c.Action) {
			removals = append(removals, c)
		}
	}
	return removals
}

// RunningMachine is what a deploy tool knows of a host's machine.
type RunningMachine struct {
	Host    string
	Machine inventory.Machine
	// Hostname is what the machine calls itself, which is the last thing that it is matched by.
	Hostname string
}

// HandOverRequest says how a deploy tool will know a model's hosts.
type HandOverRequest struct {
	Model string
	// Revision is from the Basis of the Status that was exported. It is ErrStale if the model has changed since.
	Revision int64
	// KnownAs holds, by host, the instance id that the tool will report.
	// A later request may hold containers instead, each with the LXD instance that the tool has made for it.
	// Their hosts' agents then attach their profiles, and Status shows when they have.
	KnownAs map[string]string
}

// Deployment is what a model remembers of the deploy tool's copy of it, so that
// a change made in the tool can be told from one that is planned. It may hold secrets.
type Deployment struct {
	// Name, Applications, Relations and Subordinates are as of the last import. Name is empty until the first.
	Name         string        `json:"name,omitzero"`
	Applications []Application `json:"applications,omitempty"`
	Relations    []Relation    `json:"relations,omitempty"`
	Subordinates []string      `json:"subordinates,omitempty"`
	// Handed holds the applications as they were handed over since.
	Handed   []Application     `json:"handed,omitempty"`
	Machines []DeployedMachine `json:"machines,omitempty"`
}

// ModelName is Name without the controller's, which another client may call otherwise.
func (d *Deployment) ModelName() string { return d.Name[strings.Index(d.Name, ":")+1:] }

// DeployedMachine is a machine that the deploy tool was given, or has.
type DeployedMachine struct {
	Name    string `json:"name"`
	KnownAs string `json:"known-as"`
	// Host is the one that it filled; empty once an import has found that host's units on another machine.
	Host string `json:"host,omitzero"`
}

// Vacated lists the machines that the deploy tool may still have, though their hosts have moved to others.
func (m *Model) Vacated() []DeployedMachine {
	if len(m.Deployment.Machines) == 0 {
		return nil
	}
	machineOf, held := make(map[string]string, len(m.Hosts)), make(map[string]bool, len(m.Hosts))
	for i := range m.Hosts {
		machineOf[m.Hosts[i].ID], held[m.Hosts[i].Machine] = m.Hosts[i].Machine, true
	}
	var vacated []DeployedMachine
	for _, machine := range m.Deployment.Machines {
		if !held[machine.Name] && (machine.Host == "" || machineOf[machine.Host] != "") {
			vacated = append(vacated, machine)
		}
	}
	return vacated
}

// HostsAwaitingUnits is the set of hosts that the deploy tool is not known to run with all their units.
func (m *Model) HostsAwaitingUnits() map[string]bool {
	hosts := map[string]bool{}
	for i := range m.Hosts {
		if h := &m.Hosts[i]; h.State != Confirmed {
			hosts[h.ID] = true
		}
	}
	for i := range m.Units {
		if u := &m.Units[i]; !u.Confirmed && u.Host != "" {
			hosts[u.Host] = true
		}
	}
	return hosts
}
