package placement_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// eightSizeFleet has eight sizes of machine, over three zones.
func eightSizeFleet(n int) []machine {
	sizes := [8][2]int{{4, 16}, {8, 32}, {16, 64}, {16, 128}, {32, 128}, {32, 256}, {64, 512}, {128, 1024}}
	machines := make([]machine, n)
	for i := range machines {
		machines[i] = machine{
			Name: fmt.Sprint("node", i), Arch: inventory.AMD64, Zone: fmt.Sprint("az", i%3+1),
			Cores: sizes[i%8][0], Mem: inventory.Size(sizes[i%8][1]) * gib, RootDisk: 2048 * gib, Tags: []string{fmt.Sprint("t", i%5)},
		}
	}
	return machines
}

// variedFleet has no two machines with quite the same memory and disk.
func variedFleet(n int) []machine {
	r, machines := rand.New(rand.NewPCG(1, 1)), eightSizeFleet(n)
	for i := range machines {
		machines[i].Cores = 2 + r.IntN(127)
		machines[i].Mem, machines[i].RootDisk = 8*gib+inventory.Size(r.IntN(1000*1024)), 100*gib+inventory.Size(r.IntN(4000*1024))
	}
	return machines
}

// manyApps asks for applications that all differ, with up to a share of the largest sizes.
func manyApps(count, units int, spread provider.Spread, percent int) request {
	r := rand.New(rand.NewPCG(2, 2))
	var req request
	for i := range count {
		wants := fmt.Sprintf("cores=%d mem=%dG root-disk=%dG", 1+r.IntN(128*percent/100), 1+r.IntN(1000*percent/100), 1+r.IntN(2000*percent/100))
		if i%4 == 0 {
			wants += fmt.Sprint(" tags=t", i%5)
		}
		req.Applications = append(req.Applications, app(fmt.Sprint("app", i), units, wants, spread))
	}
	return req
}

// cloud describes a converged cloud: applications in containers on shared hosts, with no machine to spare.
type cloud struct {
	hosts, zones, apps, units int
	spread                    provider.Spread
	// sizes is how many sizes of host there are. With unplanted, units go on random hosts, so there may be no
	// solution.
	sizes     int
	unplanted bool
	// moved is how many of the first zone's machines are then put in the second.
	moved int
}

func (c cloud) build(seed uint64) ([]machine, request) {
	r := rand.New(rand.NewPCG(seed, 3))
	var machines []machine
	wants, inZone := make([]string, c.hosts), make([][]int, c.zones)
	for i, host := range r.Perm(c.hosts) {
		m := plain
		m.Name, m.Zone = fmt.Sprint("node", i), fmt.Sprint("az", i%c.zones+1)
		m.Cores, m.Mem = 8*(1+r.IntN(max(1, c.sizes))), 32*gib*inventory.Size(1+r.IntN(max(1, c.sizes)))
		machines, inZone[i%c.zones] = append(machines, m), append(inZone[i%c.zones], host)
		wants[host] = fmt.Sprintf("cores=%d mem=%s", m.Cores, m.Mem)
	}
	req := request{Hosts: hosts(wants...)}
	everywhere := make([]string, c.hosts)
	for host := range everywhere {
		everywhere[host] = strconv.Itoa(host)
	}
	req.Applications = apps{app("compute", c.hosts, "", provider.SpreadEven, everywhere...)}
	for i := range c.moved {
		machines[i*c.zones].Zone, req.Applications[0].Spread = "az2", provider.SpreadNone
	}
	for i := range c.apps {
		var to []string
		for zones := r.Perm(c.zones); len(to) < c.units; {
			host := pick(r, inZone[zones[len(to)%c.zones]]...)
			if c.unplanted {
				host = r.IntN(c.hosts)
			}
			if entry := "lxd:" + strconv.Itoa(host); !slices.Contains(to, entry) {
				to = append(to, entry)
			}
		}
		req.Applications = append(req.Applications, app(fmt.Sprint("app", i), c.units, "", c.spread, to...))
	}
	return machines, req
}

// inRacks puts the machines of each zone in racks of one size, in the order of their names, and on two power feeds.
func inRacks(machines []machine, size int) []machine {
	inZone := map[string]int{}
	shared := map[[2]int]inventory.Domains{}
	for i := range machines {
		n := inZone[machines[i].Zone]
		inZone[machines[i].Zone]++
		at := [2]int{n / size, n % 2}
		if shared[at] == nil {
			shared[at] = inventory.Domains{inventory.KindRack: fmt.Sprint("r", at[0]), power: fmt.Sprint("feed-", at[1])}
		}
		machines[i].Domains = shared[at]
	}
	return machines
}

// spreadOver gives every application of a request a spread over one more kind of domain.
func spreadOver(r request, kind inventory.DomainKind, spread provider.Spread) request {
	r.Applications = slices.Clone(r.Applications)
	for i := range r.Applications {
		r.Applications[i].Spreads = maps.Collect(maps.All(r.Applications[i].Spreads))
		r.Applications[i].Spreads[kind] = spread
	}
	return r
}

// convergedCloud has storage on every host, and services in containers on those, with policies of every kind.
func convergedCloud(hosts, racks, services int, seed uint64) ([]machine, request) {
	r := rand.New(rand.NewPCG(seed, 4))
	machines := inRacks(zoned(plain, hosts/3, hosts/3, hosts/3), hosts/racks)
	for i := range machines {
		machines[i].Mem = pick(r, 128*gib, 256*gib, 512*gib)
	}
	storage := app("osd", hosts, "mem=64G", provider.SpreadEven)
	storage.Spreads = map[inventory.DomainKind]provider.Spread{inventory.KindRack: provider.SpreadEven}
	req := request{Applications: apps{storage}}
	for i := range services {
		service := app(fmt.Sprint("service", i), pick(r, 3, 3, 3, 5, 9), fmt.Sprintf("mem=%dG", pick(r, 2, 8, 32, 96)), pick(r, provider.SpreadEven, ""))
		service.ContainersOn = "osd"
		service.Spreads = map[inventory.DomainKind]provider.Spread{
			inventory.KindRack: pick(r, provider.SpreadDistinct, provider.SpreadBest), power: pick(r, provider.SpreadEven, provider.SpreadBest, provider.SpreadNone),
		}
		if i > 0 && r.IntN(3) == 0 {
			service.ApartFrom = []provider.Separation{{Kind: pick(r, inventory.KindMachine, inventory.KindRack), Application: fmt.Sprint("service", r.IntN(i))}}
		}
		req.Applications = append(req.Applications, service)
	}
	return machines, req
}
