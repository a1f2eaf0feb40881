package store

import (
	"maps"

	"github.com/berth-project/berth/profiles/lxdstate"
)

// AgentTask is what one machine's agent is to keep in its LXD. It can outlast
// its model, while the agent has that model's containers still to delete.
type AgentTask struct {
	Model string `json:"model"`
	// Serial changes whenever a new answer is wanted, and the agent's answer repeats it.
	Serial  string           `json:"serial"`
	Desired lxdstate.Desired `json:"desired"`
}

// Empty reports whether the task asks for nothing.
func (t *AgentTask) Empty() bool { return len(t.Desired.Profiles)+len(t.Desired.Instances) == 0 }

var agentTasks = Table[AgentTask]{"agent_tasks"}

// AgentTasks returns them all, by machine.
func (tx *Tx) AgentTasks() (map[string]AgentTask, error) { return agentTasks.All(tx) }

// AgentTasksOf returns one model's, by machine.
func (tx *Tx) AgentTasksOf(model string) (map[string]AgentTask, error) {
	// The pattern only spares the decoding of nearly all the others.
	tasks, err := agentTasks.read(tx, ` WHERE document LIKE ?`, `%"`+model+`"%`)
	maps.DeleteFunc(tasks, func(_ string, task AgentTask) bool { return task.Model != model })
	return tasks, err
}

// AgentTask returns one machine's, which is empty if it has none.
func (tx *Tx) AgentTask(machine string) (AgentTask, error) {
	task, _, err := agentTasks.Get(tx, machine)
	return task, err
}

// PutAgentTask stores a machine's task, or deletes it if it is empty.
// Servers send tasks when the models' revision changes, so it changes that.
func (tx *Tx) PutAgentTask(machine string, task AgentTask) error {
	tx.revisions.Models = newRevision()
	if task.Empty() {
		return agentTasks.Delete(tx, machine)
	}
	return agentTasks.Put(tx, machine, task)
}
