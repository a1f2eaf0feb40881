package plugin

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

func fleet(n int) []inventory.Machine {
	machines := make([]inventory.Machine, n)
	for i := range machines {
		name := fmt.Sprintf("node%06d", i)
		machines[i] = inventory.Machine{
			Name: name, Arch: inventory.AMD64, Cores: 64, Mem: 256 * inventory.GiB, RootDisk: 500 * inventory.GiB,
			Disks: []inventory.Size{4 * inventory.TiB, 4 * inventory.TiB}, Zone: "az" + strconv.Itoa(i%3),
			Tags: []string{"nvme"}, Spaces: []string{"oam", "storage"}, Features: []string{inventory.FeatureKVM},
			Base: "ubuntu@24.04", Address: name + ".example",
		}
	}
	return machines
}

// planOf has n units, each on a new host.
func planOf(n int) *provider.Plan {
	plan, asked := &provider.Plan{}, constraints.MustParse("cores=8 mem=64G tags=nvme")
	for i, m := range fleet(n) {
		id := strconv.Itoa(i)
		plan.Hosts = append(plan.Hosts, provider.Host{
			ID: id, Machine: m.Name, Zone: m.Zone, Constraints: asked,
			State: provider.Planned, Base: m.Base, Address: m.Address, Source: m.SourceName(),
		})
		plan.Units = append(plan.Units, provider.Unit{Name: "ceph-osd/" + id, Host: id, Machine: m.Name, Zone: m.Zone})
		plan.Changes = append(plan.Changes,
			provider.Change{Action: provider.AddHost, Name: id, Machine: m.Name},
			provider.Change{Action: provider.AddUnit, Name: "ceph-osd/" + id, Machine: m.Name})
	}
	return plan
}

func TestLargeMessagesPassBothWays(t *testing.T) {
	size := provider.MaxUnits
	if testing.Short() {
		size /= 20 // the race detector finds no more in a larger message
	}
	p, machines, plan := load(t), fleet(size), planOf(size)
	if err := p.Configure(t.Context(), provider.Config{Fleet: machines}); err != nil {
		t.Fatal(err)
	}
	if list, err := p.Machines(t.Context(), provider.MachineQuery{}); err != nil || !reflect.DeepEqual(list.Machines, machines) {
		t.Errorf("the fleet did not come back the same (%v)", err)
	}
	if got, err := p.Commit(t.Context(), plan); err != nil || !reflect.DeepEqual(got, plan) {
		t.Errorf("the plan did not come back the same (%v)", err)
	}
}

func TestOversizedRequestIsRefused(t *testing.T) {
	p := load(t)
	names := slices.Repeat([]string{strings.Repeat("x", 1<<20)}, MaxMessageSize>>20)
	_, err := p.Machines(t.Context(), provider.MachineQuery{Names: names})
	wantError(t, err, nil, "the limit is 256 MiB")
	command(t, p, "pid")
}

// BenchmarkPlan is what the plugin adds to a call that returns a plan.
func BenchmarkPlan(b *testing.B) {
	for _, units := range []int{1, 1000, 100_000} {
		b.Run(fmt.Sprint(units, "-units"), func(b *testing.B) {
			p := load(b)
			_, err := p.Commit(b.Context(), planOf(units))
			for err == nil && b.Loop() {
				_, err = p.Plan(b.Context(), provider.Request{})
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}

// BenchmarkMachines is what the plugin adds to a list of 100,000 machines.
func BenchmarkMachines(b *testing.B) {
	p := load(b)
	err := p.Configure(b.Context(), provider.Config{Fleet: fleet(100_000)})
	for err == nil && b.Loop() {
		_, err = p.Machines(b.Context(), provider.MachineQuery{})
	}
	if err != nil {
		b.Fatal(err)
	}
}

func BenchmarkLoadAndClose(b *testing.B) {
	for b.Loop() {
		if err := load(b).Close(); err != nil {
			b.Fatal(err)
		}
	}
}
