package manual

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/manual/ssh"
)

// Probe adds each host to the inventory as it is now, and leaves nothing on it.
func (e *Enlister) Probe(ctx context.Context, targets []ssh.Target) []Result {
	return e.each(ctx, targets, (*host).probe, e.recordProbes)
}

func (h *host) probe(context.Context) error {
	if err := h.shell.Elevate(); err != nil {
		h.notice("it was probed without root, which may hide some hardware: %v", err)
	}
	found, err := h.survey()
	if err != nil {
		return err
	}
	binary, err := h.run.Agents.Binary(found.arch)
	if err != nil {
		return err
	}
	h.tell("probing")
	out, err := h.step(binary.Reader(), "probe_once", binary.SHA256)
	if err != nil {
		return fmt.Errorf("cannot probe: %w", err)
	}
	var list provider.MachineList
	if err := json.Unmarshal([]byte(out), &list); err != nil || len(list.Machines) != 1 {
		return errors.New("the probe did not print a fleet file of one machine")
	}
	h.probed = list.Machines[0].SelfReported()
	h.probed.Name = cmp.Or(h.probed.Name, h.route.Host)
	h.probed.Address, h.probed.SSHUser, h.probed.InstanceID = h.Address, h.route.User, h.instanceID()
	return errors.Join(h.probed.Normalize(), inventory.Validate([]inventory.Machine{h.probed}))
}

// instanceID is Juju's for a machine at this address. Hosts behind one address differ by their ports.
func (h *host) instanceID() string {
	at := ssh.Target{Host: h.route.Host}
	if h.route.Port != "22" {
		at.Port = h.route.Port
	}
	return "manual:" + at.String()
}

func (e *Enlister) recordProbes(ctx context.Context, hosts []*host, machines []inventory.Machine) {
	named, ids := byName(machines), byID(machines)
	var reports []inventory.Machine
	var reporters []*host
	for _, h := range hosts {
		m := &h.probed
		known := cmp.Or(ids[m.InstanceID], named[inventory.NameKey(m.Name)])
		if known != nil && known.InstanceID != m.InstanceID && distinct(known, m) {
			// Clones of one image share a host name.
			m.Name += "-" + strings.ReplaceAll(inventory.ManualHost(m.InstanceID), ":", "-")
			known = named[inventory.NameKey(m.Name)]
		}
		if known != nil {
			// This report replaces any from a fleet file, so it keeps what a probe cannot tell.
			m.Name, m.Zone, m.InUse = known.Name, cmp.Or(known.Zone, m.Zone), cmp.Or(m.InUse, known.InUse)
			m.Tags, m.Pool, m.Spaces, m.Cordoned = known.Tags, known.Pool, known.Spaces, known.Cordoned
		}
		if m.Zone = cmp.Or(e.Zone, m.Zone); len(e.Tags) > 0 {
			m.Tags = e.Tags
		}
		if key := inventory.NameKey(m.Name); h.take("machine " + key) {
			named[key], reports, reporters = m, append(reports, *m), append(reporters, h)
		}
	}
	changes, err := e.Inventory.AddMachines(ctx, reports)
	list := new(provider.MachineList)
	if err == nil {
		list, err = e.Inventory.Machines(ctx, provider.MachineQuery{})
	}
	if err != nil {
		for _, h := range reporters {
			h.fail(err)
		}
		return
	}
	outcomes := map[string]Outcome{}
	for _, change := range changes {
		if outcomes[change.Name] = Updated; change.Action == provider.AddMachine {
			outcomes[change.Name] = Enlisted
		}
	}
	named, ids = byName(list.Machines), byID(list.Machines)
	for _, h := range reporters {
		m := cmp.Or(ids[h.probed.InstanceID], named[inventory.NameKey(h.probed.Name)], &h.probed)
		h.Outcome = cmp.Or(outcomes[m.Name], Unchanged)
		h.describe(m)
	}
}

// distinct reports whether a known machine is evidently not the probed one of the same name.
func distinct(known, probed *inventory.Machine) bool {
	if len(known.NICs) == 0 || len(probed.NICs) == 0 {
		return inventory.ManualHost(known.InstanceID) != "" && known.MemUsableKiB != 0
	}
	return !slices.ContainsFunc(known.NICs, func(a inventory.NIC) bool {
		return slices.ContainsFunc(probed.NICs, func(b inventory.NIC) bool { return a.MAC != "" && strings.EqualFold(a.MAC, b.MAC) })
	})
}

func byID(machines []inventory.Machine) map[string]*inventory.Machine {
	index := map[string]*inventory.Machine{}
	for i, m := range machines {
		if inventory.ManualHost(m.InstanceID) != "" {
			index[m.InstanceID] = &machines[i]
		}
	}
	return index
}
