package models

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

// updateDomains gives each host the domains that its machine has now.
func updateDomains(fleet *placement.Fleet, model *provider.Model) {
	for i, m := range fleet.MachinesOf(model) {
		model.Hosts[i].Domains = domainsOf(fleet, &model.Hosts[i], m)
	}
}

// domainsOf gives a host's domains, from its machine, which is nil if the fleet lacks it. An instance that is yet to be made has its member's.
func domainsOf(fleet *placement.Fleet, h *provider.Host, m *inventory.Machine) inventory.Domains {
	if m != nil {
		return m.Domains
	}
	if h.Guest == nil {
		return nil
	}
	member, _ := fleet.Machine(h.Guest.Member)
	return member.Domains.Without(inventory.KindMachine)
}

// checkStillKnown refuses a plan that put a new unit in a domain for a hard policy's sake, if that domain has become unknown.
// placement.Check cannot tell that from a machine which the operator chose, whose domain was never known.
func checkStillKnown(stored *provider.Model, planned []provider.Host, now *provider.Model) error {
	forgotten := map[string][]inventory.DomainKind{} // by host
	for i := range planned {
		for kind := range planned[i].Domains {
			if !now.Hosts[i].Domain(kind).Known() {
				forgotten[planned[i].ID] = append(forgotten[planned[i].ID], kind)
			}
		}
	}
	if len(forgotten) == 0 {
		return nil
	}
	type binding struct {
		application string
		kind        inventory.DomainKind
	}
	bound := map[binding]bool{}
	for i := range now.Applications {
		app := &now.Applications[i]
		for kind, spread := range app.Spreads {
			if spread.IsHard() {
				bound[binding{app.Name, kind}] = true
			}
		}
		for _, apart := range app.ApartFrom {
			bound[binding{app.Name, apart.Kind}], bound[binding{apart.Application, apart.Kind}] = true, true
		}
	}
	var err error
	layout.Zip(stored.Units, now.Units, layout.CompareUnits, func(was, u *provider.Unit) {
		if err != nil || u == nil || was != nil && was.Machine == u.Machine {
			return
		}
		for _, kind := range slices.Sorted(slices.Values(forgotten[u.Host])) {
			if err == nil && bound[binding{u.Application(), kind}] {
				err = fmt.Errorf("host %s: the %s of %s is now unknown, and a policy on %s needs it", u.Host, kind, u.Machine, u.Application())
			}
		}
	})
	return err
}

// updateUnmet works out again which policies a plan leaves unmet, when it was made on an earlier fleet or has been with a client.
func updateUnmet(fleet *placement.Fleet, plan *provider.Plan) {
	plan.Unmet = nil
	hasPolicy := func(a provider.Application) bool { return len(a.Spreads)+len(a.ApartFrom) > 0 || a.ContainersOn != "" }
	if slices.ContainsFunc(plan.Applications, hasPolicy) {
		plan.Unmet = placement.Audit(fleet, &plan.Model).Unmet
	}
}

// MovedAgainstPolicy says what is wrong with each host whose machine has left a domain that it was reserved in,
// if a hard policy on that kind of domain is now unmet for one of the host's applications. reserved is by machine.
func MovedAgainstPolicy(fleet *placement.Fleet, model *provider.Model, reserved map[string]inventory.Domains) map[string]string {
	if len(reserved) == 0 {
		return nil
	}
	audit := placement.Audit(fleet, model)
	hosts := make(map[string]*provider.Host, len(audit.Hosts))
	for i := range audit.Hosts {
		hosts[audit.Hosts[i].ID] = &audit.Hosts[i]
	}
	reasons := map[string]string{}
	for _, policy := range audit.Unmet {
		kind := policy.Domains[0].Kind
		for i := range audit.Units {
			u := &audit.Units[i]
			if app := u.Application(); app != policy.Application && (policy.ApartFrom == nil || app != policy.ApartFrom.Application) {
				continue
			}
			h := hosts[u.Host]
			if was := reserved[h.Machine][kind]; was != "" && !strings.EqualFold(was, h.Domains[kind]) {
				reasons[h.ID] = fmt.Sprintf("it is no longer in %s %s, and %s of %s is unmet", kind, was, policy.Annotation(), policy.Application)
			}
		}
	}
	return reasons
}
