package layout

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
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
	switch {
	case !m.request.Prune:
	case m.describesHostsByID():
		m.mapToIDs()
	case m.repeatsKeys() || m.isMetAsRemembered():
		m.mapToRemembered()
	}
	m.mapByName()
	if m.request.Prune && !m.keysAreIDs() {
		m.mapToRemembered()
	}
	m.mapBySimilarity()
}

// repeatsKeys reports whether the request has just the keys that the hosts remember, and cannot mean ids by them:
// an export gives every unit a key.
func (m *mapper) repeatsKeys() bool {
	if !slices.Equal(SortedKeys(m.hostsByKey()), m.unmapped()) {
		return false
	}
	for _, app := range m.apps {
		if slices.ContainsFunc(app.slots[:min(len(app.slots), len(app.present))], func(s slot) bool { return s.key == "" }) {
			return true
		}
	}
	return false
}

// isMetAsRemembered reports whether the model is already what the request asks, if each key means the host that
// remembers it. That holds for a prune that is repeated, which must then change nothing.
func (m *mapper) isMetAsRemembered() bool {
	for _, app := range m.apps {
		if len(app.slots) != len(app.present) {
			return false
		}
	}
	remembered, kept := m.hostsByKey(), map[string]bool{}
	for _, key := range m.unmapped() {
		id := remembered[key]
		if id == "" && len(m.wanted[key]) == 0 || id != "" && !m.hasConstraintsOf(key, id) {
			return false
		}
		kept[id] = true
	}
	for i := range m.Model.Containers {
		kept[m.Model.Containers[i].Host] = true
	}
	return !slices.ContainsFunc(m.Model.Hosts, func(h provider.Host) bool {
		return len(m.carried[h.ID]) == 0 && m.keyOf[h.ID] == "" && !kept[h.ID]
	})
}

// describesHostsByID reports whether every unit has a key, and every key is the id of a host with just those units and
// constraints. So it is in an export, also after an empty host was taken out of it.
func (m *mapper) describesHostsByID() bool {
	for key := range m.specs {
		if _, exists := m.hosts.Find(key); !exists || !slices.Equal(m.wanted[key], m.carried[key]) || !m.hasConstraintsOf(key, key) {
			return false
		}
	}
	return len(m.wanted[""]) == 0
}

func (m *mapper) mapToIDs() {
	for _, key := range m.unmapped() {
		if m.keyOf[key] == "" {
			m.bind(key, key)
		}
	}
}

func (m *mapper) hasConstraintsOf(key, id string) bool {
	return m.Model.Hosts[m.hosts.Position(id)].Constraints.Equal(m.specs[key].Constraints)
}

// mapToRemembered maps keys to the hosts that they had, whatever those carry: with Prune, no other request shares the
// model. Were a key to go to a host that only resembles it, its own might be released.
func (m *mapper) mapToRemembered() {
	remembered := m.hostsByKey()
	for _, key := range m.unmapped() {
		if id := remembered[key]; id != "" && (len(m.wanted[key]) == 0 || !m.wantsNew(key)) {
			m.bind(key, id)
		}
	}
}

// mapByName maps keys to hosts of the same name, where the units agree. A key may be the host's name in an earlier
// bundle or, as in an export, its ID. These differ once Juju has renumbered the hosts, and the interpretation that
// matches more units wins.
func (m *mapper) mapByName() {
	keys := m.unmapped()
	remembered := m.hostsByKey()
	score := func(key, id string) int {
		n := 2 * m.overlap(key, id)
		if n == 0 || m.keyOf[id] != "" {
			return 0
		}
		if m.hasConstraintsOf(key, id) {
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
		// A match by ID alone may be a coincidence, so the host must carry all of the key's units.
		if byID > byKey && score(key, key) > 0 && (id == key || m.overlap(key, key) == len(m.wanted[key])) {
			m.bind(key, key)
		} else if id != "" && (byKey >= byID || id == key) && score(key, id) > 0 {
			m.bind(key, id)
		}
	}
}

// mapBySimilarity greedily maps the remaining keys to the hosts that carry most of their units.
func (m *mapper) mapBySimilarity() {
	keys := m.unmapped()
	if len(keys) == 0 {
		return
	}
	// Hosts that carry the same applications are grouped, so that a key is compared with each group once.
	type kind struct{ ids []string }
	kinds := map[string]*kind{}
	kindsWith := map[string][]*kind{}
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
			id = key
			overlap = m.overlap(key, key)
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
	// The strongest matches go first, so that a weak match cannot take their host.
	strength := make(map[string]int, len(keys))
	for _, key := range keys {
		id, overlap := best(key)
		strength[key] = 2 * overlap
		if id == key {
			strength[key]++
		}
	}
	slices.SortStableFunc(keys, func(a, b string) int { return strength[b] - strength[a] })
	for _, key := range keys {
		if id, overlap := best(key); overlap > 0 {
			m.bind(key, id)
			for _, name := range m.carried[id] {
				spare[name]--
			}
		}
	}
}
