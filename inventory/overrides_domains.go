package inventory

import (
	"maps"
	"strings"
)

// domainsKey stands for all of a machine's domains among the keys of its overrides, and DomainOverrideKey for one.
const domainsKey = "domains"

// DomainOverrideKey gives domains.rack for rack, as Machine.Overridden lists it and an edit resets it.
func DomainOverrideKey(kind DomainKind) string { return domainsKey + "." + string(kind) }

func (o Overrides) domains() Domains {
	if o.Domains == nil {
		return nil
	}
	return *o.Domains
}

func (o Overrides) applyDomains(domains Domains) Domains {
	domains = o.domains().Over(domains)
	for kind, name := range o.domains() {
		if name == "" {
			domains = domains.Without(kind)
		}
	}
	return domains
}

// editDomains gives the domains that follow an edit, the keys that it changes, and the keys to reset that are not about domains.
func (o Overrides) editDomains(set Overrides, reset []string) (edited *Domains, changed, others []string, err error) {
	now := Domains{}
	maps.Copy(now, o.domains())
	for _, key := range reset {
		text, isKind := strings.CutPrefix(key, domainsKey+".")
		switch {
		case key == domainsKey:
			clear(now)
		case isKind:
			kind, err := ParseDomainKey(text)
			if err != nil {
				return nil, nil, nil, err
			}
			delete(now, kind)
		default:
			others = append(others, key)
		}
	}
	for _, key := range set.domains().Kinds() {
		kind, err := ParseDomainKey(string(key))
		if err != nil {
			return nil, nil, nil, err
		}
		now[kind] = strings.TrimSpace(set.domains()[key])
	}
	for _, kind := range now.Over(o.domains()).Kinds() {
		before, wasSet := o.domains()[kind]
		if after, isSet := now[kind]; before != after || wasSet != isSet {
			changed = append(changed, DomainOverrideKey(kind))
		}
	}
	if len(now) == 0 {
		return nil, changed, others, nil
	}
	return &now, changed, others, nil
}
