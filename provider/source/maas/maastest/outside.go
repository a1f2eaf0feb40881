package maastest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth-project/berth/provider/source/maas"
)

// The methods in this file play MAAS's other users. Each does what MAAS would, and reports whether MAAS would allow it:
// if the machine is deleted, or its status is wrong, nothing changes.

// play applies an action to a machine that exists.
func (s *Server) play(id string, action func(*Machine) bool) (done bool) {
	s.Edit(id, func(m *Machine) { done = m != nil && action(m) })
	return done
}

// Allocate has a user take a Ready machine. agent is empty for one who works by hand.
func (s *Server) Allocate(id, user, agent string) bool {
	return s.play(id, func(m *Machine) bool {
		if m.Status != maas.StatusReady {
			return false
		}
		m.Take(user, agent)
		return true
	})
}

// Deploy has a user take a Ready machine, and install it.
func (s *Server) Deploy(id, user, agent string) bool {
	return s.Allocate(id, user, agent) && s.play(id, func(m *Machine) bool {
		m.beginDeployment("noble")
		m.Failure, m.UserData = "", ""
		m.Finish()
		return true
	})
}

// JujuDeploy has Juju take a Ready machine as a user. Its provider gives the model's UUID as the agent name, and adds
// its annotations once the deployment has begun.
func (s *Server) JujuDeploy(id, user, modelUUID string) bool {
	return s.Deploy(id, user, modelUUID) && s.play(id, func(m *Machine) bool {
		annotations := map[string]string{}
		maps.Copy(annotations, m.Annotations)
		annotations["juju-model-uuid"] = modelUUID
		annotations["juju-controller-uuid"] = "c0ffee00-0000-4000-8000-000000000000"
		annotations["juju-machine-id"] = fmt.Sprint("default-machine-", m.number)
		m.Annotations = annotations
		return true
	})
}

// Release has an admin release a machine, to the end.
func (s *Server) Release(id string) bool {
	return s.play(id, func(m *Machine) bool {
		if !slices.Contains(releasable, m.Status) {
			return false
		}
		m.log("User releasing node", "admin", "")
		m.Free()
		return true
	})
}

// Reinstall has an admin release a machine, and a user then deploy it.
func (s *Server) Reinstall(id, user, agent string) bool {
	return s.Release(id) && s.Deploy(id, user, agent)
}

// MarkBroken has an admin mark a machine Broken. That begins a release, which clears its agent name, but ends the release
// only if the machine is off: so one that was on keeps its annotations, and from MAAS 3.6 its owner.
func (s *Server) MarkBroken(id string) bool {
	return s.play(id, func(m *Machine) bool {
		if m.Status == maas.StatusBroken {
			return false
		}
		m.log("User marking node broken", "admin", "")
		if m.Status != maas.StatusRescue {
			m.previous = m.Status
		}
		switch {
		case m.Status == maas.StatusAllocated:
			m.Free()
		case slices.Contains(releasable, m.Status):
			m.beginRelease()
		}
		m.Status, m.StatusMessage = maas.StatusBroken, ""
		if !s.options.since("3.6") {
			m.Owner = ""
		}
		return true
	})
}

// MarkFixed has an admin mark a Broken machine fixed. If it was Deployed it is so again, with no image named and
// whatever owner it has left. Any other becomes Ready, and keeps its annotations.
func (s *Server) MarkFixed(id string) bool {
	return s.play(id, func(m *Machine) bool {
		if m.Status != maas.StatusBroken {
			return false
		}
		m.log("User marking node fixed", "admin", "")
		m.OS, m.Series = "", ""
		if m.previous == maas.StatusDeployed {
			m.Status = maas.StatusDeployed
		} else {
			m.Status, m.Owner = maas.StatusReady, ""
		}
		return true
	})
}

// Rescue has a user boot a Deployed or Broken machine into Rescue mode, which makes that user its owner.
func (s *Server) Rescue(id, user string) bool {
	return s.play(id, func(m *Machine) bool {
		if m.Status != maas.StatusDeployed && m.Status != maas.StatusBroken {
			return false
		}
		m.log("User starting rescue mode", user, "")
		m.previous = m.Status
		m.Status, m.StatusMessage = maas.StatusRescue, ""
		m.Owner = user
		return true
	})
}

// ExitRescue ends Rescue mode. A machine that was Deployed stays with the user who rescued it.
func (s *Server) ExitRescue(id string) bool {
	return s.play(id, func(m *Machine) bool {
		if m.Status != maas.StatusRescue {
			return false
		}
		m.Status = m.previous
		if m.Status != maas.StatusDeployed {
			m.Owner = ""
		}
		return true
	})
}

// PadLog adds to a machine's log some events that change nothing, as a failing power query does.
func (s *Server) PadLog(id string, events int) bool {
	return s.play(id, func(m *Machine) bool {
		for range events {
			m.log("Failed to query node's BMC", "", "")
		}
		return true
	})
}

// Transfer gives a machine that has an owner to another user, as deleting its owner does. Nothing else about it changes.
func (s *Server) Transfer(id, user string) bool {
	return s.play(id, func(m *Machine) bool {
		if m.Owner == "" {
			return false
		}
		m.Owner = user
		return true
	})
}
