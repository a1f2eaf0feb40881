package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/profiles/order"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
)

// errand is a furnishing, with how far its agent has come.
type errand struct {
	store.Furnishing
	machine string
	// result is the agent's answer. Without one, why says what is in the way.
	result *order.Outcome
	why    string
	stage  stage
}

const lacksAgent = "%s has no agent (berth enlist adds one)"

type stage int

const (
	noAgent  stage = iota // the machine has none
	cutOff                // it is stale, or no server runs
	unheard               // it has not said that it has the order
	working               // it has
	noLXD                 // it found none
	answered              // with a result, or else with why it has none
)

// errands returns a model's errands, by machine.
func (s *session) errands(model string) (map[string]*errand, error) {
	if s.tx == nil {
		return nil, nil
	}
	stored, err := s.tx.Furnishings()
	errands := map[string]*errand{}
	for machine, f := range stored {
		if f.Model == model {
			errands[machine] = &errand{Furnishing: f, machine: machine}
		}
	}
	if err != nil || len(errands) == 0 {
		return nil, err
	}
	return errands, s.hear(errands)
}

// hear fills in what the agents have said of some errands.
func (s *session) hear(errands map[string]*errand) error {
	agents, err := s.tx.AgentsOf(slices.Collect(maps.Keys(errands)))
	if err != nil {
		return err
	}
	servers, err := store.Servers.All(s.tx)
	serving := slices.ContainsFunc(slices.Collect(maps.Values(servers)), func(server store.Server) bool { return !server.Stopped })
	for machine, e := range errands {
		agent, joined := agents[machine]
		at := func(stage stage, why string) { e.stage, e.why = stage, fmt.Sprintf(why, machine) }
		switch said := agent.Outcome.LXD; {
		case !joined:
			at(noAgent, lacksAgent)
		case agent.Stale:
			at(cutOff, "the agent of %s is silent")
		case !serving:
			at(cutOff, "the agent of %s is out of reach, since berth serve is not running")
		case said == nil || said.Serial != e.Serial:
			at(unheard, "the agent of %s has not answered (is berth serve running?)")
		case said.Missing:
			at(noLXD, "%s has no LXD")
		case said.Error != "":
			e.stage, e.why = answered, machine+": "+said.Error
		case said.Result == nil:
			at(working, "the agent of %s is at work")
		default:
			e.stage, e.result = answered, said.Result
		}
	}
	return err
}

// status returns what the agent has said of an instance, or nil.
func (e *errand) status(name string) *order.Status {
	if e.result != nil {
		if at := slices.IndexFunc(e.result.Instances, func(s order.Status) bool { return s.Name == name }); at >= 0 {
			return &e.result.Instances[at]
		}
	}
	return nil
}

// orders reports whether an errand names an instance.
func (e *errand) orders(name string) bool {
	return e != nil && slices.ContainsFunc(e.Order.Instances, func(i order.Instance) bool { return i.Name == name })
}

// show puts on a container what its agent has said.
func (e *errand) show(c *provider.Container) {
	s := e.status(c.InstanceID)
	if s == nil {
		if c.State == provider.Deploying || e.stage != unheard && e.stage != working {
			c.Cause = e.why
		}
		return
	}
	switch showStatus(&c.Instance, s); {
	case !c.Owned:
	case s.State == order.Running && c.State == provider.Deploying && s.Error == "":
		c.State = provider.Ready
	case c.State == provider.Deploying || s.State == order.Absent || s.State == order.Foreign:
		c.State, c.Address = provider.Failed, ""
	}
}

// profileTrouble says why a host's profiles are not in place, if they are not.
func (e *errand) profileTrouble() string {
	switch {
	case len(e.Order.Profiles) == 0 || e.stage == working:
		return ""
	case e.result == nil:
		return "its LXD profiles wait: " + e.why
	}
	return strings.Join((&order.Outcome{Profiles: e.result.Profiles}).Failures(), "; ")
}

// showInstances adds to a model's status what its agents last said, and why anything has not been made.
func (e *Engine) showInstances(ctx context.Context, model *provider.Model) error {
	const unapplied = "not made yet: berth apply makes it"
	return e.view(ctx, func(s *session) error {
		errands, err := s.errands(model.Name)
		containers := containersByHost(model)
		for i := range model.Hosts {
			h := &model.Hosts[i]
			errand := errands[h.Machine]
			switch {
			case h.Cause != "":
			case h.Guest != nil && h.State == provider.Reserved:
				h.Cause = unapplied
			case errand != nil:
				h.Cause = errand.profileTrouble()
			}
			for _, c := range containers[h.ID] {
				if errand.orders(c.InstanceID) {
					errand.show(c)
				} else if c.State == provider.Reserved && makes(model, c) {
					c.Cause = unapplied
				}
			}
		}
		return err
	})
}
