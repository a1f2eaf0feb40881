package layout

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
)

// mapper decides which of the model's hosts each declared host is.
type mapper struct {
	*expansion
	wanted  map[string][]string // by key, the sorted applications of the units placed there
	carried map[string][]string // the same by host ID, for the units that are there
	keyOf   map[string]string   // by host ID, the key that is mapped to it
}

// mapHosts fills in hostOf and machineOf. A key in neither becomes a new host.
func (e *expansion) mapHosts(isMachine func(string) bool) {
	m := mapper{e, map[string][]string{}, map[string][]string{}, map[string]string{}}
	if len(e.specs)+len(e.request.MapMachines.Pairs) == 0 {
		return
	}
	for _, name := range SortedKeys(e.apps) {
		for _, s := range e.apps[name].slots {
			m.wanted[s.key] = append(m.wanted[s.key], name)
		}
		for _, u := range e.apps[name].present {
			host := e.Model.Units[u].Host
			m.carried[host] = append(m.carried[host], name)
		}
	}
	for key, id := range e.hostOf {
		m.keyOf[id] = key
	}
	m.mapExplicitly(isMachine)
	m.mapByUnits()
	looksExported := m.keysAreIDs() || m.describesHostsByID()
	m.mapToEmptyHosts()
	m.isExport = looksExported && m.mapsEachKeyToItself()
}

// mapsEachKeyToItself reports whether every key is, or will be, the id of its host.
func (m *mapper) mapsEachKeyToItself() bool {
	for key := range m.specs {
		if _, taken := m.hosts.Find(key); m.hostOf[key] != key && (taken || m.hostOf[key] != "") {
			return false
		}
	}
	return true
}

func (m *mapper) bind(key, id string) {
	m.hostOf[key], m.keyOf[id] = id, key
}

// unmapped lists the keys that have neither a host nor a machine yet.
func (m *mapper) unmapped() []string {
	return slices.DeleteFunc(SortedKeys(m.specs), func(key string) bool { return m.hostOf[key] != "" || m.machineOf[key] != "" })
}

// mapExplicitly applies the request's MapMachines.
func (m *mapper) mapExplicitly(isMachine func(string) bool) {
	mapping := m.request.MapMachines
	if len(mapping.Pairs) == 0 && !mapping.Existing {
		return
	}
	hostOn := make(map[string]string, len(m.Model.Hosts))
	for _, h := range m.Model.Hosts {
		hostOn[strings.ToLower(h.Machine)] = h.ID
	}
	keyOn := map[string]string{}
	// assign maps key to the host or machine called name. If another key already has that, it returns that key
	// instead.
	assign := func(key, name string) (otherKey string, found bool) {
		machine := strings.ToLower(name)
		id := hostOn[machine]
		if _, isHost := m.hosts.Find(name); isHost {
			id = name
		}
		switch {
		case id == "" && !isMachine(name):
			return "", false
		case m.keyOf[id] != "" || keyOn[machine] != "":
			return m.keyOf[id] + keyOn[machine], true
		case id != "":
			m.bind(key, id)
		default:
			m.machineOf[key], keyOn[machine] = name, key
		}
		return "", true
	}
	nowhere := document.Position{}
	for _, key := range SortedKeys(mapping.Pairs) {
		name := mapping.Pairs[key]
		if m.specs[key] == nil {
			m.mistakes.Add(nowhere, "cannot map %s=%s: the bundle has no machine %s%s", key, name, key, spelling.Hint(key, SortedKeys(m.specs)))
			continue
		}
		if strings.EqualFold(name, provider.NewHost) {
			continue
		}
		otherKey, found := assign(key, name)
		if !found {
			m.mistakes.Add(nowhere, "cannot map %s=%s: the model has no host %s, and the inventory no such machine", key, name, name)
		} else if otherKey != "" {
			m.mistakes.Add(nowhere, "cannot map both %s and %s to %s: two hosts never share a machine", otherKey, key, name)
		}
	}
	for _, key := range m.unmapped() {
		if _, paired := mapping.Pairs[key]; mapping.Existing && !paired {
			otherKey, found := assign(key, key)
			if !found || otherKey != "" {
				m.notice("machine %s has no existing host of that name to map to", key)
			}
		}
	}
}

func (m *mapper) wantsNew(key string) bool {
	return m.request.MapMachines.New || strings.EqualFold(m.request.MapMachines.Pairs[key], provider.NewHost)
}

// mapToEmptyHosts maps the remaining keys to the empty hosts of the same name. A host of that name that carries
// other applications is reported as a mistake.
func (m *mapper) mapToEmptyHosts() {
	remembered := m.hostsByKey()
	keysAreIDs := m.keysAreIDs()
	for _, key := range m.unmapped() {
		unused := len(m.wanted[key]) == 0
		at, exists := m.hosts.Find(key)
		id := remembered[key]
		if keysAreIDs && exists {
			id = key
		}
		// A key with no units cannot be recognised by them, so it keeps the host that it had.
		if id != "" && (unused || len(m.carried[id]) == 0 && !m.wantsNew(key)) && m.keyOf[id] == "" {
			m.bind(key, id)
			continue
		}
		switch {
		case !exists || m.keyOf[key] != "" || m.wantsNew(key):
		case m.isEmpty(&m.Model.Hosts[at]) || unused && m.Model.Hosts[at].Constraints.Equal(m.specs[key].Constraints):
			m.bind(key, key)
		case m.Model.Hosts[at].Named:
			m.mistakes.Add(m.specs[key].At, "machine %s: the model's host %s carries only other applications (%s); "+
				"give --map-machines %s=%s to share it, or %s=new for a host of its own",
				key, key, strings.Join(slices.Compact(slices.Clone(m.carried[key])), ", "), key, key, key)
		}
	}
}

// isEmpty reports whether a host is there to be filled. One whose id berth made up for a dropped application is not:
// that a key has the same number is a coincidence.
func (m *mapper) isEmpty(h *provider.Host) bool {
	return len(m.carried[h.ID]) == 0 && (h.Named || !m.vacated[h.ID])
}

// keysAreIDs reports whether the request declares every host under its id, as an
// export does. What earlier requests called the hosts would then only mislead.
func (m *mapper) keysAreIDs() bool {
	return !slices.ContainsFunc(m.Model.Hosts, func(h provider.Host) bool {
		spec := m.specs[h.ID]
		return spec == nil || m.keyOf[h.ID] != h.ID && (len(m.carried[h.ID]) > 0 || !h.Constraints.Equal(spec.Constraints))
	})
}

// hostsByKey finds hosts by what earlier requests called them. Where two had
// the same key, it is the one that carries more of that key's units.
func (m *mapper) hostsByKey() map[string]string {
	ids := map[string]string{}
	for i := range m.Model.Hosts {
		h := &m.Model.Hosts[i]
		if h.Key != "" && m.keyOf[h.ID] == "" && (ids[h.Key] == "" || m.overlap(h.Key, h.ID) >= m.overlap(h.Key, ids[h.Key])) {
			ids[h.Key] = h.ID
		}
	}
	return ids
}

// noteUnusedMappings tells the operator of a mapping that came too late to matter.
func (e *expansion) noteUnusedMappings() {
	for _, key := range SortedKeys(e.machineOf) {
		if e.hostOf[key] == "" {
			e.notice("machine %s is not put on %s: its units are in the model already, and units never move", key, e.machineOf[key])
		}
	}
}
