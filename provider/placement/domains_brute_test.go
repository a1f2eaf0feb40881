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

// estate is a small random problem with failure domains, described independently of the code under test.
type estate struct {
	machines []machine
	// members makes the machines LXD members, on which the hosts are instances.
	members bool
	hosts   []int // the GiB that each asks
	apps    []estateApp
	// fixed holds the machines of the first hosts, which the model has already.
	fixed []int
}

type estateApp struct {
	mem     int // GiB
	spreads map[inventory.DomainKind]provider.Spread
	apart   []estateApart
	// An application is directly on hosts, or has so many containers on the hosts of the first.
	hosts    []int
	floating int
}

type estateApart struct {
	kind      inventory.DomainKind
	app       int
	knownOnly bool
}

// knownOnly asks only that the domains be known.
const knownOnly provider.Spread = "known"

const power inventory.DomainKind = "power"

var allKinds = []inventory.DomainKind{inventory.KindZone, inventory.KindMachine, inventory.KindRack, power}

func randomEstate(r *rand.Rand) estate {
	e := estate{members: r.IntN(4) == 0}
	for range 2 + r.IntN(4) {
		e.hosts = append(e.hosts, pick(r, 4, 4, 4, 8))
	}
	machines := min(7, len(e.hosts)+r.IntN(4))
	if e.members {
		machines = 2 + r.IntN(3)
	}
	zones := []string{"az1", "az2", "az3"}[:pick(r, 1, 2, 2, 3)]
	alike, guests := r.IntN(3) == 0, r.IntN(3) == 0
	for i := range machines {
		m := machine{Name: fmt.Sprint("m", i), Cores: 4, Mem: inventory.Size(pick(r, 4, 8, 8, 12)) * gib, Zone: pick(r, zones...), Domains: inventory.Domains{
			inventory.KindRack: pick(r, "r1", "R1", "r2", "r2", "r3"), power: pick(r, "a", "a", "b", "b", "c"),
		}}
		if alike {
			m.Mem, m.Zone, m.Domains[inventory.KindRack] = 8*gib, zones[i%len(zones)], fmt.Sprint("r", i/len(zones))
		}
		if i > 0 && r.IntN(8) == 0 {
			delete(m.Domains, pick(r, inventory.KindRack, power))
		}
		if e.members {
			m.Source, m.Capacity = "lab", &inventory.Capacity{Cores: 64, Mem: inventory.Size(pick(r, 8, 12, 16, 16)) * gib, Disk: 1000 * gib}
		} else if guests && i > 0 && r.IntN(3) > 0 {
			m.Domains[inventory.KindMachine] = pick(r, "kvm1", "kvm2", "m0")
		}
		e.machines = append(e.machines, m)
	}
	containers := 0
	for i := range 1 + r.IntN(4) {
		a := estateApp{spreads: map[inventory.DomainKind]provider.Spread{}}
		if i > 0 && containers < 4 && r.IntN(2) == 0 {
			a.mem, a.floating = pick(r, 0, 2, 3, 4, 6), min(4-containers, 1+r.IntN(3))
			containers += a.floating
		} else {
			a.hosts = r.Perm(len(e.hosts))[:1+r.IntN(len(e.hosts))]
			if r.IntN(20) == 0 {
				a.hosts = append(a.hosts, a.hosts[0])
			}
			slices.Sort(a.hosts)
		}
		for _, kind := range allKinds {
			if spread := pick(r, "", "", "", "", "", provider.SpreadNone, provider.SpreadBest, provider.SpreadEven, provider.SpreadDistinct); spread != "" &&
				(kind != inventory.KindMachine || spread != provider.SpreadEven) {
				a.spreads[kind] = spread
			}
		}
		if other := r.IntN(i + 1); other < i && (other > 0 || a.floating == 0) && r.IntN(5) < 2 {
			a.apart = append(a.apart, estateApart{kind: pick(r, allKinds...), app: other})
			a.hosts = slices.DeleteFunc(a.hosts, func(host int) bool { return slices.Contains(e.apps[other].hosts, host) && r.IntN(10) > 0 })
		}
		if len(a.hosts)+a.floating > 0 {
			e.apps = append(e.apps, a)
		} else {
			break
		}
	}
	return e
}

func (e estate) String() string {
	text := fmt.Sprintln("members", e.members, "hosts", e.hosts, "fixed", e.fixed)
	for _, a := range e.apps {
		text += fmt.Sprintf("%+v\n", a)
	}
	for _, m := range e.machines {
		text += fmt.Sprintln(m.Name, m.Zone, m.Mem, m.Domains, m.Capacity)
	}
	return text
}

func (e estate) request() request {
	var r request
	var wants []string
	for _, mem := range e.hosts {
		wants = append(wants, fmt.Sprintf("mem=%dG", mem))
	}
	r.Hosts = hosts(wants...)
	for i, a := range e.apps {
		var to []string
		for _, host := range a.hosts {
			to = append(to, strconv.Itoa(host))
		}
		added := app(fmt.Sprint("a", i), len(to)+a.floating, fmt.Sprintf("mem=%dG", a.mem), a.spreads[inventory.KindZone], to...)
		added.Spreads = map[inventory.DomainKind]provider.Spread{}
		for _, kind := range allKinds[1:] {
			if a.spreads[kind] != "" {
				added.Spreads[kind] = a.spreads[kind]
			}
		}
		for _, entry := range a.apart {
			added.ApartFrom = append(added.ApartFrom, provider.Separation{Kind: entry.kind, Application: fmt.Sprint("a", entry.app)})
		}
		if a.floating > 0 {
			added.ContainersOn = "a0"
		}
		r.Applications = append(r.Applications, added)
	}
	return r
}

// domainName is "" if the domain is unknown.
func domainName(m *machine, kind inventory.DomainKind) string {
	name := strings.ToLower(m.Domains[kind])
	switch {
	case kind == inventory.KindZone:
		return m.Zone
	case kind == inventory.KindMachine && name == "":
		return m.Name
	case kind == inventory.KindRack && name != "":
		return m.Zone + "/" + name
	}
	return name
}

// arrangement gives each host's machine, and for each application the hosts of its units.
type arrangement struct {
	machines []int
	units    [][]int
}

// oracle judges arrangements, with the domains numbered for speed.
type oracle struct {
	estate
	domains map[inventory.DomainKind][]int // by machine, or -1
}

func newOracle(e estate) oracle {
	o := oracle{e, map[inventory.DomainKind][]int{}}
	for _, kind := range allKinds {
		var names []string
		for i := range e.machines {
			name := domainName(&e.machines[i], kind)
			if name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
			o.domains[kind] = append(o.domains[kind], slices.Index(names, name))
		}
	}
	return o
}

// count gives an application's units in each domain, and whether those are all known.
func (o oracle) count(x arrangement, app int, kind inventory.DomainKind) (counts [16]int, known bool) {
	domains := o.domains[kind]
	for _, host := range x.units[app] {
		if domains[x.machines[host]] < 0 {
			return counts, false
		}
		counts[domains[x.machines[host]]]++
	}
	return counts, true
}

func (o oracle) isEven(app int, kind inventory.DomainKind, counts [16]int) bool {
	compared := func(machine int) bool {
		suits := o.members || o.machines[machine].Mem >= inventory.Size(o.apps[app].mem)*gib
		return o.domains[kind][machine] >= 0 && (kind == inventory.KindZone || suits)
	}
	for i := range o.machines {
		for j := range o.machines {
			together := kind != inventory.KindRack || o.machines[i].Zone == o.machines[j].Zone
			if together && compared(i) && compared(j) && counts[o.domains[kind][i]] > counts[o.domains[kind][j]]+1 {
				return false
			}
		}
	}
	return true
}

// holds tests an application's spreads, and its apart-from, which names only earlier applications.
func (o oracle) holds(x arrangement, app int) bool {
	a := &o.apps[app]
	for kind, spread := range a.spreads {
		counts, known := o.count(x, app, kind)
		if (spread.IsHard() || spread == knownOnly) && !known || spread == provider.SpreadDistinct && slices.Max(counts[:]) > 1 || spread == provider.SpreadEven && !o.isEven(app, kind, counts) {
			return false
		}
	}
	for _, entry := range a.apart {
		mine, known := o.count(x, app, entry.kind)
		theirs, theirsKnown := o.count(x, entry.app, entry.kind)
		for domain := range mine {
			if !known || !theirsKnown || !entry.knownOnly && mine[domain] > 0 && theirs[domain] > 0 {
				return false
			}
		}
	}
	return true
}

// hostsFit tests the machines of the first hosts.
func (o oracle) hostsFit(machines []int) bool {
	var used [16]inventory.Size
	for host, at := range machines {
		m := &o.machines[at]
		room := m.Mem
		if o.members {
			room = m.Capacity.Mem
		} else if used[at] > 0 {
			return false
		}
		used[at] += inventory.Size(o.hosts[host]) * gib
		if used[at] > room {
			return false
		}
	}
	return true
}

func (o oracle) containersFit(x arrangement) bool {
	var used [16]int
	for app, hosts := range x.units {
		for _, host := range hosts {
			used[host] += o.apps[app].mem
			room := int(o.machines[x.machines[host]].Mem / gib)
			if o.members {
				room = o.hosts[host]
			}
			if used[host] > room || o.apps[app].floating > 0 && !slices.Contains(o.apps[0].hosts, host) {
				return false
			}
		}
	}
	return true
}

func (o oracle) isValid(x arrangement) bool {
	for app := range o.apps {
		if !o.holds(x, app) {
			return false
		}
	}
	return o.hostsFit(x.machines) && o.containersFit(x)
}

// imbalance sums the squared counts of the applications on hosts that are spread over zones as best they can be.
func (o oracle) imbalance(x arrangement) (squares int) {
	for app, a := range o.apps {
		if spread := a.spreads[inventory.KindZone]; a.floating == 0 && (spread == "" || spread == provider.SpreadBest) {
			counts, _ := o.count(x, app, inventory.KindZone)
			for _, n := range counts {
				squares += n * n
			}
		}
	}
	return squares
}

// bruteForce tries every machine for each host, and every host for each container.
func (o oracle) bruteForce() (leastImbalance int, solvable bool) {
	x := arrangement{machines: slices.Clone(o.fixed), units: make([][]int, len(o.apps))}
	for app, a := range o.apps {
		x.units[app] = slices.Clone(a.hosts)
	}
	var tryContainers func(app int) bool
	tryContainers = func(app int) bool {
		if app == len(o.apps) {
			return true
		}
		if len(x.units[app]) >= o.apps[app].floating {
			return o.holds(x, app) && o.containersFit(x) && tryContainers(app+1)
		}
		return slices.ContainsFunc(o.apps[0].hosts, func(host int) bool {
			x.units[app] = append(x.units[app], host)
			found := tryContainers(app)
			x.units[app] = x.units[app][:len(x.units[app])-1]
			return found
		})
	}
	var tryHosts func()
	tryHosts = func() {
		if len(x.machines) == len(o.hosts) {
			if squares := o.imbalance(x); (!solvable || squares < leastImbalance) && tryContainers(0) {
				leastImbalance, solvable = squares, true
			}
			return
		}
		for at := range o.machines {
			x.machines = append(x.machines, at)
			if o.hostsFit(x.machines) {
				tryHosts()
			}
			x.machines = x.machines[:len(x.machines)-1]
		}
	}
	if o.hostsFit(x.machines) {
		tryHosts()
	}
	return leastImbalance, solvable
}

// read takes an arrangement from a plan.
func (e estate) read(plan *provider.Plan) arrangement {
	x := arrangement{machines: make([]int, len(e.hosts)), units: make([][]int, len(e.apps))}
	for _, h := range plan.Hosts {
		name := h.Machine
		if h.Guest != nil {
			name = h.Guest.Member
		}
		host, _ := strconv.Atoi(h.ID)
		x.machines[host] = slices.IndexFunc(e.machines, func(m machine) bool { return m.Name == name })
	}
	for _, u := range plan.Units {
		app, _ := strconv.Atoi(u.Application()[1:])
		host, _ := strconv.Atoi(u.Host)
		x.units[app] = append(x.units[app], host)
	}
	return x
}
