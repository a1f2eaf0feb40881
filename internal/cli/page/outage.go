package page

import (
	"fmt"
	"slices"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/maintenance"
	"github.com/berth-project/berth/provider/maintenance/allowance"
)

// Cloud is all the machines, and the status of every model. A failure takes what runs on a machine whether or not the page draws it.
type Cloud struct {
	Fleet  []inventory.Machine
	Models []*provider.Plan
}

// outages is what the script needs to judge any set of failures as what-if does. It has only what the page's zones,
// domains and machines could take down, and what is lost already.
type outages struct {
	Places []place  `json:"places"`
	Groups []*group `json:"groups"`
	// Caveats say what is in no count, whatever fails.
	Caveats []string `json:"caveats,omitempty"`
}

// place is a host of some model, or a machine that something else uses.
type place struct {
	// FailsWith has the keys of what takes it down, and Unknown those of its unknown domains.
	FailsWith []string `json:"failsWith,omitempty"`
	Unknown   []string `json:"unknown,omitempty"`
	// Unseen names its model, if more of that may be down than berth can see. Foreign names a machine that is no host.
	Unseen  string `json:"unseen,omitzero"`
	Foreign string `json:"foreign,omitzero"`
}

// group is an allowance.Group. It bears some units if their distinct Counts fit in Room, and each column of
// their Domains and of LostDomains has one value.
type group struct {
	Allowance    string        `json:"allowance"`
	Room         *int          `json:"room,omitzero"`
	Applications []member      `json:"applications"`
	Units        []exposedUnit `json:"units,omitempty"`
	LostDomains  [][]int       `json:"lostDomains,omitempty"`
}

// member is an application of a group.
type member struct {
	Name  string   `json:"name"`
	Units int      `json:"units"`
	Lost  []string `json:"lost,omitempty"`
}

// exposedUnit is a unit that is up. Member and Place are indexes.
type exposedUnit struct {
	Member int `json:"member"`
	Place  int `json:"place"`
	// Counts numbers the unit or machine that it takes of the room, and is 0 if that is lost already.
	Counts  int   `json:"counts"`
	Domains []int `json:"domains,omitempty"`
}

func zoneKey(name string) string {
	return domainKey(inventory.Domain{Kind: inventory.KindZone, Name: inventory.ZoneName(name)})
}

func machineKey(name string) string {
	return domainKey(inventory.Domain{Kind: inventory.KindMachine, Name: name})
}

// failures says what takes a machine down.
type failures struct {
	nesting *inventory.Nesting
	records map[string][]*inventory.Machine // by computer
	// offered has the keys of what the page lets one fail, and kinds the kinds of its domains.
	offered map[string]bool
	kinds   []inventory.DomainKind
}

func (b *board) newFailures(cloud Cloud) *failures {
	var machines []*inventory.Machine
	known := make(map[string]bool, len(cloud.Fleet))
	for i := range cloud.Fleet {
		machines, known[cloud.Fleet[i].Name] = append(machines, &cloud.Fleet[i]), true
	}
	for _, model := range cloud.Models {
		for i := range model.Hosts {
			if h := &model.Hosts[i]; !known[h.Machine] {
				machines = append(machines, asRecorded(h))
			}
		}
	}
	f := &failures{nesting: inventory.NewNesting(slices.Values(machines)), records: map[string][]*inventory.Machine{}, offered: map[string]bool{}}
	for _, m := range machines {
		computer := f.nesting.Computer(m.Name)
		f.records[computer] = append(f.records[computer], m)
	}
	for _, z := range b.Zones {
		f.offered[zoneKey(z.Name)] = true
		for _, c := range z.Cards {
			f.offered[machineKey(c.Name)] = true
		}
	}
	for _, d := range b.Domains {
		f.offered[d.Key], f.kinds = true, append(f.kinds, d.Kind)
	}
	f.kinds = slices.Compact(f.kinds)
	return f
}

// taking lists the keys of the selectors that match a machine, or one that it cannot run without.
func (f *failures) taking(machine string) (keys []string) {
	add := func(key string) {
		if f.offered[key] && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	for _, computer := range f.nesting.Needs(machine) {
		for _, m := range f.records[computer] {
			add(machineKey(m.Name))
			add(zoneKey(m.Zone))
			for _, kind := range f.kinds {
				add(domainKey(m.Domain(kind)))
			}
		}
	}
	return keys
}

func (f *failures) placeOf(h *provider.Host) place {
	p := place{FailsWith: f.taking(h.Machine)}
	for _, kind := range f.kinds {
		if d := h.Domain(kind); !d.Known() {
			p.Unknown = append(p.Unknown, domainKey(d))
		}
	}
	if slices.ContainsFunc(f.records[f.nesting.Computer(h.Machine)], (*inventory.Machine).HasUnknownHost) {
		p.Unknown = append(p.Unknown, machineKey(""))
	}
	return p
}

// addOutages comes after arrange. prefix gives what goes before the names of a model's applications.
func (b *board) addOutages(cloud Cloud, prefix func(model string) string) {
	if len(cloud.Models) == 0 {
		return
	}
	f := b.newFailures(cloud)
	b.Outages = &outages{}
	var running maintenance.Cloud
	drawn := map[string]drawnModel{}
	for _, model := range cloud.Models {
		now := f.asRunning(model)
		running.Models = append(running.Models, &now.Model)
		drawn[model.Name] = drawnModel{prefix(model.Name), b.Outages.addModel(now, f)}
	}
	for _, g := range running.Groups() {
		if added := newGroup(g, drawn); len(added.Units)+len(g.Lost) > 0 {
			b.Outages.Groups = append(b.Outages.Groups, added)
		}
	}
	for _, z := range b.Zones {
		for _, c := range z.Cards {
			c.FailsWith = f.taking(c.Name)
		}
	}
	held := map[string]bool{} // a plan's new hosts may be on machines that were in use
	for _, model := range running.Models {
		for i := range model.Hosts {
			held[model.Hosts[i].Machine] = true
		}
	}
	for i := range cloud.Fleet {
		if m := &cloud.Fleet[i]; m.HasOtherUser() && !held[m.Name] {
			if keys := f.taking(m.Name); keys != nil {
				b.Outages.Places = append(b.Outages.Places, place{FailsWith: keys, Foreign: m.Name})
			}
		}
	}
}

// asRunning has the hosts of a status where their units run, as what-if does. A plan stays as planned.
func (f *failures) asRunning(model *provider.Plan) *provider.Plan {
	if model.Verdict == nil || len(health.Predecessors(&model.Model)) == 0 {
		return model
	}
	running := *model
	running.Model = *model.Clone()
	health.KeepOnOldMachines(&running.Model, func(name string) (inventory.Machine, bool) {
		for _, m := range f.records[f.nesting.Computer(name)] {
			if m.Name == name {
				return *m, true
			}
		}
		return inventory.Machine{}, false
	})
	return &running
}

// drawnModel has what goes before the names of a model's applications, and the index of each of its hosts' places.
type drawnModel struct {
	prefix  string
	placeOf map[string]int
}

func (o *outages) addModel(model *provider.Plan, f *failures) (placeOf map[string]int) {
	if model.Kubernetes && len(model.Units) > 0 {
		o.Caveats = append(o.Caveats, fmt.Sprintf("Model %s is on Kubernetes, and berth does not know which machines its units run on.", model.Name))
	}
	placeOf = map[string]int{}
	for i := range model.Hosts {
		p := f.placeOf(&model.Hosts[i])
		if isUncertain(model) {
			p.Unseen = model.Name
		}
		if len(p.FailsWith)+len(p.Unknown) > 0 {
			placeOf[model.Hosts[i].ID] = len(o.Places)
			o.Places = append(o.Places, p)
		}
	}
	return placeOf
}

// numbering gives each value a number, from 1.
type numbering[T comparable] map[T]int

func (n numbering[T]) of(value T) int {
	if n[value] == 0 {
		n[value] = len(n) + 1
	}
	return n[value]
}

func newGroup(g *allowance.Group, models map[string]drawnModel) *group {
	drawn := &group{Allowance: view.Allowance(g.Limit)}
	if room, limited := g.Room(); limited {
		drawn.Room = &room
	}
	counted, domains := numbering[string]{}, numbering[inventory.Domain]{}
	domainsOf := func(u *provider.Unit) []int {
		numbers := []int{} // the script would take null for a domain
		for _, kind := range g.Limit.Within {
			domain, _ := g.Domain(kind, []*provider.Unit{u})
			numbers = append(numbers, domains.of(domain))
		}
		return numbers
	}
	countsOf := func(model string, u *provider.Unit) int {
		switch {
		case g.Weight([]*provider.Unit{u}) == 0:
			return 0
		case g.Limit.Machines != nil:
			return counted.of(model + ":" + u.Host)
		}
		return counted.of(u.Name)
	}
	for i, app := range g.Applications {
		entry := member{Name: models[app.Model].prefix + app.Name, Units: len(app.Units)}
		for _, u := range app.Units {
			at, exposed := models[app.Model].placeOf[u.Host]
			switch {
			case u.Down != "":
				entry.Lost = append(entry.Lost, u.Name)
				drawn.LostDomains = append(drawn.LostDomains, domainsOf(u))
			case exposed:
				drawn.Units = append(drawn.Units, exposedUnit{i, at, countsOf(app.Model, u), domainsOf(u)})
			}
		}
		drawn.Applications = append(drawn.Applications, entry)
	}
	return drawn
}
