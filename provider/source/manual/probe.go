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
	"github.com/berth-project/berth/provider/source/manual/ssh"
)

// Probe adds each host to the inventory as it is now, and leaves nothing on it.
func (e *Enlister) Probe(ctx context.Context, targets []ssh.Target) []Result {
	return e.run(ctx, targets, (*host).probe, e.recordProbes)
}

func (h *host) probe(context.Context) error {
	if err := h.shell.Elevate(); err != nil {
		h.notice("it was probed without root, which may hide some hardware: %v", err)
	}
	found, err := h.gatherFacts()
	if err != nil {
		return err
	}
	binary, err := h.enlister.Agents.Binary(found.arch)
	if err != nil {
		return err
	}
	h.progress("probing")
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
	h.probed.Address = h.Address
	h.probed.SSHUser = h.route.User
	h.probed.InstanceID = h.instanceID()
	return errors.Join(h.probed.Normalize(), inventory.Validate([]inventory.Machine{h.probed}))
}

// recordProbes adds the probed machines to the inventory in one call.
func (e *Enlister) recordProbes(ctx context.Context, hosts []*host, machines []inventory.Machine) {
	named, ids := byName(machines), byInstanceID(machines)
	var reports []inventory.Machine
	var reporters []*host
	for _, h := range hosts {
		m := &h.probed
		known := cmp.Or(ids[m.InstanceID], named[inventory.NameKey(m.Name)])
		if known != nil && known.InstanceID != m.InstanceID && differentHardware(known, m) {
			// Clones of one image share a host name.
			m.Name += "-" + strings.ReplaceAll(inventory.ManualHost(m.InstanceID), ":", "-")
			known = named[inventory.NameKey(m.Name)]
		}
		if known != nil {
			m.Name = known.Name
		}
		m.Zone = cmp.Or(h.labels.Zone, m.Zone)
		m.Domains = h.labels.Domains
		if len(h.labels.Tags) > 0 {
			m.Tags = h.labels.Tags
		}
		key := inventory.NameKey(m.Name)
		if h.claim("machine " + key) {
			named[key] = m
			reports = append(reports, *m)
			reporters = append(reporters, h)
		}
	}
	if err := e.addProbed(ctx, reporters, reports); err != nil {
		failAll(reporters, err)
	}
}

// addProbed stores the hosts' reports, and completes their results.
func (e *Enlister) addProbed(ctx context.Context, hosts []*host, reports []inventory.Machine) error {
	changes, err := e.Inventory.AddMachines(ctx, reports)
	if err != nil {
		return err
	}
	list, err := e.Inventory.Machines(ctx, provider.MachineQuery{})
	if err != nil {
		return err
	}
	outcomes := map[string]Outcome{}
	for _, change := range changes {
		outcomes[change.Name] = Updated
		if change.Action == provider.AddMachine {
			outcomes[change.Name] = Enlisted
		}
	}
	named, ids := byName(list.Machines), byInstanceID(list.Machines)
	for _, h := range hosts {
		m := cmp.Or(ids[h.probed.InstanceID], named[inventory.NameKey(h.probed.Name)], &h.probed)
		h.Outcome = cmp.Or(outcomes[m.Name], Unchanged)
		h.setMachine(*m)
		if err := errors.Join(h.insistOnZone(ctx, m), h.insistOnDomains(ctx, m)); err != nil {
			h.fail(err)
		}
	}
	return nil
}

// insistOnZone sets the zone that the operator has asked for, if the probe's has yielded to a fleet file's.
func (h *host) insistOnZone(ctx context.Context, m *inventory.Machine) error {
	zone := h.labels.Zone
	if zone == "" || m.Zone == zone {
		return nil
	}
	if slices.Contains(m.Overridden, "zone") {
		h.notice("its zone stays %s, as set earlier: berth machines set %s --zone %s changes that", m.Zone, m.Name, zone)
		return nil
	}
	set := inventory.Overrides{Zone: &zone}
	if _, err := h.enlister.Inventory.EditMachines(ctx, provider.MachineEdit{Names: []string{m.Name}, Set: set}); err != nil {
		return err
	}
	h.notice("its zone is now set to %s, over the %s of its fleet file", zone, m.Zone)
	h.markUpdated()
	h.setMachine(set.Apply(*m))
	return nil
}

// differentHardware reports whether a known machine is evidently not the probed one of the same name.
func differentHardware(known, probed *inventory.Machine) bool {
	cards := inventory.CompareCards(known, probed)
	if cards == inventory.UnknownCards {
		// With no cards to compare, the only evidence is that it was probed at another address.
		return inventory.ManualHost(known.InstanceID) != "" && known.MemUsableKiB != 0
	}
	return cards == inventory.OtherCards
}
