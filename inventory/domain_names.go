package inventory

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// The limits on failure domains. A domain's name has MaxNameLength.
const (
	MaxKindLength     = 32 // in bytes
	MaxMachineDomains = 16 // of one machine, besides its zone
	MaxDomainKinds    = 64 // in a fleet
)

var kindSeparators = strings.NewReplacer("_", "-", " ", "-")

// ParseDomainKind reads a kind, which may be zone. It gives power-feed for Power_Feed.
func ParseDomainKind(text string) (DomainKind, error) {
	kind := DomainKind(kindSeparators.Replace(strings.ToLower(strings.TrimSpace(text))))
	if err := kind.check(); err != nil {
		return "", err
	}
	return kind, nil
}

// ParseDomainKey is ParseDomainKind for a key of Domains, which zone is not.
func ParseDomainKey(text string) (DomainKind, error) {
	kind, err := ParseDomainKind(text)
	if err != nil {
		return "", err
	}
	return kind, kind.checkKey()
}

// check keeps a kind to what KIND-spread, KIND:APP and KIND=NAME can hold, and apart from the other words that stand in its place.
func (k DomainKind) check() error {
	switch {
	case k == poolKey || k == tagsKey || k == "tag" || k == "all":
		return fmt.Errorf("%q is reserved, and cannot be a kind of domain", k)
	case !k.wellFormed():
		return fmt.Errorf("%.60q is not a kind of domain: use a word such as rack or power-feed, of up to %d letters, digits and dashes", k, MaxKindLength)
	}
	return nil
}

func (k DomainKind) checkKey() error {
	if k == KindZone || k == "zones" {
		return errors.New("a machine's zone is given by itself, not among its domains")
	}
	return k.check()
}

func (k DomainKind) wellFormed() bool {
	if k == "" || len(k) > MaxKindLength || k[0] < 'a' || k[len(k)-1] == '-' {
		return false
	}
	for _, c := range []byte(k) {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '-' {
			return false
		}
	}
	return true
}

// ParseDomains reads entries of the form KIND=NAME, or several with commas between them.
// An empty name is kept, for the caller to take as a removal or to refuse.
func ParseDomains(entries ...string) (Domains, error) {
	var domains Domains
	for _, entry := range SplitList(strings.Join(entries, ",")) {
		key, name, found := strings.Cut(entry, "=")
		if !found {
			return nil, fmt.Errorf("%.60q is not KIND=NAME, such as rack=r1", entry)
		}
		kind, err := ParseDomainKey(key)
		if err != nil {
			return nil, err
		}
		name = strings.TrimSpace(name)
		if earlier, given := domains[kind]; given && !strings.EqualFold(earlier, name) {
			return nil, fmt.Errorf("%s is given twice, as %.60q and %.60q", kind, earlier, name)
		}
		if err := CheckDomainName(kind, name); err != nil {
			return nil, err
		}
		domains = domains.Over(Domains{kind: name})
	}
	return domains, nil
}

// CheckDomainName refuses a name that no machine's domain of that kind can have.
func CheckDomainName(kind DomainKind, name string) error {
	var found problems
	found.checkDomainName(kind, name)
	if len(found) > 0 {
		return errors.New(found[0])
	}
	return nil
}

// checkDomainName refuses what would be misread in a list of selectors such as rack=az1/r1. A VM host is named as machines are.
func (p *problems) checkDomainName(kind DomainKind, name string) {
	p.checkName(string(kind), name)
	switch {
	case kind == KindMachine:
	case strings.Contains(name, ","):
		p.add("%s %.*q has a comma, but a machine is in one domain of each kind", kind, MaxNameLength, name)
	case strings.ContainsAny(name, "/="):
		p.add("%s %.*q may not hold / or =", kind, MaxNameLength, name)
	}
}

func validateDomains(p *problems, key string, value reflect.Value) {
	if value.IsNil() {
		return
	}
	domains, _ := reflect.TypeAssert[Domains](value)
	if len(domains) > MaxMachineDomains {
		p.add("%s has %d entries, over the limit of %d", key, len(domains), MaxMachineDomains)
		return
	}
	first := len(*p)
	for kind, name := range domains {
		if err := kind.checkKey(); err != nil {
			p.add("%v", err)
		} else if name == "" {
			p.add("its %s has no name", kind)
		} else {
			p.checkDomainName(kind, name)
		}
	}
	slices.Sort((*p)[first:])
}

// Normalized spells the kinds as berth compares them, trims the names, and drops the empty ones, which are unknown.
func (d Domains) Normalized() (Domains, error) {
	if len(d) == 0 {
		return nil, nil
	}
	if d.isNormal() {
		return d, nil
	}
	var normal Domains
	for _, key := range slices.Sorted(maps.Keys(d)) {
		kind, err := ParseDomainKey(string(key))
		if err != nil {
			return d, err
		}
		if normal[kind] != "" {
			return d, fmt.Errorf("%s is given twice", kind)
		}
		if name := strings.TrimSpace(d[key]); name != "" {
			if normal == nil {
				normal = Domains{}
			}
			normal[kind] = name
		}
	}
	return normal, nil
}

func (d Domains) isNormal() bool {
	for kind, name := range d {
		if kind.checkKey() != nil || name == "" || name != strings.TrimSpace(name) {
			return false
		}
	}
	return true
}
