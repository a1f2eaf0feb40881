package placement

import (
	"slices"
	"strconv"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
)

// survey is a model seen from placement: what each host carries, what that
// asks of its machine, and what is new since the model was last stored.
type survey struct {
	fleet  *Fleet
	model  *provider.Model
	sites  []site // by host
	apps   []*app // by name
	shapes []*shape
	scope  scope
	// unitSites holds the site of each of the model's units, or -1.
	unitSites []int
}

// site is a host.
type site struct {
	*provider.Host
	*shape
	tenants  []tenant
	profiles []string // its own and its containers'
	// machine is the fleet's index of its machine, or -1.
	machine int
	// open is set if it has no machine yet, taken if the model did not hold
	// that machine for it before, and checked if anything about it is new.
	open, taken, checked bool
}

// tenant is a unit on a host.
type tenant struct {
	app   *app
	unit  *provider.Unit
	guest *provider.Container // nil if it is directly on the host
	isNew bool
}

// governsHost reports whether all of the application's constraints apply to the host.
func (t tenant) governsHost() bool { return t.guest == nil || t.unit.OwnsHost }

// shape is the hosts that carry and ask the same.
type shape struct {
	need
	sites []*site
	open  []*site
}

// app is an application.
type app struct {
	*provider.Application
	index  int
	spaces []string // that it is bound to
	sites  []*site  // one for each unit
	isNew  []bool
	gains  int
	// zones are the ones that its policy counts in.
	zones []int
}

func newSurvey(fleet *Fleet, before, model *provider.Model) *survey {
	s := &survey{fleet: fleet, model: model, sites: make([]site, 0, len(model.Hosts)), unitSites: make([]int, 0, len(model.Units))}
	siteOf := make(map[string]int, len(model.Hosts))
	layout.Zip(before.Hosts, model.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if now == nil {
			return
		}
		h := site{Host: now, profiles: now.Profiles, machine: -1, open: now.Machine == ""}
		if i, known := fleet.find(now.Machine); known {
			h.machine = i
			describeHost(now, fleet.machines[i], fleet.zones[fleet.Zone[i]])
		}
		h.taken = was == nil || was.Machine != now.Machine
		h.checked = h.taken || len(was.Profiles) < len(now.Profiles)
		siteOf[now.ID], s.sites = len(s.sites), append(s.sites, h)
	})
	guests := make(map[string]*provider.Container, len(model.Containers))
	layout.Zip(before.Containers, model.Containers, layout.CompareContainers, func(was, now *provider.Container) {
		if now != nil {
			h := &s.sites[siteOf[now.Host]]
			guests[now.ID], h.profiles = now, append(slices.Clip(h.profiles), now.Profiles...)
			h.checked = h.checked || was == nil || len(was.Profiles) < len(now.Profiles)
		}
	})
	s.addTenants(before, siteOf, guests)
	s.scope = s.scopeOf()
	s.findShapes()
	for _, a := range s.apps {
		a.zones = s.zonesOf(a)
	}
	return s
}

// describeHost copies onto a host what a deploy tool needs to know of its machine.
func describeHost(h *provider.Host, m *inventory.Machine, zone string) {
	h.Machine, h.Zone, h.Source, h.InstanceID, h.SSHUser = m.Name, "", m.SourceName(), m.InstanceID, m.SSHUser
	if m.Zone != "" {
		h.Zone = zone
	}
	if m.Address != "" {
		h.Address = m.Address
	}
}

func (s *survey) addTenants(before *provider.Model, siteOf map[string]int, guests map[string]*provider.Container) {
	apps := make(map[string]*app, len(s.model.Applications))
	for i := range s.model.Applications {
		a := &app{Application: &s.model.Applications[i], index: i, spaces: boundSpaces(&s.model.Applications[i])}
		apps[a.Name], s.apps = a, append(s.apps, a)
	}
	// Most hosts carry one unit, so their lists start out as pieces of one allocation.
	room := make([]tenant, len(s.sites))
	for i := range s.sites {
		s.sites[i].tenants = room[i : i : i+1]
	}
	layout.Zip(before.Units, s.model.Units, layout.CompareUnits, func(was, now *provider.Unit) {
		if now == nil {
			return
		}
		at, placed := siteOf[now.Host]
		if !placed {
			s.unitSites = append(s.unitSites, -1)
			return
		}
		h, a := &s.sites[at], apps[now.Application()]
		t := tenant{a, now, guests[now.Container], was == nil || h.taken}
		h.tenants, h.checked, s.unitSites = append(h.tenants, t), h.checked || t.isNew, append(s.unitSites, at)
		a.sites, a.isNew = append(a.sites, h), append(a.isNew, t.isNew)
		if t.isNew {
			a.gains++
		}
	})
}

// findShapes works out each need once, however many hosts have it.
func (s *survey) findShapes() {
	shapes := map[string]*shape{}
	var key []byte
	for i := range s.sites {
		h := &s.sites[i]
		key = append(key[:0], h.Base...)
		if !h.Constraints.IsZero() {
			key = append(append(key, 0), h.Constraints.String()...)
		}
		for _, profile := range h.profiles {
			key = append(append(key, 1), profile...)
		}
		for _, t := range h.tenants {
			key = strconv.AppendBool(strconv.AppendInt(append(key, 2), int64(t.app.index), 10), t.governsHost())
			if t.guest != nil {
				key = append(key, t.guest.ID[len(h.ID):]...)
			}
		}
		if h.shape = shapes[string(key)]; h.shape == nil {
			h.shape = &shape{need: s.needOf(h)}
			shapes[string(key)], s.shapes = h.shape, append(s.shapes, h.shape)
		}
		if h.sites = append(h.sites, h); h.open {
			h.shape.open = append(h.shape.open, h)
		}
	}
}

// zonesOf lists an application's zones: those of the fleet, narrowed by the model's and its own.
func (s *survey) zonesOf(a *app) []int {
	own, isOwn := a.Constraints.Get(constraints.Zones)
	names := own.Words
	inherited := s.model.Settings.Constraints.Words(constraints.Zones)
	if !isOwn {
		names = inherited
	}
	strayNamed := len(s.zonesInScope(nil)) == 1 || containsFold(names, inventory.DefaultZone) || containsFold(s.model.Settings.Zones, inventory.DefaultZone)
	var last *shape
	for _, h := range a.sites {
		if h.shape == last {
			continue
		}
		last, strayNamed = h.shape, strayNamed || containsFold(h.zones, inventory.DefaultZone)
		// A host's own zones beat the model's constraints, and its units are where it is.
		for _, zone := range h.zones {
			if !isOwn && inherited != nil && !slices.Contains(names, zone) {
				names = append(slices.Clip(names), zone)
			}
		}
	}
	return slices.DeleteFunc(s.zonesInScope(names), func(zone int) bool {
		return zone == s.fleet.Stray && !strayNamed ||
			len(s.model.Settings.Zones) > 0 && !containsFold(s.model.Settings.Zones, s.fleet.zones[zone])
	})
}

func (a *app) counts(zone int) bool {
	_, found := slices.BinarySearch(a.zones, zone)
	return found
}

// zone is the fleet's index of a host's zone, or -1 if it has none yet or the fleet has no such zone.
func (s *survey) zone(h *site) int {
	if h.machine >= 0 {
		return int(s.fleet.Zone[h.machine])
	}
	if zone, known := s.fleet.zoneIndex[inventory.ZoneKey(h.Zone)]; known && h.Machine != "" {
		return zone
	}
	return -1
}

// machineOf is a host's machine. Of one that the fleet lacks, only what the model recorded is known.
func (s *survey) machineOf(h *site) *inventory.Machine {
	if h.machine < 0 && h.Guest != nil {
		return new(s.fleet.GuestMachine(h.Host))
	}
	if h.machine < 0 {
		return &inventory.Machine{Name: h.Machine, Zone: h.Zone, Source: h.Source}
	}
	return s.fleet.machines[h.machine]
}

// describeUnits repeats each host's machine and zone on its units.
func (s *survey) describeUnits() {
	for i, at := range s.unitSites {
		if at >= 0 {
			s.model.Units[i].Machine, s.model.Units[i].Zone = s.sites[at].Machine, s.sites[at].Zone
		}
	}
}
