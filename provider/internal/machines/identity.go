package machines

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/placement"
)

// Identify gives the name under which each reported machine is, or will be, stored.
// One that matches nothing by id or name may still be a stored machine under another.
func Identify(tx *state.Tx, fleet *placement.Fleet, reports []inventory.Machine) ([]string, error) {
	names := matchByID(fleet, reports)
	if fleet.Len() == 0 || !slices.ContainsFunc(names, func(name string) bool { return !fleet.Has(name) }) {
		return names, nil
	}
	if err := matchJoined(tx, fleet, reports, names); err != nil {
		return nil, err
	}
	matchTwins(fleet, reports, names)
	return names, nil
}

// matchJoined renames the unknown machines that an agent has joined under another name.
func matchJoined(tx *state.Tx, fleet *placement.Fleet, reports []inventory.Machine, names []string) error {
	joined, err := tx.MachinesWithAgents()
	if err != nil || len(joined) == 0 {
		return err
	}
	for _, name := range names {
		delete(joined, name)
	}
	withClue := indexClues(fleet, joined)
	claims := map[string][]int{}
	for i, name := range names {
		if fleet.Has(name) {
			continue
		}
		// A machine that a source controls is known by its id there.
		if m, found := fleet.Machine(Recognize(&reports[i], nil, withClue)); found && (!m.Controlled() || !reports[i].Controlled()) {
			claims[m.Name] = append(claims[m.Name], i)
		}
	}
	for name, claimants := range claims {
		if len(claimants) == 1 {
			names[claimants[0]] = name
		}
	}
	return nil
}

// matchTwins renames the unknown machines that are the twins of stored ones.
func matchTwins(fleet *placement.Fleet, reports []inventory.Machine, names []string) {
	entries, stored := slices.Collect(fleet.All()), fleet.Len()
	var unknown []int
	controlled := map[string]bool{}
	for i, name := range names {
		if !fleet.Has(name) {
			entries, unknown = append(entries, &reports[i]), append(unknown, i)
		} else if reports[i].Controlled() {
			controlled[name] = true
		}
	}
	for _, twin := range inventory.FindTwins(entries) {
		if twin.Earlier >= stored || twin.Later < stored {
			continue
		}
		i, name := unknown[twin.Later-stored], entries[twin.Earlier].Name
		// Two machines of a source never become one.
		if !fleet.Has(names[i]) && (!reports[i].Controlled() || !controlled[name]) {
			names[i] = name
			controlled[name] = controlled[name] || reports[i].Controlled()
		}
	}
}

// identifyEach is Identify for a list in which no machine may be twice.
func identifyEach(tx *state.Tx, fleet *placement.Fleet, machines []inventory.Machine) ([]string, error) {
	names, err := Identify(tx, fleet, machines)
	if err != nil {
		return nil, err
	}
	var mistakes document.Mistakes
	first := make(map[string]int, min(len(names), fleet.Len()))
	for i, name := range names {
		if !fleet.Has(name) {
			continue
		}
		if other, twice := first[name]; twice {
			mistakes.Add(document.Position{}, "%s and %s are both machine %s of the inventory: keep one entry",
				machines[other].Label(other), machines[i].Label(i), name)
		}
		first[name] = i
	}
	return names, mistakes.Err()
}

// matchByID matches machines by instance id, then by the HOST of manual:HOST, then by name.
func matchByID(fleet *placement.Fleet, reports []inventory.Machine) []string {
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
			byID, byAddress = indexIDs(fleet)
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

func indexIDs(fleet *placement.Fleet) (byID, byAddress map[string]string) {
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

// IdentifyRunning gives a deploy tool's report on each of its hosts, under the name that the inventory has, or will have, for the machine.
func IdentifyRunning(fleet *placement.Fleet, model *provider.Model, running []provider.RunningMachine) map[string]inventory.Machine {
	known := knownIDs(fleet, model)
	reports := make([]inventory.Machine, len(running))
	for i := range running {
		reports[i] = running[i].Machine
	}
	names := matchByID(fleet, reports)
	byHost := make(map[string]inventory.Machine, len(running))
	takenNames, takenIDs := make(map[string]bool, len(running)), map[string]bool{}
	// Those with a known id choose first. Of two with the same id, the later is the living one.
	for _, byID := range []bool{true, false} {
		for i, report := range slices.Backward(reports) {
			name := known[report.InstanceID]
			if (name != "") != byID || takenIDs[report.InstanceID] {
				continue
			}
			if !byID {
				name = names[i]
				if !fleet.Has(name) {
					name = byHostname(fleet, running[i].Hostname, name)
				}
			}
			if takenNames[inventory.NameKey(name)] {
				name += "." + running[i].Host
			}
			report.Name = name
			byHost[running[i].Host] = report
			takenNames[inventory.NameKey(name)] = true
			takenIDs[report.InstanceID] = report.InstanceID != ""
		}
	}
	return byHost
}

// knownIDs maps each id by which a deploy tool may know a machine to its name.
func knownIDs(fleet *placement.Fleet, model *provider.Model) map[string]string {
	known := map[string]string{}
	for m := range fleet.All() {
		known[m.InstanceID] = m.Name
	}
	// A host that was handed over by its address has another id in the tool than in its source.
	for _, m := range model.Deployment.Machines {
		known[m.KnownAs] = m.Name
	}
	for _, h := range model.Former {
		known[h.KnownAs] = h.Machine
	}
	delete(known, "")
	return known
}

func byHostname(fleet *placement.Fleet, hostname, otherwise string) string {
	short, _, _ := strings.Cut(hostname, ".")
	for _, name := range []string{hostname, short} {
		if m, found := fleet.Machine(name); found {
			return m.Name
		}
	}
	return otherwise
}
