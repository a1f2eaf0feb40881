package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
)

// Check says what is wrong with a change to a model on the present fleet, if
// anything. freed names the machines that may be taken though something else uses them.
func Check(fleet *Fleet, before, after *provider.Model, freed []string) error {
	if err := checkReferences(after); err != nil {
		return err
	}
	mv := newModelView(fleet, before, after.Clone())
	for i := range mv.hosts {
		switch h := &mv.hosts[i]; {
		case h.Guest != nil:
		case h.newMachine && h.machine < 0:
			return fmt.Errorf("host %s: the inventory has no machine %q", h.ID, h.Machine)
		case h.newMachine && !strings.EqualFold(h.Zone, after.Hosts[i].Zone):
			return fmt.Errorf("host %s: machine %s is now in zone %q, not %q", h.ID, h.Machine, h.Zone, after.Hosts[i].Zone)
		case h.newMachine && h.InstanceID != after.Hosts[i].InstanceID:
			return fmt.Errorf("host %s: machine %s is now instance %q, not %q", h.ID, h.Machine, h.InstanceID, after.Hosts[i].InstanceID)
		}
	}
	return mv.check(freed, mv.breaches())
}

// checkReferences guards against a saved plan that was edited.
func checkReferences(m *provider.Model) error {
	has := make(map[string]bool, len(m.Hosts)+len(m.Containers)+len(m.Applications)+len(m.Units))
	var err error
	declare := func(kind, name string) {
		if has[kind+name] || name == "" {
			err = fmt.Errorf("%s%q is there twice, or has no name", kind, name)
		}
		has[kind+name] = true
	}
	need := func(kind, name, by string) {
		if !has[kind+name] {
			err = fmt.Errorf("%s names %s%q, which the model lacks", by, kind, name)
		}
	}
	for i := range m.Applications {
		declare("application ", m.Applications[i].Name)
	}
	for i := range m.Hosts {
		declare("host ", m.Hosts[i].ID)
	}
	for _, c := range m.Containers {
		declare("container ", c.ID)
		need("host ", c.Host, c.ID)
	}
	for _, u := range m.Units {
		declare("unit ", u.Name)
		need("application ", u.Application(), u.Name)
		if !m.Kubernetes {
			need("host ", u.Host, u.Name)
		}
		if u.Container != "" {
			need("container ", u.Container, u.Name)
			if !strings.HasPrefix(u.Container, u.Host+"/") {
				err = fmt.Errorf("%s is in container %s, which is not on its host", u.Name, u.Container)
			}
		}
	}
	return err
}

// check verifies a plan independently of the search: it tests each machine on its own, and counts units.
func (mv *modelView) check(freed []string, breaches []breach) error {
	isFreed := make(map[string]bool, len(freed))
	for _, name := range freed {
		isFreed[name] = true
	}
	// No two hosts of the stored model share a machine, so only one that is new to a host can be there twice.
	hostOn := map[string]*hostInfo{}
	for i := range mv.hosts {
		if h := &mv.hosts[i]; h.newMachine || h.pending {
			hostOn[h.Machine] = nil
		}
	}
	for i := range mv.hosts {
		h := &mv.hosts[i]
		switch other, isNew := hostOn[h.Machine]; {
		case h.Machine == "":
			return fmt.Errorf("host %s has no machine", h.ID)
		case other != nil:
			return fmt.Errorf("hosts %s and %s are both on machine %q", other.ID, h.ID, h.Machine)
		case isNew:
			hostOn[h.Machine] = h
		}
		if !h.changed {
			continue
		}
		if h.clash != nil {
			return fmt.Errorf("host %s: %s clashes with %s", h.ID, h.clash[0].Constraint, h.clash[1].Constraint)
		}
		for _, miss := range mv.allMisses(h, isFreed[h.Machine]) {
			if h.pending || !miss.Unknown {
				return fmt.Errorf("host %s: machine %s %s", h.ID, h.Machine, miss)
			}
		}
	}
	if clashes := mv.misplacedHardware(); len(clashes) > 0 {
		first := clashes[0]
		return fmt.Errorf("host %s: %s clashes with %s", first.Hosts[0], first.Asks[0].Constraint, first.Asks[1].Constraint)
	}
	for _, a := range mv.apps {
		if err := mv.checkPolicies(a); err != nil {
			return fmt.Errorf("application %s: %w", a.Name, err)
		}
	}
	return cmp.Or(mv.checkDomains(breaches), mv.checkGuests())
}

func (mv *modelView) checkPolicies(a *appInfo) error {
	if a.newUnits == 0 || len(a.zones) == 0 {
		return nil
	}
	placed, _, _ := mv.countUnits(a)
	counts := a.inOwnZones(placed)
	spreadUnattainable, multipleUnattainable := mv.unattainable(a)
	if !spreadUnattainable && a.Policy().IsHard() && !spreadHolds(a.Policy(), counts) {
		return fmt.Errorf("its units lie %v over its zones, against zone-spread: %s", counts, a.Policy())
	}
	if !multipleUnattainable && !multipleHolds(a.Multiple, placed) {
		return fmt.Errorf("its units lie %v over its zones, against zone-multiple: %d", counts, a.Multiple)
	}
	return nil
}

// inOwnZones picks the application's zones out of counts for all.
func (a *appInfo) inOwnZones(counts []int) []int {
	own := make([]int, len(a.zones))
	for i, zone := range a.zones {
		own[i] = counts[zone]
	}
	return own
}

func spreadHolds(spread provider.Spread, counts []int) bool {
	switch {
	case spread == provider.SpreadNone || len(counts) == 0:
		return true
	case spread == provider.SpreadDistinct:
		return slices.Max(counts) <= 1
	}
	return slices.Max(counts)-slices.Min(counts) <= 1
}

func multipleHolds(multiple int, counts []int) bool {
	return multiple <= 1 || !slices.ContainsFunc(counts, func(n int) bool { return n%multiple != 0 })
}
