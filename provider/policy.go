package provider

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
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
func ParseSpread(text string) (Spread, error) { return ParseSpreadOver(inventory.KindZone, text) }

// ParseSpreadOver reads the value of KIND-spread.
func ParseSpreadOver(kind inventory.DomainKind, text string) (Spread, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	known := []string{string(SpreadEven), string(SpreadDistinct), string(SpreadBest), string(SpreadNone)}
	if !slices.Contains(known, name) {
		return "", fmt.Errorf("%s-spread %q is not even, distinct, best or none%s", kind, text, spelling.Hint(name, known))
	}
	if kind == inventory.KindMachine && Spread(name) == SpreadEven {
		return "", errors.New("machine-spread cannot be even: write distinct for one unit on a machine at most, or best for as few as the fleet allows")
	}
	return Spread(name), nil
}

// SpreadOver is the application's spread over one kind of domain, with the default spelt out.
func (a *Application) SpreadOver(kind inventory.DomainKind) Spread {
	spread := a.Spreads[kind]
	if kind == inventory.KindZone {
		spread = a.Spread
	}
	return cmp.Or(spread, DefaultSpread(kind))
}

// DefaultSpread is the spread over a kind of domain of an application that names none.
func DefaultSpread(kind inventory.DomainKind) Spread {
	if kind == inventory.KindZone || kind == inventory.KindMachine || kind == inventory.KindRack {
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

// ParseSeparation reads an entry of apart-from: APPLICATION or KIND:APPLICATION.
func ParseSeparation(text string) (Separation, error) {
	kind, name, hasKind := strings.Cut(text, ":")
	if !hasKind {
		kind, name = string(inventory.KindMachine), text
	}
	parsed, err := inventory.ParseDomainKind(kind)
	if err != nil {
		return Separation{}, fmt.Errorf("apart-from: %w", err)
	}
	s := Separation{parsed, strings.TrimSpace(name)}
	return s, s.validate()
}

func (s Separation) validate() error {
	if application, _, isUnit := strings.Cut(s.Application, "/"); isUnit {
		return fmt.Errorf("apart-from takes applications, not units: write %.60s for %.60s", application, s.Application)
	}
	if !ValidName(s.Application) {
		return fmt.Errorf("apart-from %.60q is not an application, or a kind of domain and an application, as in rack:ceph-mon", s)
	}
	return checkKind(s.Kind)
}

// NoApplication removes a policy from the model's application, as a request's ContainersOn or as its only entry of
// ApartFrom. Where an application is called none, it means that one.
const NoApplication = "none"

// The limits of one application's policies.
const (
	MaxSpreads     = 32
	MaxSeparations = 1_000
)

// checkKind refuses a kind that is not in the form in which machines have it.
func checkKind(kind inventory.DomainKind) error {
	parsed, err := inventory.ParseDomainKind(string(kind))
	if err == nil && parsed != kind {
		return fmt.Errorf("the kind of domain %q must be written %s", kind, parsed)
	}
	return err
}

// SpreadKinds lists the keys of Spreads, in the order in which they count.
func (a *Application) SpreadKinds() []inventory.DomainKind {
	return slices.SortedFunc(maps.Keys(a.Spreads), inventory.CompareKinds)
}

// ApartFromText writes ApartFrom as the value of its annotation.
func (a *Application) ApartFromText() string {
	entries := make([]string, len(a.ApartFrom))
	for i, s := range a.ApartFrom {
		entries[i] = s.String()
	}
	return strings.Join(entries, ", ")
}

// NormalizePolicies puts the policies in the form in which they are stored, and returns what is wrong with them,
// as far as that shows without the rest of the model. It replaces Spreads and ApartFrom, and edits neither.
func (a *Application) NormalizePolicies() []error {
	if len(a.Spreads) > MaxSpreads {
		return []error{fmt.Errorf("its %d spreads are over the limit of %d", len(a.Spreads), MaxSpreads)}
	}
	if len(a.ApartFrom) > MaxSeparations {
		return []error{fmt.Errorf("apart-from is over the limit of %d entries", MaxSeparations)}
	}
	errs := slices.Concat(a.normalizeSpreads(), a.normalizeApartFrom())
	if a.MaxUnavailable != "" {
		var err error
		a.MaxUnavailable, err = ParseAllowance(string(a.MaxUnavailable))
		errs = append(errs, err)
	}
	switch {
	case a.ContainersOn == "":
	case a.ContainersOn == a.Name:
		errs = append(errs, errors.New("containers-on names the application itself: name the one whose hosts are to carry its containers"))
	case !ValidName(a.ContainersOn):
		errs = append(errs, fmt.Errorf("containers-on %.60q is not the name of one application, such as ceph-osd", a.ContainersOn))
	}
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

func (a *Application) normalizeSpreads() (errs []error) {
	var err error
	if a.Spread != "" {
		a.Spread, err = ParseSpread(string(a.Spread))
		errs = append(errs, err)
	}
	a.Spreads = maps.Clone(a.Spreads)
	for _, kind := range a.SpreadKinds() {
		switch err = checkKind(kind); {
		case err != nil:
		case kind == inventory.KindZone:
			err = errors.New("the spread over zones belongs in Spread, not in Spreads")
		default:
			a.Spreads[kind], err = ParseSpreadOver(kind, string(a.Spreads[kind]))
		}
		errs = append(errs, err)
	}
	return errs
}

func (a *Application) normalizeApartFrom() (errs []error) {
	entries := slices.Clone(a.ApartFrom)
	for i := range entries {
		s := &entries[i]
		s.Kind = cmp.Or(s.Kind, inventory.KindMachine)
		err := s.validate()
		if err == nil && s.Application == a.Name {
			err = fmt.Errorf("apart-from names the application itself: write %s-spread: distinct to keep its own units apart", s.Kind)
		}
		errs = append(errs, err)
	}
	slices.SortFunc(entries, func(x, y Separation) int {
		return cmp.Or(inventory.CompareKinds(x.Kind, y.Kind), cmp.Compare(x.Application, y.Application))
	})
	a.ApartFrom = slices.Compact(entries)
	return errs
}

// DropRemovedPolicies clears the policies that are set to NoApplication or AllowDefault.
func (a *Application) DropRemovedPolicies() {
	if a.MaxUnavailable == AllowDefault {
		a.MaxUnavailable = ""
	}
	if strings.EqualFold(a.ContainersOn, NoApplication) {
		a.ContainersOn = ""
	}
	if strings.EqualFold(a.ApartFromText(), NoApplication) {
		a.ApartFrom = nil
	}
}

// WithoutStalePolicies returns the application without the policies that name one which the model lacks, as after an
// import that removed it. The model keeps them, in case it comes back, but a request with them would be refused.
func (a *Application) WithoutStalePolicies(inModel map[string]bool) Application {
	current := *a
	current.ApartFrom = slices.DeleteFunc(slices.Clone(a.ApartFrom), func(s Separation) bool { return !inModel[s.Application] })
	if !inModel[a.ContainersOn] {
		current.ContainersOn = ""
	}
	return current
}

// SamePolicies reports whether two applications have the same policies, written the same way.
func (a *Application) SamePolicies(b *Application) bool {
	return a.Spread == b.Spread && a.Multiple == b.Multiple && a.ContainersOn == b.ContainersOn && a.MaxUnavailable == b.MaxUnavailable &&
		maps.Equal(a.Spreads, b.Spreads) && slices.Equal(a.ApartFrom, b.ApartFrom)
}

// HasPolicies reports whether the application names any policy.
func (a *Application) HasPolicies() bool { return !a.SamePolicies(&Application{}) }

// InheritPolicies takes from another copy of the application each policy that this one leaves unset.
func (a *Application) InheritPolicies(from *Application) {
	a.Spread = cmp.Or(a.Spread, from.Spread)
	a.Multiple = cmp.Or(a.Multiple, from.Multiple)
	a.ContainersOn = cmp.Or(a.ContainersOn, from.ContainersOn)
	a.MaxUnavailable = cmp.Or(a.MaxUnavailable, from.MaxUnavailable)
	if len(a.ApartFrom) == 0 {
		a.ApartFrom = from.ApartFrom
	}
	if len(from.Spreads) > 0 {
		spreads := maps.Clone(from.Spreads)
		maps.Copy(spreads, a.Spreads)
		a.Spreads = spreads
	}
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
