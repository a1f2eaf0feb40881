package providertest

import (
	"fmt"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// rack is n like machines in a zone, called ZONE-01 and so on.
func rack(zone string, n int) []inventory.Machine {
	machines := make([]inventory.Machine, n)
	for i := range machines {
		machines[i] = inventory.Machine{
			Name: fmt.Sprintf("%s-%02d", zone, i+1), Zone: zone, Arch: inventory.AMD64, Cores: 8, Mem: 64 * inventory.GiB,
		}
	}
	return machines
}

// cloud is n machines in each of az1, az2 and az3.
func cloud(n int) []inventory.Machine {
	return slices.Concat(rack("az1", n), rack("az2", n), rack("az3", n))
}

func app(name string, units int, to ...string) provider.ApplicationRequest {
	a := provider.ApplicationRequest{Name: name, Units: units}
	for _, text := range to {
		target, err := provider.ParseTarget(text)
		if err != nil {
			panic(err)
		}
		a.To = append(a.To, target)
	}
	return a
}

func asking(text string, a provider.ApplicationRequest) provider.ApplicationRequest {
	a.Constraints = constraints.MustParse(text)
	return a
}

func spread(policy provider.Spread, a provider.ApplicationRequest) provider.ApplicationRequest {
	a.Spread = policy
	return a
}

func request(apps ...provider.ApplicationRequest) provider.Request {
	return provider.Request{Applications: apps}
}

func withHosts(r provider.Request, keys ...string) provider.Request {
	r.Hosts = collect(keys, func(key string) provider.HostSpec { return provider.HostSpec{Key: key} })
	return r
}

func withZones(r provider.Request, zones ...string) provider.Request {
	r.Settings.Zones = &zones
	return r
}

func collect[T, U any](list []T, f func(T) U) []U {
	var out []U
	for _, item := range list {
		out = append(out, f(item))
	}
	return out
}

func names(machines []inventory.Machine) []string {
	return collect(machines, func(m inventory.Machine) string { return m.Name })
}

// unit is the zero Unit if the plan has none of that name.
func unit(plan *provider.Plan, name string) provider.Unit {
	for _, u := range plan.Units {
		if u.Name == name {
			return u
		}
	}
	return provider.Unit{}
}

type counts = map[string]int

func byZone(plan *provider.Plan, application string) counts {
	zones := counts{}
	for _, u := range plan.Units {
		if u.Application() == application {
			zones[u.Zone]++
		}
	}
	return zones
}
