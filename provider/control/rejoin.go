package control

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/state"
)

// suspects names the machines with an agent that a host may be, by its name and its cards.
func suspects(directory state.Directory, host *inventory.Machine) (names []string) {
	if m, _ := directory.Machine(host.Name); directory.HasAgent(m.Name) {
		names = append(names, m.Name)
	}
	var crowded []inventory.Clue
	cards := host.CardClues()
	for _, card := range cards {
		var sharers []string
		for m := range directory.WithClue(card, directory.HasAgent) {
			sharers = append(sharers, m.Name)
			if len(sharers) > inventory.MaxSharers {
				crowded, sharers = append(crowded, card), nil
				break
			}
		}
		names = append(names, sharers...)
	}
	if len(cards) > 0 && len(crowded) == len(cards) {
		// Only their agents' records can tell a host from its clones, and reading all would slow every join.
		isHeld := func(name string) bool { return directory.IsHeld(name) && directory.HasAgent(name) }
		for m := range directory.WithClue(crowded[len(crowded)-1], isHeld) {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// lookalike is a machine with an agent that a joining host may be.
type lookalike struct {
	machine inventory.Machine
	agent   access.Agent
	// proven is set if only an exact clone could look the same.
	proven   bool
	sameName bool
}

// compare reports whether a host looks like a machine.
func compare(request JoinRequest, m inventory.Machine, agent access.Agent) (lookalike, bool) {
	host, was, now := &request.Report.machine, agent.Host, request.Host
	cards := inventory.CompareCards(host, &m)
	sameFirmware := now.Firmware != "" && now.Firmware == was.Firmware
	sameName := strings.EqualFold(host.Name, m.Name) || strings.EqualFold(host.Name, agent.HostName)
	l := lookalike{machine: m, agent: agent, sameName: sameName}
	switch {
	case cards == inventory.SamePhysical || sameFirmware && cards != inventory.OtherCards:
		l.proven = true
		return l, true
	case differ(was.Firmware, now.Firmware):
		return l, false
	case cards == inventory.OtherCards:
		// Some makers give a whole batch of boards one UUID.
		return l, sameFirmware && sameName && !differ(was.MachineID, now.MachineID)
	case !agent.Stale && differ(was.MachineID, now.MachineID):
		// Installing a system takes longer than an agent does to go stale.
		return l, false
	}
	return l, sameName || cards == inventory.SameVirtual && host.Address != "" && host.Address == m.Address
}

func differ(a, b string) bool { return a != "" && b != "" && a != b }

// guarded reports whether a second record of the machine would hide something that stands against its use.
func (l *lookalike) guarded() bool {
	// What an agent detects, the new one will too.
	marked := slices.ContainsFunc(l.machine.Uses, func(u inventory.Use) bool { return u.Kind != inventory.UseDetected })
	return needsAdopt(&l.machine) || l.machine.Cordoned || marked
}

// replaceable reports whether a host that looks like this machine alone may take its agent's place.
func (l *lookalike) replaceable(host api.Host, adopt bool) bool {
	switch {
	case needsAdopt(&l.machine) && !adopt:
		return false
	case l.agent.Stale:
		return true
	case differ(l.agent.Host.Boot, host.Boot):
		return false // it may be a clone, running beside the original
	}
	return l.proven && l.sameName || adopt && l.guarded()
}

// recognizeJoined makes a host that has lost its key the machine that it was, or refuses it if that is in doubt and the machine is guarded.
// Its answer is zero if the host may be a new machine.
func recognizeJoined(tx *state.Tx, directory state.Directory, request JoinRequest, adopt bool) (Admission, error) {
	names := suspects(directory, &request.Report.machine)
	if len(names) == 0 {
		return Admission{}, nil
	}
	agents, err := tx.AgentsOf(names)
	if err != nil {
		return Admission{}, err
	}
	var found []lookalike
	for _, name := range names {
		m, _ := directory.Machine(name)
		if l, alike := compare(request, m, agents[name]); alike {
			found = append(found, l)
		}
	}
	if len(found) == 1 && found[0].replaceable(request.Host, adopt) {
		return Admission{Machine: found[0].machine.Name}, nil
	}
	for _, l := range found {
		if l.guarded() {
			return refuse(api.Denied, "this host looks like machine %s, which has joined before and is not free (%s): "+
				"if it is that machine, join with a token from berth token --machine %[1]s; if it is another, with one from berth token --machine NEW-NAME",
				l.machine.Name, cmp.Or(strings.Join(l.machine.WhyNotFree(), "; "), "source "+l.machine.Source+" controls it"))
		}
	}
	return Admission{}, nil
}
