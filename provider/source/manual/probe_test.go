//go:build linux

package manual

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/berth-project/berth/agent/agenttest"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

func TestProbingNeedsNoServerNorRootAndLeavesNothing(t *testing.T) {
	s := newSite(t)
	h := s.host("node1")
	const target = "guest@node1.example:2222"
	s.Zone, s.Tags = "az1", []string{"nvme"}
	contains(t, s.expect(Enlisted, s.Probe, target).Notices, "probed without root")
	m := s.machines()[0]
	equal(t, []any{m.Name, m.Mem, m.Address, m.SSHUser, m.InstanceID}, []any{"node1", 64 * inventory.GiB, "node1.example", "guest", "manual:node1.example:2222"})
	equal(t, h.installed(), nil)

	s.Zone, s.Tags = "", nil
	s.expect(Unchanged, s.Probe, target)
	h.write("hardware/"+agenttest.MemFile, string(agenttest.MemInfo(128)))
	s.expect(Updated, s.Probe, target)
	m = s.machines()[0]
	equal(t, []any{m.Mem, m.Zone, m.Tags}, []any{128 * inventory.GiB, "az1", []string{"nvme"}})

	s.expect(Removed, s.Undo, target)
	equal(t, s.machineNames(), nil)
}

func TestAProbeKeepsWhatItCannotTell(t *testing.T) {
	s := newSite(t)
	s.host("node1")
	s.addMachine(inventory.Machine{Name: "NODE1", Cores: 1, Pool: "gold", Spaces: []string{"oam"}, Cordoned: true})
	s.expect(Updated, s.Probe, "node1.example")
	m := s.machines()[0]
	equal(t, []any{m.Name, m.Cores, m.Pool, m.Spaces, m.Cordoned}, []any{"NODE1", 4, "gold", []string{"oam"}, true})
}

func TestAProbeLeavesAFleetFilesEntryItsOwn(t *testing.T) {
	s := newSite(t)
	s.host("node1")
	entry := inventory.Machine{Name: "node1", Zone: "az1", Tags: []string{"old"}, InUse: "the build farm"}
	s.addMachine(entry)
	s.Zone, s.Tags = "az2", []string{"nvme"}
	contains(t, s.expect(Updated, s.Probe, "node1.example").Notices, "over the az1 of its fleet file")
	entry.Tags, entry.InUse = []string{"new"}, ""
	s.addMachine(entry)
	m := s.machines()[0]
	equal(t, []any{m.Cores, m.Zone, m.Tags, m.InUse, m.Address}, []any{4, "az2", []string{"nvme", "new"}, "", "node1.example"})

	contains(t, s.expect(Unchanged, s.Undo, "node1.example").Notices, "a fleet file also tells of it")
	equal(t, s.machineNames(), []string{"node1"})
}

func TestProbesTellClonesFromAliases(t *testing.T) {
	s := newSite(t)
	first := s.hostAt("a.example", "ubuntu")
	s.hostAt("b.example", "ubuntu")
	must(t, os.Symlink(first.dir, s.hostDir("alias.example")))
	results := s.Probe(t.Context(), targets(t, "a.example", "b.example", "alias.example"))
	equal(t, s.machineNames(), []string{"ubuntu", "ubuntu-b.example"})
	equal(t, results[2].Notices, []string{"it is the same host as a.example"})
}

func TestAForwardedPortIsNoAddress(t *testing.T) {
	s := newSite(t)
	s.hostAt("localhost", "node1")
	equal(t, s.expect(Enlisted, s.Probe, "localhost:2222").Address, "")
}

func TestAProbesOutputIsChecked(t *testing.T) {
	s := newSite(t)
	s.host("node1")
	for script, want := range map[string]string{
		`echo broken >&2; exit 1`:                           "cannot probe: broken",
		`echo Welcome`:                                      "did not print a fleet file of one machine",
		`echo '{"machines": [{}, {}]}'`:                     "did not print a fleet file of one machine",
		`echo '{"machines": [{"name": "a", "cores": -1}]}'`: "cores is -1",
	} {
		s.builds.binary = s.build(script)
		contains(t, s.expect(Failed, s.Probe, "node1.example").Error, want)
	}
	equal(t, s.machineNames(), nil)

	s.builds.binary = s.build(`echo '{"machines": [{"pool": "gold", "cordoned": true}]}'`)
	s.expect(Enlisted, s.Probe, "node1.example")
	m := s.machines()[0]
	equal(t, []any{m.Name, m.Pool, m.Cordoned}, []any{"node1.example", "", false})
}

// fullInventory takes no more machines.
type fullInventory struct{ provider.Inventory }

func (fullInventory) AddMachines(context.Context, []inventory.Machine) ([]provider.Change, error) {
	return nil, errors.New("the disk is full")
}

func TestAFailureToRecordFailsEveryHost(t *testing.T) {
	s := newSite(t)
	s.host("node1")
	s.host("node2")
	s.Inventory = fullInventory{s.engine}
	results := s.Probe(t.Context(), targets(t, "node1.example", "node2.example"))
	equal(t, outcomes(results), []Outcome{Failed, Failed})
	contains(t, results[1].Error, "the disk is full")
}
