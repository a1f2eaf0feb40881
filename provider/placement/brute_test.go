package placement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// world is a small random problem, described independently of the code under test.
type world struct {
	machines []machine
	hosts    []wants
	apps     []worldApp
	zones    []string // the model's
	// insists holds the wishes that brute force is to take as requirements.
	insists []wish
}

type wants struct {
	mem   int // GiB
	tag   string
	zones []string
}

type worldApp struct {
	wants
	spread   provider.Spread
	multiple int
	osd      bool // it needs a spare disk
	units    []worldUnit
}

type worldUnit struct {
	host      int
	container string // "", "lxd:" or "kvm:"
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomWorld(r *rand.Rand) world {
	var w world
	names := []string{"az1", "az2", "az3", "az4"}[:pick(r, 1, 2, 2, 3, 3, 3, 4)]
	someZones := func(odds int) []string {
		if r.IntN(odds) > 0 {
			return nil
		}
		return slices.Compact([]string{pick(r, names...), pick(r, names...)})
	}
	for range 1 + r.IntN(6) {
		w.hosts = append(w.hosts, wants{pick(r, 0, 0, 0, 4, 8, 16), pick(r, "", "", "", "", "", "ssd"), someZones(8)})
	}
	zones := slices.Concat(names, names, names, pick(r, nil, nil, []string{"default", ""}))
	for i := range min(8, len(w.hosts)+r.IntN(5)) {
		w.machines = append(w.machines, machine{
			Name: fmt.Sprint("m", i), Cores: 1 + r.IntN(4), Mem: inventory.Size(pick(r, 4, 8, 16, 16, 32)) * gib,
			Tags: pick(r, nil, []string{"ssd"}), Zone: pick(r, zones...),
		})
	}
	w.zones = someZones(15)
	for range 1 + r.IntN(4) {
		a := worldApp{
			wants:    wants{pick(r, 0, 0, 0, 0, 4, 8), pick(r, "", "", "", "", "", "", "", "ssd"), someZones(12)},
			spread:   pick(r, provider.SpreadBest, provider.SpreadBest, provider.SpreadEven, provider.SpreadDistinct, provider.SpreadNone),
			multiple: pick(r, 0, 0, 0, 0, 0, 0, 0, 2),
		}
		units, order := 1+r.IntN(len(w.hosts)), r.Perm(len(w.hosts))
		if a.spread == provider.SpreadDistinct {
			units = min(units, len(names))
		}
		if a.multiple > 0 {
			units += units % 2
		}
		for i := range units {
			host := order[i%len(order)]
			if r.IntN(10) == 0 {
				host = r.IntN(len(w.hosts))
			}
			a.units = append(a.units, worldUnit{host, pick(r, "", "", "lxd:", "lxd:", "kvm:")})
		}
		w.apps = append(w.apps, a)
	}
	for i := range w.machines {
		m := &w.machines[i]
		m.Pool = pick(r, "", "", "default", "lab")
		m.Features = pick(r, nil, nil, []string{"kvm"}, []string{"kvm"}, []string{"kvm"}, []string{})
		m.Disks = pick(r, nil, []inventory.Size{gib}, []inventory.Size{gib, gib}, []inventory.Size{})
	}
	for i := range w.apps {
		w.apps[i].osd = r.IntN(5) == 0
	}
	return w
}

func (w wants) String() string {
	return fmt.Sprintf("mem=%dG tags=%s zones=%s", w.mem, w.tag, strings.Join(w.zones, ","))
}

func (w world) String() string {
	text := fmt.Sprintln("hosts", w.hosts, "zones", w.zones)
	for _, a := range w.apps {
		text += fmt.Sprintln(a.wants, a.spread, a.multiple, a.osd, a.units)
	}
	for _, m := range w.machines {
		text += fmt.Sprintln(m.Name, m.Zone, m.Cores, m.Mem, m.Tags, m.Pool, m.Features == nil, m.Features, m.Disks == nil, m.Disks)
	}
	return text
}

func (w world) request() request {
	r := request{Settings: provider.SettingsChange{Zones: &w.zones}}
	var texts []string
	for _, h := range w.hosts {
		texts = append(texts, h.String())
	}
	r.Hosts = hosts(texts...)
	for i, a := range w.apps {
		var to []string
		for _, u := range a.units {
			to = append(to, u.container+strconv.Itoa(u.host))
		}
		r.Applications = append(r.Applications, app(fmt.Sprint("a", i), len(to), a.String(), a.spread, to...))
		r.Applications[i].Multiple = a.multiple
		if a.osd {
			r.Applications[i].Kept = osdKept("/dev/sdb")
		}
	}
	return r
}

func zoneOf(m machine) string {
	if m.Zone == "" {
		return "default"
	}
	return m.Zone
}

func allows(zones []string, zone string) bool { return zones == nil || slices.Contains(zones, zone) }

// wish is something that a host's machine should be known to have.
type wish struct {
	host int
	what string // "disks", "kvm" or "mem"
}

// grants says whether a machine is known to have what is wished, and whether it is known not to.
func (w world) grants(wished wish, m machine) (yes, no bool) {
	var disks, mem int
	var vm bool
	for _, a := range w.apps {
		if a.osd && slices.Contains(a.units, worldUnit{wished.host, ""}) {
			disks++
		}
		for _, u := range a.units {
			if u.host == wished.host && u.container != "" {
				mem += a.mem
				vm = vm || u.container == "kvm:"
			}
		}
	}
	switch wished.what {
	case "disks":
		yes = len(m.Disks) >= disks
		return yes, !yes && m.Disks != nil
	case "kvm":
		yes = !vm || slices.Contains(m.Features, "kvm")
		return yes, !yes && m.Features != nil
	}
	yes = m.Mem >= inventory.Size(mem)*gib
	return yes, !yes
}

func (w world) fits(host int, m machine) bool {
	for _, what := range []string{"disks", "kvm", "mem"} {
		yes, no := w.grants(wish{host, what}, m)
		if no && what != "mem" || !yes && slices.Contains(w.insists, wish{host, what}) {
			return false
		}
	}
	meets := func(want wants, withTag bool) bool {
		return m.Mem >= inventory.Size(want.mem)*gib && allows(want.zones, zoneOf(m)) &&
			(!withTag || want.tag == "" || slices.Contains(m.Tags, want.tag))
	}
	ok, vmMemory := meets(w.hosts[host], true) && allows(w.zones, zoneOf(m)), 0
	for _, a := range w.apps {
		for _, u := range a.units {
			if u.host == host {
				ok = ok && meets(a.wants, u.container == "")
				if u.container == "kvm:" {
					vmMemory += a.mem
				}
			}
		}
	}
	return ok && m.Mem >= inventory.Size(vmMemory)*gib
}

func (w world) zonesOf(a worldApp) []string {
	var zones []string
	for _, m := range w.machines {
		if !slices.Contains(zones, zoneOf(m)) {
			zones = append(zones, zoneOf(m))
		}
	}
	if len(zones) > 1 {
		zones = slices.DeleteFunc(zones, func(zone string) bool { return zone == "default" })
	}
	return slices.DeleteFunc(zones, func(zone string) bool { return !allows(a.zones, zone) || !allows(w.zones, zone) })
}

// score is what makes one valid placement better than another, in order.
type score struct{ inDefaultZone, squares, inOtherPool, size int }

func (s score) less(other score) bool {
	return slices.Compare([]int{s.inDefaultZone, s.squares, s.inOtherPool, s.size}, []int{other.inDefaultZone, other.squares, other.inOtherPool, other.size}) < 0
}

// evaluate checks the zone policies of a placement, which gives each host's machine, and scores it.
func (w world) evaluate(placed []machine, zonesOf [][]string) (s score, valid bool) {
	inDefaultZone := map[int]bool{}
	for i, a := range w.apps {
		counts := map[string]int{}
		for _, u := range a.units {
			zone := zoneOf(placed[u.host])
			counts[zone]++
			if slices.Contains(zonesOf[i], zone) || a.spread == provider.SpreadNone {
				continue
			}
			inDefaultZone[u.host] = true
			if a.spread != provider.SpreadBest {
				return s, false
			}
		}
		least, most := len(a.units), 0
		for _, zone := range zonesOf[i] {
			least, most = min(least, counts[zone]), max(most, counts[zone])
		}
		if a.spread == provider.SpreadEven && most-least > 1 || a.spread == provider.SpreadDistinct && most > 1 {
			return s, false
		}
		for _, n := range counts {
			if a.multiple > 0 && n%a.multiple != 0 {
				return s, false
			}
			if a.spread == provider.SpreadBest && len(zonesOf[i]) > 1 {
				s.squares += n * n
			}
		}
	}
	for _, m := range placed {
		s.size += m.Cores + int(m.Mem/gib)
		if m.Pool == "lab" {
			s.inOtherPool++
		}
	}
	s.inDefaultZone = len(inDefaultZone)
	return s, true
}

func (w world) allZones() [][]string {
	var zones [][]string
	for _, a := range w.apps {
		zones = append(zones, w.zonesOf(a))
	}
	return zones
}

// bruteForce tries every way to give the hosts different machines.
func (w world) bruteForce() (best score, solvable bool) {
	zones, used := w.allZones(), make([]bool, len(w.machines))
	fits := make([][]int, len(w.hosts))
	for host := range w.hosts {
		for i, m := range w.machines {
			if w.fits(host, m) {
				fits[host] = append(fits[host], i)
			}
		}
	}
	var try func(placed []machine)
	try = func(placed []machine) {
		if len(placed) == len(w.hosts) {
			if s, valid := w.evaluate(placed, zones); valid && (!solvable || s.less(best)) {
				best, solvable = s, true
			}
			return
		}
		for _, i := range fits[len(placed)] {
			if !used[i] {
				used[i] = true
				try(append(placed, w.machines[i]))
				used[i] = false
			}
		}
	}
	try(make([]machine, 0, len(w.hosts)))
	return best, solvable
}
