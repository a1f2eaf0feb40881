package placement_test

import (
	"encoding/json/jsontext"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement"
)

func osdKept(devices string) provider.Kept {
	return provider.Kept{"charm": jsontext.Value(`"ch:ceph-osd"`), "options": jsontext.Value(fmt.Sprintf(`{"osd-devices": %q}`, devices))}
}

func osds(units int, devices string, to ...string) request {
	r := app("store", units, "", "", to...)
	r.Kept = osdKept(devices)
	return request{Applications: apps{r}}
}

// sized is a machine of that many cores and GiB.
func sized(name string, size int, edit func(*machine)) machine {
	m := machine{Name: name, Arch: inventory.AMD64, Cores: size, Mem: inventory.Size(size) * gib, RootDisk: inventory.Size(size) * gib}
	if edit != nil {
		edit(&m)
	}
	return m
}

func withDisks(count int) func(*machine) {
	return func(m *machine) { m.Disks = slices.Repeat([]inventory.Size{1024 * gib}, count) }
}

func describe(r *provider.Refusal) string {
	text := fmt.Sprint(*r)
	for _, s := range r.Shortages {
		text += fmt.Sprint(s.Remedies[0].Nearest)
	}
	return text
}

func TestWhatUnitsNeedOfAMachine(t *testing.T) {
	diskless, unknown, one, three := sized("none", 2, withDisks(0)), sized("unknown", 4, nil), sized("one", 8, withDisks(1)), sized("three", 16, withDisks(3))
	noKVM := sized("no-kvm", 2, func(m *machine) { m.Features = []string{} })
	kvm := sized("kvm", 8, func(m *machine) { m.Features = []string{"kvm"} })
	member := func(name string, size int, features ...string) machine {
		return sized(name, size, func(m *machine) {
			m.Source, m.Features, m.Capacity = "lab", append([]string{}, features...), &inventory.Capacity{Cores: 8, Mem: 8 * gib, Disk: 80 * gib}
		})
	}
	lab := sized("lab", 2, func(m *machine) { m.Pool, m.Disks = "lab", one.Disks })
	riscv := sized("riscv", 2, func(m *machine) { m.Arch = inventory.RISCV64 })
	riscv2 := sized("riscv2", 2, func(m *machine) { m.Arch = inventory.RISCV64 })
	contained := func(units int, wants, to string) request {
		return request{Hosts: hosts(""), Applications: apps{app("a", units, wants, "", slices.Repeat([]string{to}, units)...)}}
	}
	bionic := func(wants string) request {
		return request{Base: "ubuntu@18.04", Applications: apps{app("a", 1, wants, "")}}
	}
	mixed := osds(2, "/srv/osd", "0", "1")
	mixed.Hosts = hosts("arch=amd64", "arch=riscv64")
	journalled := osds(1, "/dev/sdb")
	journalled.Applications[0].Storage = map[string]provider.Storage{"osd-journals": {Count: 1}}
	for _, c := range []struct {
		name     string
		machines []machine
		request  request
		want     string // the machines, or "refused"
		says     string // part of the notices or the refusal
	}{
		{"a disk", []machine{diskless, unknown, one}, osds(1, "/dev/sdb"), "one", ""},
		{"every disk", []machine{one, three}, osds(1, "/dev/sdb /dev/sdc"), "three", ""},
		{"one of the candidates", []machine{diskless, one}, osds(1, "/dev/sdb /dev/sdc"), "one", ""},
		{"unknown disks last", []machine{diskless, unknown, sized("unknown2", 5, nil), one}, osds(2, "/dev/sdb"), "one unknown",
			"on unknown (host 1), it is unknown whether there is a spare disk for store's osd-devices"},
		{"no disk", []machine{diskless}, osds(1, "/dev/sdb"), "refused", "spare-disks=1"},
		{"a disk beside storage", []machine{one}, journalled, "refused", "has 1, against spare-disks=2"},
		{"a partition", []machine{diskless}, osds(1, "/dev/sda3"), "none", "there is no spare disk"},
		{"a directory", []machine{diskless, one}, osds(1, "/srv/osd"), "none", ""},
		{"disks in a container", []machine{diskless}, osds(1, "/dev/sdb", "lxd:new"), "none", ""},
		{"KVM", []machine{noKVM, unknown, kvm}, contained(1, "", "kvm:0"), "kvm", ""},
		{"KVM for virt-type", []machine{noKVM, unknown}, contained(1, "virt-type=virtual-machine", "lxd:0"), "unknown", "unknown whether there is KVM"},
		{"no KVM", []machine{noKVM}, contained(1, "", "kvm:0"), "refused", "features=kvm"},
		{"no KVM on a member", []machine{member("m1", 8)}, contained(1, "", "kvm:0"), "refused", "features=kvm"},
		{"memory in all", []machine{unknown, one, three}, contained(3, "mem=4G", "lxd:0"), "three", ""},
		{"too little memory in all", []machine{unknown}, contained(3, "mem=4G", "lxd:0"), "unknown", "mem=12G in all, of a machine that has 4G"},
		{"disk in all", []machine{unknown, one}, contained(2, "root-disk=4G", "lxd:0"), "one", ""},
		{"one container's cores", []machine{unknown}, contained(1, "cores=5", "lxd:0"), "refused", "cores=5"},
		{"one container's memory", []machine{unknown}, contained(1, "mem=5G", "lxd:0"), "refused", "mem=5G"},
		{"one container's disk", []machine{unknown}, contained(1, "root-disk=5G", "lxd:0"), "refused", "root-disk=5G"},
		{"the default pool before known disks", []machine{lab, unknown}, osds(1, "/dev/sdb"), "unknown", "unknown whether"},
		{"another pool", []machine{lab, diskless}, osds(1, "/dev/sdb"), "lab@lab", ""},
		{"no such pool", []machine{lab}, request{Hosts: hosts("pool=lba")}, "refused", "{pool=lba machine 0} {pool=lab the fleet}"},
		{"a base with no port", []machine{riscv, riscv2, one}, bionic(""), "one", ""},
		{"a base against an arch", []machine{riscv, one}, bionic("arch=riscv64"), "refused", "base ubuntu@18.04"},
		{"two architectures", []machine{riscv, one}, mixed, "one riscv", "store is on amd64 and riscv64 machines"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.want == "refused" {
				if said := describe(mustRefuse(t, c.machines, c.request)); !strings.Contains(said, c.says) {
					t.Errorf("the refusal is %s, want %q in it", said, c.says)
				}
				return
			}
			plan := mustPlace(t, c.machines, c.request)
			var got []string
			for _, h := range plan.Hosts {
				got = append(got, strings.TrimSuffix(h.Machine+"@"+h.Pool, "@"))
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %v, want %s", got, c.want)
			}
			notices := slices.DeleteFunc(plan.Notices, func(n string) bool { return strings.HasPrefix(n, "virt-type") })
			if said := strings.Join(notices, "\n"); !strings.Contains(said, c.says) || c.says == "" && said != "" {
				t.Errorf("the notices are %q, want %q", said, c.says)
			}
		})
	}
}

// A machine whose disks Ceph has taken reports none spare.
func TestARunningUnitNeedsNoFurtherDisk(t *testing.T) {
	model := &mustPlace(t, []machine{sized("m", 8, withDisks(1))}, osds(1, "/dev/sdb")).Model
	fleet := placement.NewFleet([]machine{sized("m", 8, withDisks(0))}).WithHolders(map[string]string{"m": model.Name})
	if problems := placement.Audit(fleet, model).Problems; problems != nil {
		t.Errorf("got the problems %v", problems)
	}
	plan, err := grow(fleet, model, request{Applications: apps{app("mon", 1, "", "", "lxd:store/0")}})
	if err != nil || plan.Notices != nil {
		t.Errorf("adding a container: got %v, %v", plan, err)
	}
}

func TestCheckRefusesAMachineThatLostItsDisks(t *testing.T) {
	plan := mustPlace(t, []machine{sized("m", 8, withDisks(1))}, osds(1, "/dev/sdb"))
	err := placement.Check(placement.NewFleet([]machine{sized("m", 8, withDisks(0))}), &provider.Model{Name: plan.Name}, &plan.Model, nil)
	if !strings.Contains(fmt.Sprint(err), "has no spare disk") {
		t.Errorf("got %v", err)
	}
}

// Policies that overlap this much cannot be solved again within the limit, for each preference in turn.
func TestPreferencesHoldUnderOverlappingPolicies(t *testing.T) {
	const count = 60
	random := rand.New(rand.NewPCG(1, 0))
	r := request{Hosts: hosts(make([]string, count)...), SearchLimit: 2_000_000}
	limits := make([]inventory.Size, count)
	for i := range count {
		var to []string
		for _, host := range random.Perm(count)[:3] {
			to = append(to, fmt.Sprint("lxd:", host))
			limits[host] += 4 * gib
		}
		r.Applications = append(r.Applications, app(fmt.Sprint("a", i), 3, "mem=4G", "", to...))
	}
	machines := slices.Concat(zoned(sized("s", 4, nil), count, count, count), zoned(sized("l", 64, nil), count, count, count))
	for _, h := range mustPlace(t, machines, r).Hosts {
		host, _ := strconv.Atoi(h.ID)
		if large := strings.HasPrefix(h.Machine, "l"); large != (limits[host] > 4*gib) {
			t.Errorf("host %s, with containers of %s, is on %s", h.ID, limits[host], h.Machine)
		}
	}
}
