package machines

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/source"
)

// Observation is what a source showed of a held machine.
type Observation struct {
	// Host is as it was when the source was asked.
	Host   provider.Host
	Status source.Status
	// ToolUser is as in health.Claim.
	ToolUser string
}

// Current reports whether a host is still as it was when its source was asked. If not, a run has been at work on it since.
func (o *Observation) Current(h *provider.Host) bool {
	return h.State == o.Host.State && h.Owned == o.Host.Owned
}

// Wiped reports whether the source has the machine as free. An agent that it had went with its last system, whoever
// installed that, and its silence says nothing of the next.
func (o *Observation) Wiped() bool {
	return inventory.Controls(o.Host.Source) && o.Status.Phase == source.Free
}

// RecordObservations puts observations, which are by machine, into their sources' reports.
func RecordObservations(tx *state.Tx, observations map[string]Observation) ([]provider.Change, error) {
	names := slices.Sorted(maps.Keys(observations))
	var wiped []string
	for _, name := range names {
		// A machine that berth took is left to the next run, which also ends the host's claim on it.
		if o := observations[name]; o.Wiped() && !o.Host.Owned {
			wiped = append(wiped, name)
		}
	}
	if err := ForgetAgents(tx, wiped); err != nil {
		return nil, err
	}
	return EditRecords(tx, names, func(name string, r inventory.Record) inventory.Record {
		o := observations[name]
		return changeReport(r, o.Host.Source, func(report *inventory.Machine) { *report = o.Report(*report) })
	})
}

// Report gives the source's report on the machine, from its last one.
func (o *Observation) Report(last inventory.Machine) inventory.Machine {
	status, now, toolUser := &o.Status, last, o.ToolUser
	valid := status.Machine != nil && inventory.Validate([]inventory.Machine{*status.Machine}) == nil
	switch {
	case valid && status.Converted:
		shown := status.Machine
		now.Base, now.Address, now.SSHUser = cmp.Or(now.Base, shown.Base), cmp.Or(now.Address, shown.Address), cmp.Or(now.SSHUser, shown.SSHUser)
		now.Allocation = cmp.Or(now.Allocation, &inventory.Allocation{})
		now.Outage, now.Unavailable, now.Install = "", shown.Unavailable, nil
		if now.Allocation.User == "" {
			toolUser = "" // an owner that no key can see may well be the tool's user
		}
	case valid:
		now = *status.Machine
		now.Name, now.Source = last.Name, last.Source
		now.KeepInspected(&last)
		if len(now.Tags) == 0 {
			now.Tags = nil // as it will be read back
		}
	case status.Hidden:
		now.Allocation, now.Outage, now.Unavailable = &inventory.Allocation{}, "", "another user has it in source "+last.Source
	case status.Gone:
		markUnlisted(&now)
		now.Allocation, now.Outage = nil, inventory.Missing
	case o.Host.Guest != nil:
		now.Allocation, now.Outage, now.Unavailable = nil, "", ""
		if status.Phase == source.Lost {
			now.Allocation = &inventory.Allocation{}
		}
	}
	// An instance that berth is yet to make or start is not down for that.
	if status.Outage != "" && (health.Running(&o.Host) || o.Host.Guest == nil || status.Outage == inventory.Unreachable) {
		now.Outage, now.Unavailable = status.Outage, status.Detail
	}
	if status.Member != "" && o.Host.Guest != nil {
		now.Member = status.Member
	}
	if now.Member != "" {
		// These are its member's, wherever it is now: inventory.LinkMembers fills them in.
		now.Zone, now.Pool, now.Tags, now.Spaces, now.Features = "", "", nil, nil, nil
		now.Domains, now.VMHostID = nil, ""
	}
	now.Custody = health.NextCustody(&o.Host, &last, health.Claim{
		Marked: status.Phase.Ours(), Releasing: status.Phase == source.Releasing, Hidden: status.Hidden, Allocation: now.Allocation,
		ToolUser: toolUser,
	})
	if now.Custody == inventory.CustodyModel && now.Outage == "" && o.Host.Owned {
		now.Unavailable = ""
	}
	return now
}

func markUnlisted(report *inventory.Machine) {
	report.Withhold("source " + report.Source + " no longer lists it")
}

// ReplaceReports stores reports, which are by machine, in place of their sources' last ones. It adds none.
func ReplaceReports(tx *state.Tx, reports map[string]inventory.Machine) error {
	_, err := EditRecords(tx, slices.Sorted(maps.Keys(reports)), func(name string, r inventory.Record) inventory.Record {
		return changeReport(r, reports[name].Source, func(report *inventory.Machine) { *report = reports[name] })
	})
	return err
}
