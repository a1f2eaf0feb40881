package inventory

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Kinds lists the kinds in the order of CompareKinds.
func (d Domains) Kinds() []DomainKind { return slices.SortedFunc(maps.Keys(d), CompareKinds) }

// String gives "rack=r1,power=feed-a", which ParseDomains reads.
func (d Domains) String() string {
	var parts []string
	for _, kind := range d.Kinds() {
		parts = append(parts, string(kind)+"="+d[kind])
	}
	return strings.Join(parts, ",")
}

// Over gives these domains, and the others of the kinds that these lack.
func (d Domains) Over(others Domains) Domains {
	switch {
	case len(others) == 0:
		return d
	case len(d) == 0:
		return others
	}
	joined := maps.Clone(others)
	maps.Copy(joined, d)
	return joined
}

// Without leaves out some kinds. It is nil if no other is left.
func (d Domains) Without(kinds ...DomainKind) Domains {
	for _, kind := range kinds {
		if _, has := d[kind]; has {
			d = maps.Clone(d)
			delete(d, kind)
		}
	}
	if len(d) == 0 {
		return nil
	}
	return d
}

// DomainsPool lets machines with equal domains share one map, which is about as large as the rest of a machine.
// Its zero value is ready, and safe for concurrent use.
type DomainsPool struct {
	mutex  sync.Mutex
	byHash map[uint64]Domains
	byJSON map[string]Domains
}

var domainsSeed = maphash.MakeSeed()

// Share returns the pool's map that equals the given one.
func (p *DomainsPool) Share(domains Domains) Domains {
	if len(domains) == 0 {
		return nil
	}
	var hash uint64 // a sum, since a map has no order
	for kind, name := range domains {
		hash += maphash.Comparable(domainsSeed, [2]string{string(kind), name})
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if known := p.byHash[hash]; maps.Equal(known, domains) {
		return known
	}
	if p.byHash == nil {
		p.byHash = map[uint64]Domains{}
	}
	p.byHash[hash] = domains
	return domains
}

// Unmarshalers decodes each spelling of some domains once, so that a large fleet does not make a map for each machine only to drop it.
func (p *DomainsPool) Unmarshalers() *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(dec *jsontext.Decoder, domains *Domains) error {
		text, err := dec.ReadValue()
		if err != nil {
			return err
		}
		p.mutex.Lock()
		defer p.mutex.Unlock()
		known, found := p.byJSON[string(text)]
		if !found {
			var decoded Domains
			if err := json.Unmarshal(text, &decoded); err != nil {
				return err
			}
			if p.byJSON == nil {
				p.byJSON = map[string]Domains{}
			}
			known, p.byJSON[string(text)] = decoded, decoded
		}
		*domains = known
		return nil
	})
}

// Path gives "az1/r2" for a rack in a zone, as a selector writes it, and otherwise the name.
func (d Domain) Path() string {
	if d.Zone == "" || strings.EqualFold(d.Zone, DefaultZone) {
		return d.Name
	}
	return d.Zone + "/" + d.Name
}
