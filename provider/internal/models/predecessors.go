package models

import (
	"fmt"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
)

// awaitedUnits names the units of a current model that are between a dead machine and its replacement.
func awaitedUnits(model *provider.Model) (names []string) {
	for i := range model.Units {
		if u := &model.Units[i]; u.Down == health.AwaitingReplacement {
			names = append(names, u.Name)
		}
	}
	return names
}

func replacementNotices(model *provider.Model) []string {
	names := awaitedUnits(model)
	if len(names) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("in model %s, what-if and waves count %s as lost: the old machine is down, and the new one is not known to have taken over. "+
		"Bring it up with berth apply, or with the script for Juju and then berth import", model.Name, spelling.And(names))}
}

// unconfirmedNotices names the units that are only planned, of the applications that Juju runs on a selected machine.
func (s *Survey) unconfirmedNotices(model *provider.Model) []string {
	affected := map[string]bool{}
	for i := range model.Units {
		if u := &model.Units[i]; u.Confirmed && s.Takes(u.Machine) {
			affected[u.Application()] = true
		}
	}
	var names []string
	for i := range model.Units {
		if u := &model.Units[i]; !u.Confirmed && affected[u.Application()] {
			names = append(names, u.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("in model %s, no import has found %s in Juju, and only the units that run there add to an allowance", model.Name, spelling.And(names))}
}
