package placement

import (
	"encoding/binary"
	"slices"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/placement/search"
)

// framing says how to put a job to the search.
type framing struct {
	// only, unless nil, leaves out all other policies, and the hosts that these do not touch.
	only map[*app]policies
	// unlimited ignores the machines. exact keeps apart asks that the same machines happen to meet.
	unlimited, exact bool
	mend             bool
}

// framed is a problem, with the way back from its numbers.
type framed struct {
	search.Problem
	shapes [][]*openShape // by class
	apps   []*app         // by rule
	asks   []int          // by need
}

func (j *job) frame(f framing) *framed {
	p := &framed{Machines: &j.fleet.Machines}
	if j.scope.makesGuests && !f.unlimited {
		p.Packing = &search.Packing{Room: j.fleet.room}
	}
	ruleOf := map[*app]int{}
	activeFor := func(a *app) policies {
		if f.only == nil {
			// With no machines there are no zones to judge a policy by.
			return policies{j.fleet.Len() > 0, j.fleet.Len() > 0}
		}
		return f.only[a]
	}
	for _, a := range j.apps {
		if a.gains == 0 || activeFor(a) == (policies{}) {
			continue
		}
		if rule, matters := j.ruleOf(a, activeFor(a), f.mend); matters {
			ruleOf[a], p.Rules, p.apps = len(p.Rules), append(p.Rules, rule), append(p.apps, a)
		}
	}
	classOf, needOf := map[string]int{}, map[int]int{}
	var key []byte
	var rules []int // one for each unit on the host
	for _, sh := range j.open {
		class := search.Class{Zones: sh.allowed}
		rules = rules[:0]
		for _, t := range sh.open[0].tenants {
			if rule, has := ruleOf[t.app]; has {
				rules = append(rules, rule)
			}
			if activeFor(t.app).spread {
				j.keepFromStray(&class, t.app)
			}
		}
		if f.only != nil && len(rules) == 0 {
			continue
		}
		if !f.unlimited {
			class.Need = j.needIn(p, needOf, sh.ask, f.exact)
		}
		key = append(binary.AppendUvarint(key[:0], uint64(class.Need)), flag(class.Reluctant))
		for _, list := range [2][]int{class.Zones, rules} {
			key = binary.AppendUvarint(key, uint64(len(list)))
			for _, n := range list {
				key = binary.AppendUvarint(key, uint64(n))
			}
		}
		at, known := classOf[string(key)]
		if !known {
			at, classOf[string(key)] = len(p.Classes), len(p.Classes)
			p.Classes, p.shapes = append(p.Classes, class), append(p.shapes, nil)
			p.enrol(at, rules)
		}
		p.Classes[at].Size += len(sh.open)
		p.shapes[at] = append(p.shapes[at], sh)
	}
	return p
}

// keepFromStray bars a class from a default zone that an application does not count, or makes it a last resort.
func (j *job) keepFromStray(class *search.Class, a *app) {
	at := slices.Index(class.Zones, j.fleet.Stray)
	switch {
	case at < 0 || a.counts(j.fleet.Stray):
	case isStrict(a.Policy()):
		class.Zones = slices.Delete(slices.Clone(class.Zones), at, at+1)
	case a.Policy() == provider.SpreadBest:
		class.Reluctant = true
	}
}

func (j *job) needIn(p *framed, needOf map[int]int, ask int, exact bool) int {
	if !exact {
		ask = j.alike[ask]
	}
	if _, known := needOf[ask]; !known {
		needOf[ask], p.Needs, p.asks = len(p.Needs), append(p.Needs, j.fits[ask]), append(p.asks, ask)
		if g := j.guests[ask]; p.Packing != nil {
			p.Packing.Loads = append(p.Packing.Loads, loadOf(g.Cores, g.Mem, g.RootDisk))
		}
	}
	return needOf[ask]
}

// enrol makes a class a member of the rule of each of its units.
func (p *framed) enrol(class int, rules []int) {
	for _, rule := range rules {
		members := &p.Rules[rule].Members
		if last := len(*members) - 1; last >= 0 && (*members)[last].Class == class {
			(*members)[last].Units++
		} else {
			*members = append(*members, search.Member{Class: class, Units: 1})
		}
	}
}

// deal visits each open host with its zone. Hosts of a class take the zones in
// turn, so that an application's first units are in different ones.
func (p *framed) deal(counts search.Counts, visit func(h *site, sh *openShape, at search.Spot)) {
	for class, shapes := range p.shapes {
		c, left, turn := p.Classes[class], slices.Clone(counts[class]), 0
		for _, sh := range shapes {
			for _, h := range sh.open {
				for left[turn%len(left)] == 0 {
					turn++
				}
				left[turn%len(left)]--
				visit(h, sh, search.Spot{Need: c.Need, Zone: c.Zones[turn%len(left)]})
				turn++
			}
		}
	}
}
