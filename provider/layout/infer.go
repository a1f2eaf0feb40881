package layout

import (
	"slices"
	"strings"
)

// overlap counts the units placed on a key that a host already carries.
func (m *mapper) overlap(key, id string) int {
	n := 0
	for wanted, carried := m.wanted[key], m.carried[id]; len(wanted) > 0 && len(carried) > 0; {
		order := CompareIDs(wanted[0], carried[0])
		if order == 0 {
			n++
		}
		if order <= 0 {
			wanted = wanted[1:]
		}
		if order >= 0 {
			carried = carried[1:]
		}
	}
	return n
}

// mapByUnits gives each key the host that already carries the units placed there.
func (m *mapper) mapByUnits() {
	if len(m.Model.Units) == 0 {
		return
	}
	m.mapByName()
	m.mapByLikeness()
}

// mapByName trusts names where units bear them out. The keys are those of an
// earlier bundle or, as in an export, the hosts' ids; after Juju has renumbered
// the hosts these differ, and the reading that explains more is taken.
func (m *mapper) mapByName() {
	keys, remembered := m.unmapped(), m.hostsByKey()
	score := func(key, id string) int {
		n := 2 * m.overlap(key, id)
		if n == 0 || m.keyOf[id] != "" {
			return 0
		}
		if m.Model.Hosts[m.hosts[id]].Constraints.Equal(m.specs[key].Constraints) {
			n++
		}
		return n
	}
	byID, byKey := 0, 0
	for _, key := range keys {
		byID += score(key, key)
		if id := remembered[key]; id != "" {
			byKey += score(key, id)
		}
	}
	for _, key := range keys {
		id := remembered[key]
		// A host known only by a number may be anyone's, so it must carry all that the key does.
		if byID > byKey && score(key, key) > 0 && (id == key || m.overlap(key, key) == len(m.wanted[key])) {
			m.take(key, key)
		} else if id != "" && (byKey >= byID || id == key) && score(key, id) > 0 {
			m.take(key, id)
		}
	}
}

// mapByLikeness pairs the remaining keys with the hosts that carry most of their units.
func (m *mapper) mapByLikeness() {
	keys := m.unmapped()
	if len(keys) == 0 {
		return
	}
	// Hosts that carry the same are compared with a key once, not one by one.
	type kind struct{ ids []string }
	kinds, kindsWith := map[string]*kind{}, map[string][]*kind{}
	// spare is how many of an application's units are left for keys to claim,
	// once those that are meant to have hosts of their own are set aside.
	spare := map[string]int{}
	for _, name := range m.wanted[""] {
		spare[name]--
	}
	for i := range m.Model.Hosts {
		id := m.Model.Hosts[i].ID
		if m.keyOf[id] != "" {
			continue
		}
		signature := strings.Join(m.carried[id], " ")
		isNew := kinds[signature] == nil
		if isNew {
			kinds[signature] = &kind{}
		}
		kinds[signature].ids = append(kinds[signature].ids, id)
		for _, name := range m.carried[id] {
			spare[name]++
			if isNew {
				kindsWith[name] = append(kindsWith[name], kinds[signature])
			}
		}
	}
	best := func(key string) (id string, overlap int) {
		if m.keyOf[key] == "" {
			id, overlap = key, m.overlap(key, key)
		}
		for _, name := range m.wanted[key] {
			for _, k := range kindsWith[name] {
				for len(k.ids) > 0 && m.keyOf[k.ids[0]] != "" {
					k.ids = k.ids[1:]
				}
				if spare[name] <= 0 || len(k.ids) == 0 || overlap == len(m.wanted[key]) {
					continue
				}
				if n := m.overlap(key, k.ids[0]); n > overlap {
					id, overlap = k.ids[0], n
				}
			}
		}
		return id, overlap
	}
	// The surest go first, so that a key with little to go on cannot take their host.
	sureness := make(map[string]int, len(keys))
	for _, key := range keys {
		id, overlap := best(key)
		if sureness[key] = 2 * overlap; id == key {
			sureness[key]++
		}
	}
	slices.SortStableFunc(keys, func(a, b string) int { return sureness[b] - sureness[a] })
	for _, key := range keys {
		if id, overlap := best(key); overlap > 0 {
			m.take(key, id)
			for _, name := range m.carried[id] {
				spare[name]--
			}
		}
	}
}
