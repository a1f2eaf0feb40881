package tosca

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/format/internal/lazymap"
)

func setSpread(app *provider.Application, kind inventory.DomainKind, spread provider.Spread) {
	if kind == inventory.KindZone {
		app.Spread = spread
	} else {
		lazymap.Set(&app.Spreads, kind, spread)
	}
}

// spreadsOf reads a policy's spreads and zone_multiple.
func (r *reader) spreadsOf(p *policy) (asked provider.Application) {
	seen := map[inventory.DomainKind]bool{}
	read := func(kind inventory.DomainKind, value *document.Node, property string) {
		text := r.text(value, nil, p.owner+": "+property)
		if text == "" {
			return
		}
		spread, err := provider.ParseSpreadOver(kind, text)
		if err != nil {
			r.Add(value.At, "%s: %v", p.owner, err)
		} else if seen[kind] {
			r.Add(value.At, "%s: the spread over %s is given twice", p.owner, kind)
		}
		seen[kind] = true
		setSpread(&asked, kind, spread)
	}
	for _, kind := range []inventory.DomainKind{inventory.KindZone, inventory.KindMachine, inventory.KindRack} {
		property := string(kind) + "_spread"
		read(kind, p.properties[property], property)
	}
	for _, f := range r.Fields(r.evaluate(p.properties["spreads"], nil), p.owner+": spreads") {
		if kind, err := inventory.ParseDomainKind(f.Key); err != nil {
			r.Add(f.At, "%s: spreads: %v", p.owner, err)
		} else {
			read(kind, f.Value, "spreads")
		}
	}
	multiple, given := r.number(p.properties["zone_multiple"], nil, p.owner+": zone_multiple")
	if given && multiple == 0 {
		r.Add(p.properties["zone_multiple"].At, "%s: zone_multiple must be 1 or more", p.owner)
	}
	asked.Multiple = multiple
	return asked
}

// readSpreads gives a policy's spreads to its one target, or else to an application that stands for all of them.
func (r *reader) readSpreads(p *policy) {
	asked := r.spreadsOf(p)
	if !asked.HasPolicies() {
		return
	}
	if len(p.targets) == 1 && !overlap(&p.targets[0].Application, &asked) {
		p.targets[0].InheritPolicies(&asked)
		return
	}
	// A spread is measured per application, so targets that spread together need a synthetic one.
	asked.Name = p.name
	if zones, set := p.wanted.Get(constraints.Zones); set {
		asked.Constraints = asked.Constraints.With(zones)
	}
	p.spreadGroup = &node{Application: asked, at: p.at, owner: p.owner, role: software}
	if r.byName[p.name] != nil {
		r.Add(p.at, "%s becomes an application, so it cannot have the name of a node", p.owner)
	}
}

// overlap reports whether two applications both have a zone_multiple, or a spread over the same kind.
func overlap(a, b *provider.Application) bool {
	return a.Spread != "" && b.Spread != "" || a.Multiple > 0 && b.Multiple > 0 ||
		slices.ContainsFunc(b.SpreadKinds(), func(kind inventory.DomainKind) bool { return a.Spreads[kind] != "" })
}

func (r *reader) readApartFrom(p *policy) {
	value := p.properties["apart_from"]
	entries := r.words(value, nil, p.owner+": apart_from")
	if len(entries) > provider.MaxSeparations {
		r.Add(value.At, "%s: apart_from is over the limit of %d entries", p.owner, provider.MaxSeparations)
		return
	}
	for _, entry := range entries {
		s, err := provider.ParseSeparation(entry)
		if err != nil {
			r.Add(value.At, "%s: %v", p.owner, err)
			continue
		}
		r.requireUnits(s.Application, value, p.owner+": apart_from")
		for _, n := range p.targets {
			n.ApartFrom = append(n.ApartFrom, s)
		}
	}
}

func (r *reader) readContainersOn(p *policy) {
	value := p.properties["containers_on"]
	name := strings.TrimSpace(r.text(value, nil, p.owner+": containers_on"))
	if name == "" {
		return
	}
	r.requireUnits(name, value, p.owner+": containers_on")
	for _, n := range p.targets {
		switch {
		case n.role == compute:
			r.Add(value.At, "%s: containers_on is for software, and %s is a Compute node", p.owner, n.Name)
		case cmp.Or(n.ContainersOn, name) != name:
			r.Add(value.At, "%s: another policy puts the containers of %s on %s", p.owner, n.Name, n.ContainersOn)
		}
		n.ContainersOn = name
		if r.byName[name] != nil {
			n.hostedOn = slices.DeleteFunc(n.hostedOn, func(h hosting) bool { return h.implied })
		}
	}
}

// requireUnits makes an application of a node that a policy's property names.
func (r *reader) requireUnits(name string, value *document.Node, owner string) {
	switch n := r.byName[name]; {
	case n == nil && strings.EqualFold(name, provider.NoApplication):
	case n == nil:
		r.Add(value.At, "%s: there is no node %s%s", owner, name, hint(r, name, r.byName))
	case n.role != compute && n.role != software:
		r.Add(value.At, "%s: %s has no machine", owner, name)
	default:
		n.needsUnits = true
	}
}

// readAllowance gives each target the allowance for itself.
func (r *reader) readAllowance(p *policy) {
	value := p.properties["max_unavailable"]
	text := r.text(value, nil, p.owner+": max_unavailable")
	if text == "" {
		return
	}
	allowance, err := provider.ParseAllowance(text)
	if err != nil {
		r.Add(value.At, "%s: %v", p.owner, err)
		return
	}
	for _, n := range p.targets {
		if cmp.Or(n.MaxUnavailable, allowance) != allowance {
			r.Add(value.At, "%s: another policy gives %s the max_unavailable %s", p.owner, n.Name, n.MaxUnavailable)
		}
		n.MaxUnavailable = allowance
	}
}
