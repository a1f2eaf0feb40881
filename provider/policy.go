package provider

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
)

// Spread is how an application's units are shared among the domains of one kind.
type Spread string

// The spreads.
const (
	SpreadBest     Spread = "best"     // as even as the fleet allows
	SpreadEven     Spread = "even"     // counts differ by at most 1
	SpreadDistinct Spread = "distinct" // no two units in one domain
	SpreadNone     Spread = "none"     // wherever the machines suit
)

// ParseSpread reads the value of zone-spread.
func ParseSpread(text string) (Spread, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	known := []string{string(SpreadEven), string(SpreadDistinct), string(SpreadBest), string(SpreadNone)}
	if !slices.Contains(known, name) {
		return "", fmt.Errorf("zone-spread %q is not even, distinct, best or none%s", text, spelling.Hint(name, known))
	}
	return Spread(name), nil
}

// SpreadOver is the application's spread over one kind of domain, with the default spelt out.
func (a *Application) SpreadOver(kind inventory.DomainKind) Spread {
	spread := a.Spreads[kind]
	if kind == inventory.KindZone {
		spread = a.Spread
	}
	switch {
	case spread != "":
		return spread
	case kind == inventory.KindZone || kind == inventory.KindMachine || kind == inventory.KindRack:
		return SpreadBest
	}
	return SpreadNone
}

// Policy is the application's spread over zones.
func (a *Application) Policy() Spread { return a.SpreadOver(inventory.KindZone) }

// IsHard reports whether a plan that breaks the spread is refused.
func (s Spread) IsHard() bool { return s == SpreadEven || s == SpreadDistinct }

// Separation is an entry of apart-from: no unit shares a domain of this kind with a unit of that application.
type Separation struct {
	Kind        inventory.DomainKind `json:"kind"`
	Application string               `json:"application"`
}

func (s Separation) String() string {
	if s.Kind == inventory.KindMachine {
		return s.Application
	}
	return string(s.Kind) + ":" + s.Application
}

// Policy is one annotation of one application that can refuse a plan. Just one of Spread, Spreads, Multiple,
// ApartFrom and ContainersOn is set, and Spreads has one entry.
type Policy struct {
	Application  string                          `json:"application"`
	Spread       Spread                          `json:"zone-spread,omitzero"`
	Spreads      map[inventory.DomainKind]Spread `json:"spreads,omitempty"`
	Multiple     int                             `json:"zone-multiple,omitzero"`
	ApartFrom    *Separation                     `json:"apart-from,omitzero"`
	ContainersOn string                          `json:"containers-on,omitzero"`

	Units int      `json:"units"`
	Zones []string `json:"zones"`
	// Domains are those of the policy's kind, unless that is zone, in which the application's units can be.
	// Where the policy is unmet, they are those that break it.
	Domains []inventory.Domain `json:"domains,omitempty"`
	// Hosts has one entry for each unit, except those for which containers-on has yet to choose a host.
	Hosts []string `json:"hosts"`
	// Mem is what each of the containers of ContainersOn asks for.
	Mem inventory.Size `json:"mem,omitzero"`
}

// Annotation writes the policy as a bundle would.
func (p Policy) Annotation() string {
	for kind, spread := range p.Spreads {
		return fmt.Sprintf("%s-spread: %s", kind, spread)
	}
	switch {
	case p.Multiple > 0:
		return fmt.Sprintf("zone-multiple: %d", p.Multiple)
	case p.ApartFrom != nil:
		return "apart-from: " + p.ApartFrom.String()
	case p.ContainersOn != "":
		return "containers-on: " + p.ContainersOn
	}
	return "zone-spread: " + string(p.Spread)
}

func (p Policy) String() string { return p.Application + " (" + p.Annotation() + ")" }
