package containers

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/store"
)

// Task is a stored agent task, with how far its agent has come.
type Task struct {
	store.AgentTask
	Machine string
	Stage   Stage
	// observed is set at the stage Done, and failure at Failed.
	observed *lxdstate.Observed
	failure  string
	// agentWatches is set if the agent restores profiles as soon as they are removed.
	agentWatches bool
}

// Stage is how far an agent has come with its task.
type Stage int

// The stages.
const (
	NoAgent     Stage = iota // the machine has none
	AgentSilent              // no server hears it
	NoServer                 // no server runs to send it the task
	Sent                     // it has not said that it has the task
	Working                  // it has
	NoLXD                    // it found no LXD
	Failed                   // it could not use its LXD
	Done                     // it has said where each profile and instance stands
)

// obstacle says why the task is not Done.
func (t *Task) obstacle() string {
	if t.Stage == Failed {
		return t.Machine + ": " + t.failure
	}
	return fmt.Sprintf(obstacles[t.Stage], t.Machine)
}

// unreachable reports whether the task cannot get to an agent.
func (t *Task) unreachable() bool {
	return t.Stage == NoAgent || t.Stage == AgentSilent || t.Stage == NoServer
}

var obstacles = map[Stage]string{
	NoAgent:     "%s has no agent (berth enlist adds one)",
	AgentSilent: "the agent of %s is silent",
	NoServer:    "the agent of %s is out of reach, since berth serve is not running",
	Sent:        "the agent of %s has not answered (is berth serve running?)",
	Working:     "the agent of %s is at work",
	NoLXD:       "%s has no LXD",
}

// Tasks returns a model's tasks, by machine.
func Tasks(tx *state.Tx, model string) (map[string]*Task, error) {
	if tx.Empty() {
		return nil, nil
	}
	stored, err := tx.AgentTasksOf(model)
	tasks := map[string]*Task{}
	for machine, task := range stored {
		tasks[machine] = &Task{AgentTask: task, Machine: machine}
	}
	if err != nil || len(tasks) == 0 {
		return nil, err
	}
	return tasks, readStages(tx, tasks)
}

// readStages fills in what the agents have said of some tasks.
func readStages(tx *state.Tx, tasks map[string]*Task) error {
	agents, err := tx.AgentsOf(slices.Collect(maps.Keys(tasks)))
	if err != nil {
		return err
	}
	servers, err := tx.RunningServers()
	for machine, t := range tasks {
		agent, joined := agents[machine]
		t.agentWatches = agent.Outcome.WatchesLXD
		switch answer := agent.Outcome.LXD; {
		case !joined:
			t.Stage = NoAgent
		case agent.Stale:
			t.Stage = AgentSilent
		case len(servers) == 0:
			t.Stage = NoServer
		case answer == nil || answer.Serial != t.Serial:
			t.Stage = Sent
		case answer.Missing:
			t.Stage = NoLXD
		case answer.Error != "":
			t.Stage, t.failure = Failed, answer.Error
		case answer.Result == nil:
			t.Stage = Working
		default:
			t.Stage, t.observed = Done, answer.Result
		}
	}
	return err
}

// Creates reports whether the task has instances to make.
func (t *Task) Creates() bool { return t.hasGoal(lxdstate.Run) }

// Deletes reports whether the task has instances to delete.
func (t *Task) Deletes() bool { return t.hasGoal(lxdstate.Delete) }

func (t *Task) hasGoal(goal lxdstate.Goal) bool {
	return slices.ContainsFunc(t.Desired.Instances, func(i lxdstate.InstanceSpec) bool { return i.Goal == goal })
}

// names reports whether the task is about an instance.
func (t *Task) names(instance string) bool {
	return slices.ContainsFunc(t.Desired.Instances, func(i lxdstate.InstanceSpec) bool { return i.Name == instance })
}

// statusOf returns what the agent has said of an instance, or nil.
func (t *Task) statusOf(instance string) *lxdstate.InstanceStatus {
	if t.observed == nil {
		return nil
	}
	at := slices.IndexFunc(t.observed.Instances, func(s lxdstate.InstanceStatus) bool { return s.Name == instance })
	if at < 0 {
		return nil
	}
	return &t.observed.Instances[at]
}
