package layout

import (
	"encoding/json/v2"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/charms"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// mergePolicies gives the model's application the request's policies. It keeps those that the request leaves out, and says so.
func (e *expansion) mergePolicies(old *provider.Application, r *provider.ApplicationRequest) {
	keeps := func(key, value, neutral string) {
		e.notice("application %s keeps %s: %s from the model; write %[2]s: %[4]s to drop it", r.Name, key, value, neutral)
	}
	if r.Spread == "" && old.Policy() != provider.SpreadBest {
		keeps("zone-spread", string(old.Spread), string(provider.SpreadBest))
	}
	if r.Multiple == 0 && old.Multiple > 1 {
		keeps("zone-multiple", strconv.Itoa(old.Multiple), "1")
	}
	for _, kind := range old.SpreadKinds() {
		if neutral := provider.DefaultSpread(kind); r.Spreads[kind] == "" && old.Spreads[kind] != neutral {
			keeps(string(kind)+"-spread", string(old.Spreads[kind]), string(neutral))
		}
	}
	if len(r.ApartFrom) == 0 && len(old.ApartFrom) > 0 {
		keeps("apart-from", old.ApartFromText(), provider.NoApplication)
	}
	if r.ContainersOn == "" && old.ContainersOn != "" {
		keeps("containers-on", old.ContainersOn, provider.NoApplication)
	}
	if r.MaxUnavailable == "" && old.MaxUnavailable != "" {
		keeps("max-unavailable", string(old.MaxUnavailable), string(provider.AllowDefault))
	}
	e.dropKeptPolicies(old, r)
	merged := r.Application
	merged.InheritPolicies(old)
	e.dropRemovedPolicies(&merged)
	// A spread that is set back to its default goes altogether, since the fleet may no longer have its kind.
	merged.Spreads = maps.Clone(merged.Spreads)
	maps.DeleteFunc(merged.Spreads, func(kind inventory.DomainKind, _ provider.Spread) bool {
		return r.Spreads[kind] == provider.DefaultSpread(kind)
	})
	old.Spread, old.Spreads, old.Multiple = merged.Spread, merged.Spreads, merged.Multiple
	old.ApartFrom, old.ContainersOn, old.MaxUnavailable = merged.ApartFrom, merged.ContainersOn, merged.MaxUnavailable
	if len(old.Spreads) > provider.MaxSpreads {
		e.mistakes.Add(r.At, "application %s would have %d spreads, over the limit of %d", r.Name, len(old.Spreads), provider.MaxSpreads)
	}
}

func (e *expansion) dropRemovedPolicies(app *provider.Application) {
	if e.apps[provider.NoApplication] == nil {
		app.DropRemovedPolicies()
	} else if app.MaxUnavailable == provider.AllowDefault {
		app.MaxUnavailable = ""
	}
}

// dropKeptPolicies is for a model that was stored before berth read some of its annotations, and has them in Kept.
// Nothing ever checked those, so they bind no plan. Each stays until a request gives it as a policy.
func (e *expansion) dropKeptPolicies(old *provider.Application, r *provider.ApplicationRequest) {
	var kept provider.Kept
	if json.Unmarshal(old.Kept[jujumodel.KeyAnnotations], &kept) != nil {
		return
	}
	given := map[string]bool{"apartfrom": len(r.ApartFrom) > 0, "containerson": r.ContainersOn != "", "maxunavailable": r.MaxUnavailable != ""}
	for kind := range r.Spreads {
		given[lettersOf(string(kind))+"spread"] = true
	}
	before := len(kept)
	for _, key := range SortedKeys(kept) {
		isGiven, isPolicy := given[lettersOf(key)]
		if isGiven {
			delete(kept, key)
		} else if isPolicy || strings.HasSuffix(lettersOf(key), "spread") {
			e.notice("application %s has the annotation %.60s from before berth read it: that does nothing until a request gives it again", r.Name, key)
		}
	}
	if len(kept) == before {
		return
	}
	old.Kept = maps.Clone(old.Kept)
	delete(old.Kept, jujumodel.KeyAnnotations)
	if rest, err := json.Marshal(kept, json.Deterministic(true)); err == nil && len(kept) > 0 {
		old.Kept[jujumodel.KeyAnnotations] = rest
	}
}

// lettersOf removes a key's case and separators.
func lettersOf(key string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		return -1
	}, key)
}

// checkPolicyTargets checks the applications that apart-from and containers-on name. A policy that only the model has
// may name one that an import has removed, and that is a mistake only if it is to place a unit.
func (e *expansion) checkPolicyTargets() {
	for i := range e.request.Applications {
		r := &e.request.Applications[i]
		app := e.apps[r.Name]
		if e.request.Kubernetes {
			e.checkKubernetesPolicies(r, app.merged)
			continue
		}
		if len(r.ApartFrom) > 0 {
			for _, s := range app.merged.ApartFrom {
				e.checkSeparation(r, s)
			}
		}
		floats := len(app.slots) > max(len(app.present), len(r.To))
		if carrier := app.merged.ContainersOn; carrier != "" && (r.ContainersOn != "" || floats) {
			e.checkCarrier(r, carrier, floats)
		}
	}
}

func (e *expansion) checkKubernetesPolicies(r *provider.ApplicationRequest, merged *provider.Application) {
	if merged.ContainersOn != "" {
		e.mistakes.Add(r.At, "application %s: containers-on needs hosts, and a Kubernetes model has none", r.Name)
	}
	if len(r.Spreads)+len(r.ApartFrom) > 0 {
		e.notice("application %s is on Kubernetes, which places its units, so its spreads and apart-from do nothing", r.Name)
	}
}

func (e *expansion) checkSeparation(r *provider.ApplicationRequest, s provider.Separation) {
	if other := e.namedBy(r, "apart-from", s.Application); other != nil && e.units(other) == 0 {
		e.notice("application %s: apart-from names %s, which has no units to keep away from", r.Name, s.Application)
	}
}

func (e *expansion) checkCarrier(r *provider.ApplicationRequest, name string, floats bool) {
	carrier := e.namedBy(r, "containers-on", name)
	if carrier == nil {
		return
	}
	beside := slices.IndexFunc(carrier.slots, func(s slot) bool { return s.carrier != "" })
	switch {
	case carrier.merged.ContainersOn != "":
		e.mistakes.Add(r.At, "application %s: containers-on names %s, which is itself in containers on %s: name an application with hosts of its own",
			r.Name, name, carrier.merged.ContainersOn)
	case beside >= 0:
		e.mistakes.Add(r.At, "application %s: containers-on names %s, which is placed beside a container on %s: name an application with hosts of its own",
			r.Name, name, carrier.slots[beside].carrier)
	case floats && (isApartFrom(e.apps[r.Name].merged, name) || isApartFrom(carrier.merged, r.Name)):
		e.mistakes.Add(r.At, "application %s: containers-on puts it on the hosts of %s, and apart-from keeps the two apart: remove one", r.Name, name)
	case floats && e.units(carrier) == 0:
		e.mistakes.Add(r.At, "application %s: containers-on names %s, which has no units, and so no hosts", r.Name, name)
	}
}

func isApartFrom(app *provider.Application, other string) bool {
	return slices.ContainsFunc(app.ApartFrom, func(s provider.Separation) bool { return s.Application == other })
}

// namedBy returns the application that a policy names, or nil after a mistake.
func (e *expansion) namedBy(r *provider.ApplicationRequest, policy, name string) *application {
	other := e.apps[name]
	switch {
	case name == r.Name || !provider.ValidName(name):
		// checkApplication has reported it.
	case other == nil || other.merged == nil:
		e.mistakes.Add(r.At, "application %s: %s names %s, and there is no such application%s", r.Name, policy, name, e.applicationHint(name))
	case e.units(other) == 0 && (other.request == nil || !other.request.Principal) && charms.IsSubordinateIn(e.Model, other.merged):
		e.mistakes.Add(r.At, "application %s: %s names %s, a subordinate, which has no units of its own: name its principal", r.Name, policy, name)
	default:
		return other
	}
	return nil
}

func (e *expansion) applicationHint(name string) string {
	switch kind := inventory.DomainKind(strings.ToLower(name)); {
	case len(e.mistakes) >= maxHints:
		return ""
	case kind == inventory.KindZone || kind == inventory.KindRack:
		return "; a kind of domain goes before a colon, as in " + string(kind) + ":ceph-mon"
	case e.specs[name] != nil:
		return "; that is a machine"
	}
	hint := spelling.Hint(name, SortedKeys(e.apps))
	return hint + e.overlayHint(hint == "" && len(e.apps) == 1)
}

// units is how many units an application will have.
func (e *expansion) units(app *application) int { return max(len(app.slots), e.staying(app)) }

// staying is how many of an application's units stay however few the request asks for.
func (e *expansion) staying(app *application) int {
	if e.request.Prune {
		return 0
	}
	return len(app.present)
}
