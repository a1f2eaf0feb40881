package placement

import (
	"slices"
	"strconv"

	"github.com/bits-and-blooms/bitset"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/charms"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
)

// modelView is a model as placement sees it: what each host carries, what that requires of its machine, and what
// is new since the model was stored.
type modelView struct {
	fleet  *Fleet
	model  *provider.Model
	hosts  []hostInfo // in the order of model.Hosts
	apps   []*appInfo // by name
	groups []*hostGroup
	scope  scope
	// unitHosts holds, for each of the model's units, an index into hosts, or -1.
	unitHosts []int
	// hostConstraints is filled in by askedOf.
	hostConstraints map[string]constraints.Value
	// rebalances is set if the hosts move so that policies hold. One that was unmet before them is then no less binding.
	rebalances bool
}

// hostInfo is a host with what placement derives about it.
type hostInfo struct {
	*provider.Host
	*hostGroup
	index    int // in hosts
	units    []hostedUnit
	profiles []string // its own and its containers'
	// machine is the fleet's index of its machine, or -1.
	machine int
	// pending is set if it had no machine when placement began.
	pending bool
	// newMachine is set if the stored model does not have it on this machine.
	newMachine bool
	// changed is set if its machine, or a unit, container or profile on it, is new.
	changed bool
	// floatsOn is set on a floating host, which takes no machine: its containers go on a host of that application.
	floatsOn *appInfo
	// carrier numbers the hosts that floating containers may go on. It is -1 for others.
	carrier int
	// left is the machine that the stored model has it on, if that is another. moved is set if the operator asks for that.
	left  *inventory.Machine
	moved bool
	// migrates is set if its machine is an instance that goes to another member as it is.
	migrates bool
}

// hostedUnit is a unit on a host.
type hostedUnit struct {
	app       *appInfo
	unit      *provider.Unit
	container *provider.Container // nil if it is directly on the host
	isNew     bool
}

// governsHost reports whether all of the application's constraints apply to the host.
func (u hostedUnit) governsHost() bool { return u.container == nil || u.unit.OwnsHost }

// hostGroup is the hosts that carry the same applications and have the same requirements.
type hostGroup struct {
	requirements
	members []*hostInfo
	pending []*hostInfo
}

// appInfo is an application with what placement derives about it.
type appInfo struct {
	*provider.Application
	index     int
	spaces    []string // that it is bound to
	disks     charms.Disks
	unitHosts []*hostInfo // one for each unit
	isNew     []bool
	newUnits  int
	// zones are the zones over which its policy spreads it, ascending.
	zones []int
	// kinds are those that it may have a policy on, in order: zone, machine, rack and any others.
	kinds []inventory.DomainKind
	// apart holds the entries of apart-from that bind it, whichever application has them.
	apart []policy
	// carrier is the application that its containers-on names.
	carrier       *appInfo
	floatingUnits int
	// These are filled in by comparedDomains, if it has an even spread beyond zones.
	suitable *bitset.BitSet
	compared map[*domainIndex][][]int
}

func newModelView(fleet *Fleet, before, model *provider.Model) *modelView {
	return viewDraft(fleet, before, &layout.Draft{Model: model}, false)
}

// viewDraft also knows of floating hosts. If moves is set, hosts that change machines do so at the operator's wish.
func viewDraft(fleet *Fleet, before *provider.Model, draft *layout.Draft, moves bool) *modelView {
	model := draft.Model
	mv := &modelView{fleet: fleet, model: model, hosts: make([]hostInfo, 0, len(model.Hosts)), unitHosts: make([]int, 0, len(model.Units))}
	machines := fleet.updateHosts(model)
	layout.Zip(before.Hosts, model.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if now == nil {
			return
		}
		h := hostInfo{Host: now, index: len(mv.hosts), profiles: now.Profiles, machine: int(machines[len(mv.hosts)]), carrier: -1, pending: now.Machine == ""}
		h.newMachine = was == nil || was.Machine != now.Machine
		if was != nil && was.Machine != "" && h.newMachine {
			h.left, h.moved, h.migrates = fleet.lastKnown(was), moves, h.pending && now.Guest != nil
		}
		h.changed = h.newMachine || len(was.Profiles) < len(now.Profiles)
		mv.hosts = append(mv.hosts, h)
	})
	hostIndex := layout.IndexHosts(model)
	containers := make(map[string]*provider.Container, len(model.Containers))
	layout.Zip(before.Containers, model.Containers, layout.CompareContainers, func(was, now *provider.Container) {
		if now != nil {
			h := &mv.hosts[hostIndex.Position(now.Host)]
			containers[now.ID] = now
			h.profiles = append(slices.Clip(h.profiles), now.Profiles...)
			h.changed = h.changed || was == nil || len(was.Profiles) < len(now.Profiles)
		}
	})
	apps := mv.addApplications()
	for id, carrier := range draft.Floating {
		mv.hosts[hostIndex.Position(id)].floatsOn = apps[carrier]
	}
	mv.addUnits(before, apps, hostIndex, containers)
	mv.linkPolicies(apps)
	mv.scope = mv.scopeOf()
	mv.groupHosts()
	for _, a := range mv.apps {
		a.zones = mv.zonesOf(a)
	}
	return mv
}

func (mv *modelView) addApplications() map[string]*appInfo {
	apps := make(map[string]*appInfo, len(mv.model.Applications))
	for i := range mv.model.Applications {
		a := &appInfo{Application: &mv.model.Applications[i], index: i, spaces: boundSpaces(&mv.model.Applications[i])}
		a.disks = charms.DisksOf(a.Application)
		apps[a.Name] = a
		mv.apps = append(mv.apps, a)
	}
	return apps
}

func (mv *modelView) addUnits(before *provider.Model, apps map[string]*appInfo, hostIndex *layout.HostIndex, containers map[string]*provider.Container) {
	// Most hosts carry one unit, so their lists start as slices of one allocation.
	backing := make([]hostedUnit, len(mv.hosts))
	for i := range mv.hosts {
		mv.hosts[i].units = backing[i : i : i+1]
	}
	layout.Zip(before.Units, mv.model.Units, layout.CompareUnits, func(was, now *provider.Unit) {
		if now == nil {
			return
		}
		at, placed := hostIndex.Find(now.Host)
		if !placed {
			mv.unitHosts = append(mv.unitHosts, -1)
			return
		}
		h := &mv.hosts[at]
		a := apps[now.Application()]
		u := hostedUnit{a, now, containers[now.Container], was == nil || h.newMachine}
		h.units = append(h.units, u)
		h.changed = h.changed || u.isNew
		mv.unitHosts = append(mv.unitHosts, at)
		a.unitHosts = append(a.unitHosts, h)
		a.isNew = append(a.isNew, u.isNew)
		if u.isNew {
			a.newUnits++
		}
		if h.floatsOn != nil {
			a.floatingUnits++
		}
	})
}

// groupHosts sorts the hosts into groups, so that the requirements of each group are computed once.
func (mv *modelView) groupHosts() {
	groups := map[string]*hostGroup{}
	var key []byte
	for i := range mv.hosts {
		h := &mv.hosts[i]
		key = append(key[:0], boolByte(h.changed), boolByte(h.newMachine), boolByte(mv.isGuest(h)))
		key = append(key, h.Base...)
		if h.floatsOn != nil {
			key = append(append(key, 3), h.floatsOn.Name...)
		}
		if h.moved {
			key = h.appendLeft(append(key, 4))
		}
		if !h.Constraints.IsZero() {
			key = append(append(key, 0), h.Constraints.String()...)
		}
		for _, profile := range h.profiles {
			key = append(append(key, 1), profile...)
		}
		for _, u := range h.units {
			key = strconv.AppendBool(strconv.AppendInt(append(key, 2), int64(u.app.index), 10), u.governsHost())
			key = append(key, boolByte(u.isNew))
			if u.container != nil {
				key = append(append(key, u.container.ID[len(h.ID):]...), u.container.Base...)
			}
		}
		h.hostGroup = groups[string(key)]
		if h.hostGroup == nil {
			h.hostGroup = &hostGroup{requirements: mv.requirementsOf(h)}
			groups[string(key)] = h.hostGroup
			mv.groups = append(mv.groups, h.hostGroup)
		}
		h.members = append(h.members, h)
		if h.pending {
			h.hostGroup.pending = append(h.hostGroup.pending, h)
		}
	}
}

// zonesOf lists an application's zones: those of the fleet, narrowed by the model's and its own.
func (mv *modelView) zonesOf(a *appInfo) []int {
	own, isOwn := a.Constraints.Get(constraints.Zones)
	names := own.Words
	inherited := mv.model.Settings.Constraints.Words(constraints.Zones)
	if !isOwn {
		names = inherited
	}
	defaultZoneNamed := len(mv.zonesInScope(nil)) == 1 ||
		containsFold(names, inventory.DefaultZone) || containsFold(mv.model.Settings.Zones, inventory.DefaultZone)
	hosts := a.unitHosts
	if a.carrier != nil && (inherited != nil || mv.fleet.defaultZone >= 0) {
		hosts = slices.Concat(hosts, a.carrier.unitHosts)
	}
	var last *hostGroup
	for _, h := range hosts {
		if h.hostGroup == last {
			continue
		}
		last = h.hostGroup
		defaultZoneNamed = defaultZoneNamed || containsFold(h.zones, inventory.DefaultZone)
		// A host's own zones override the model's constraints, so they count for the applications on it too.
		for _, zone := range h.zones {
			if !isOwn && inherited != nil && !slices.Contains(names, zone) {
				names = append(slices.Clip(names), zone)
			}
		}
	}
	return slices.DeleteFunc(mv.zonesInScope(names), func(zone int) bool {
		return zone == mv.fleet.defaultZone && !defaultZoneNamed ||
			len(mv.model.Settings.Zones) > 0 && !containsFold(mv.model.Settings.Zones, mv.fleet.zones[zone])
	})
}

func (a *appInfo) spreadsOver(zone int) bool {
	_, found := slices.BinarySearch(a.zones, zone)
	return found
}

// zone is the fleet's index of a host's zone, or -1 if it has none yet or the fleet has no such zone.
func (mv *modelView) zone(h *hostInfo) int {
	if h.machine >= 0 {
		return int(mv.fleet.zone[h.machine])
	}
	if zone, known := mv.fleet.zoneIndex[inventory.ZoneKey(h.Zone)]; known && h.Machine != "" {
		return zone
	}
	return -1
}

// machineOf returns a host's machine. If the fleet lacks it, the result holds only what the model recorded.
func (mv *modelView) machineOf(h *hostInfo) *inventory.Machine {
	if h.machine < 0 {
		return mv.fleet.asRecorded(h.Host)
	}
	return mv.fleet.machines[h.machine]
}

// lastKnown is machineOf for a host as it is stored.
func (f *Fleet) lastKnown(h *provider.Host) *inventory.Machine {
	if at, known := f.find(h.Machine); known {
		return f.machines[at]
	}
	return f.asRecorded(h)
}

func (f *Fleet) asRecorded(h *provider.Host) *inventory.Machine {
	if h.Guest != nil {
		return new(f.GuestMachine(h))
	}
	return &inventory.Machine{Name: h.Machine, Zone: h.Zone, Domains: h.Domains, Source: h.Source}
}

// updateUnits copies each host's machine and zone to its units.
func (mv *modelView) updateUnits() {
	for i, at := range mv.unitHosts {
		if at >= 0 {
			update(&mv.model.Units[i].Machine, mv.hosts[at].Machine)
			update(&mv.model.Units[i].Zone, mv.hosts[at].Zone)
		}
	}
}

// isGuest reports whether a host's machine is, or will be, an instance that berth makes.
func (mv *modelView) isGuest(h *hostInfo) bool {
	return h.Guest != nil || h.pending && h.floatsOn == nil && mv.scope.createsGuests
}
