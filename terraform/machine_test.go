package terraform

import (
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/terraform/internal/value"
)

func machineWorkspace(s *site) *workspace {
	return &workspace{site: s, name: "a", kind: "berth_machine"}
}

func (s *site) machine(name string) inventory.Machine {
	list, err := s.Machines(s.Context(), provider.MachineQuery{Names: []string{name}})
	s.ok(err)
	return list.Machines[0]
}

func TestMachine(t *testing.T) {
	t.Parallel()
	s := newSite(t, 0)
	w := machineWorkspace(s)
	// Little of this is spelt as berth would.
	config := value.Map{
		"name": "big", "arch": "x86_64", "cores": int64(8), "mem": "65536M", "disks": value.List{"2048G", "1T"}, "zone": "az1",
		"tags": value.List{"nvme", "GPU"}, "spaces": value.List{}, "domains": value.Map{"Rack": "r1"}, "base": "noble", "ssh_user": "ops",
	}
	w.apply(config)
	m := s.machine("big")
	same(t, "stored", []any{m.Arch, m.Mem, m.Domains, m.Spaces, m.Features}, []any{inventory.Arch("amd64"), inventory.Size(64 << 10), inventory.Domains{"rack": "r1"}, []string{}, []string(nil)})

	_, err := s.EditMachines(t.Context(), provider.MachineEdit{Names: []string{"big"}, Set: inventory.Overrides{
		Zone: new("az2"), Cordoned: new(true), Add: &inventory.Labels{Tags: []string{"spare"}}, Domains: &inventory.Domains{"rack": "r2"},
	}})
	s.ok(err)
	w.apply(with(config, "cores", int64(16)))
	m = s.machine("big")
	same(t, "after an update", []any{m.Cores, m.Zone, m.Cordoned}, []any{16, "az2", true})

	_, err = s.AddMachines(t.Context(), []inventory.Machine{{Name: "big", Cores: 2}})
	s.ok(err)
	w.apply(config)
	same(t, "CPUs after a fleet file has changed them", s.machine("big").Cores, 8)

	_, err = s.AddHosts(t.Context(), provider.HostRequest{Model: "m", Settings: provider.SettingsChange{}, Machines: []string{"big"}})
	if err == nil {
		t.Fatal("a cordoned machine was taken")
	}
	_, err = s.EditMachines(t.Context(), provider.MachineEdit{Names: []string{"big"}, Reset: []string{"cordoned"}})
	s.ok(err)
	_, err = s.AddHosts(t.Context(), provider.HostRequest{Model: "m", Machines: []string{"big"}})
	s.ok(err)
	w.refused(nil, "Cannot remove machine big", "berth replace")
	_, err = s.Release(t.Context(), provider.ReleaseRequest{Model: "m", All: true})
	s.ok(err)
	w.apply(nil)
	list, err := s.Machines(t.Context(), provider.MachineQuery{})
	s.ok(err)
	same(t, "machines", len(list.Machines), 0)
}

func TestAMachineThatIsThereAlready(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	w := machineWorkspace(s)
	w.refused(value.Map{"name": "NODE01", "cores": int64(2)}, "in the inventory already", "berth_machine.NAME node01")
	w.refused(value.Map{"name": "node01.example", "address": "10.0.0.2"}, "in the inventory already", "berth_machine.NAME node01")
	same(t, "its CPUs", s.machine("node01").Cores, 16)

	w.importFrom("node01")
	config := withoutZeros(w.stored.values)
	same(t, "imported", []any{config["mem"], config["zone"], config["spaces"]}, []any{"64G", "az2", value.List{"oam", "public"}})
	w.stored = object{}
	w.apply(config)
	w.says("this resource takes it over")
}

func TestMistakesInAMachine(t *testing.T) {
	t.Parallel()
	w := machineWorkspace(newSite(t, 0))
	w.refused(value.Map{"name": "a", "mem": "lots", "arch": "z80"}, "ERROR at mem: Invalid machine", "ERROR at arch: Invalid machine")
	w.refused(value.Map{"name": "a", "address": "-oProxyCommand=x"}, "Invalid machine")
}
