package engine

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/placement"
)

// lookalikes finds the machine that an agent and another source both tell of, under whatever names.
type lookalikes struct {
	byClue map[string][]*inventory.Machine
	taken  map[string]bool
}

// lookalikes indexes the machines that have an agent, or those that have none.
func (s *session) lookalikes(fleet *placement.Fleet, withAgent bool) (*lookalikes, error) {
	agents, err := s.tx.Roll()
	if err != nil {
		return nil, err
	}
	hasAgent := make(map[string]bool, len(agents))
	for _, agent := range agents {
		hasAgent[agent.Machine] = true
	}
	l := &lookalikes{byClue: map[string][]*inventory.Machine{}, taken: map[string]bool{}}
	for m := range fleet.All() {
		if hasAgent[m.Name] != withAgent {
			continue
		}
		clues := append(macs(m), "name "+m.Name, "host "+m.Name, "host "+m.Address, "host "+inventory.ManualHost(m.InstanceID))
		if label, qualified := hostLabel(m.Name); qualified {
			clues = append(clues, "label "+label)
		}
		for _, clue := range clues {
			if clue = strings.ToLower(clue); clue != "host " {
				l.byClue[clue] = append(l.byClue[clue], m)
			}
		}
	}
	return l, nil
}

// identify is the function of that name, but a machine that seems new may turn out to be one that an agent has joined.
func (s *session) identify(fleet *placement.Fleet, reports []inventory.Machine) ([]string, error) {
	names := identify(fleet, reports)
	if !slices.ContainsFunc(names, func(name string) bool { return !fleet.Has(name) }) {
		return names, nil
	}
	joined, err := s.lookalikes(fleet, true)
	if err != nil || len(joined.byClue) == 0 {
		return names, err
	}
	for _, name := range names {
		joined.take(name)
	}
	claims := map[string][]int{}
	for i, name := range names {
		if fleet.Has(name) {
			continue
		}
		// A machine that a source controls is known by its id there.
		if m, found := fleet.Machine(joined.find(&reports[i], nil)); found && (!m.Controlled() || !reports[i].Controlled()) {
			claims[m.Name] = append(claims[m.Name], i)
		}
	}
	for name, claimants := range claims {
		if len(claimants) == 1 {
			names[claimants[0]] = name
		}
	}
	return names, nil
}

// hostLabel gives the first part of a name like node01.example.
func hostLabel(name string) (label string, qualified bool) {
	if _, err := netip.ParseAddr(name); err == nil {
		return name, false
	}
	label, _, qualified = strings.Cut(name, ".")
	return label, qualified
}

func macs(m *inventory.Machine) []string {
	var found []string
	for _, nic := range m.NICs {
		if strings.Trim(nic.MAC, "0:") != "" {
			found = append(found, strings.ToLower(nic.MAC))
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// find names the one machine that the best clue points to, if there is one.
// Network cards are the best clue, and where both sides know them they can also rule a namesake out.
func (l *lookalikes) find(m *inventory.Machine, addresses []string) string {
	own := macs(m)
	hosts := []string{"host " + m.Name, "host " + m.Address, "host " + inventory.ManualHost(m.InstanceID)}
	for _, address := range addresses {
		hosts = append(hosts, "host "+address)
	}
	short := "label " + m.Name
	if label, qualified := hostLabel(m.Name); qualified {
		short = "name " + label
	}
	for _, clues := range [][]string{own, {"name " + m.Name}, hosts, {short}} {
		var found []string
		for _, clue := range clues {
			for _, other := range l.byClue[strings.ToLower(clue)] {
				if !l.taken[other.Name] && !slices.Contains(found, other.Name) && sameCards(own, macs(other)) {
					found = append(found, other.Name)
				}
				if len(found) > 1 {
					break
				}
			}
		}
		if len(found) == 1 {
			return found[0]
		}
	}
	return ""
}

// sameCards asks for most of the shorter list, since some management controllers give every machine one same address.
func sameCards(a, b []string) bool {
	shared := 0
	for _, mac := range a {
		if _, found := slices.BinarySearch(b, mac); found {
			shared++
		}
	}
	return len(a) == 0 || len(b) == 0 || 2*shared > min(len(a), len(b))
}

// take keeps a machine from being found again.
func (l *lookalikes) take(name string) { l.taken[name] = true }

// identify gives the name under which each reported machine is, or will be,
// stored. Machines match by instance id, then by the HOST of manual:HOST, then by name.
func identify(fleet *placement.Fleet, reports []inventory.Machine) []string {
	var byID, byAddress map[string]string
	names := make([]string, len(reports))
	for i := range reports {
		report := &reports[i]
		namesake, known := fleet.Machine(report.Name)
		if known && namesake.InstanceID == report.InstanceID {
			names[i] = namesake.Name
			continue
		}
		if byID == nil {
			byID, byAddress = identities(fleet)
		}
		host := inventory.ManualHost(report.InstanceID)
		switch enlisted, isName := fleet.Machine(host); {
		case byID[report.InstanceID] != "":
			names[i] = byID[report.InstanceID]
		case isName:
			names[i] = enlisted.Name
		case byAddress[inventory.NameKey(host)] != "":
			names[i] = byAddress[inventory.NameKey(host)]
		case !known && byID["manual:"+report.Address] != "":
			names[i] = byID["manual:"+report.Address]
		case !known:
			names[i] = report.Name
		case namesake.Controlled() && report.Controlled() && namesake.Source != report.Source:
			// Two sources can each have a node01.
			names[i] = report.Name + "." + report.Source
		default:
			names[i] = namesake.Name
		}
	}
	return names
}

func identities(fleet *placement.Fleet) (byID, byAddress map[string]string) {
	byID, byAddress = map[string]string{}, map[string]string{}
	for m := range fleet.All() {
		if m.InstanceID != "" {
			byID[m.InstanceID] = m.Name
		}
		if m.Address != "" {
			byAddress[inventory.NameKey(m.Address)] = m.Name
		}
	}
	return byID, byAddress
}
