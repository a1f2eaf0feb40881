package provider

import (
	"context"
	"encoding/json/jsontext"
)

// Operations keeps a model's lifecycle operations, and what became of each step. A provider runs none of them: a client
// does, with package operations. Package runbook works out the steps.
type Operations interface {
	// Runbook returns a model's operations, and the records of its steps. Both are empty if it has none, or does not exist.
	Runbook(ctx context.Context, query RunbookQuery) (*StoredRunbook, error)
	// LockSteps waits for the turn to run a model's steps, and keeps it until ctx ends or the client is gone. It reports
	// Progress while it waits, and with the state Ready once it has the lock. The ID of that one is the key for RecordSteps.
	LockSteps(ctx context.Context, model string, operator Operator) error
	// RecordSteps stores what became of some steps, all or nothing. It fails with ErrStale if another client has locked
	// the steps since, or if a step that is to start is for a unit or host that is no longer there.
	RecordSteps(ctx context.Context, update StepUpdate) error
}

// ChangeOperations is the action of storing a template's operations.
const ChangeOperations Action = "change-operations"

// The limits of one model's operations.
const (
	MaxSteps            = 200_000
	MaxRunbookFiles     = 5_000
	MaxRunbookFileBytes = 32 << 20
	// MaxStepOutputs bounds the outputs of one step, in bytes.
	MaxStepOutputs = 64 << 10
)

// RunbookQuery names a model.
type RunbookQuery struct {
	Model string
	// Files asks for the content of the operations' files too.
	Files bool
}

// StoredRunbook is a model's operations, and the steps that have begun, in the order in which they last did.
type StoredRunbook struct {
	Runbook Runbook
	Steps   []Step
}

// StepUpdate changes the records of a model's steps.
type StepUpdate struct {
	Model string
	Key   string // from LockSteps
	// Put adds or replaces records, and Forget removes them.
	Put, Forget []Step
}

// Runbook is what a template says to run on its nodes. It may hold secrets.
type Runbook struct {
	Nodes   []Node                `json:"nodes,omitempty"`
	Outputs map[string]Expression `json:"outputs,omitempty"`
	// Files holds the content of the operations' files, by their SHA-256 in hex.
	Files map[string][]byte `json:"files,omitempty"`
	// Problems says why a template's operations could not be read. No unit is set up while there are any.
	Problems []string `json:"problems,omitempty"`
}

// Expression is a runbook.Expr, as JSON.
type Expression = jsontext.Value

// Node is a node of a template.
type Node struct {
	Name string   `json:"name"`
	Kind NodeKind `json:"kind"`
	// Hosts are the keys of a HostNode's hosts.
	Hosts []string `json:"hosts,omitempty"`
	// Operations are those of the Standard interface, by name.
	Operations   map[string]Operation `json:"operations,omitempty"`
	Requirements []Requirement        `json:"requirements,omitempty"`
}

// NodeKind says what a node's instances are.
type NodeKind string

// The kinds of node.
const (
	UnitNode     NodeKind = "unit"     // the units of the application that has its name
	HostNode     NodeKind = "host"     // hosts
	HostlessNode NodeKind = "hostless" // one instance, which is on no machine
)

// Requirement relates a node, the source, to a target that must be up first.
type Requirement struct {
	Name   string `json:"name"`
	Target string `json:"target"`
	// Hosting is set if the source is hosted on the target.
	Hosting bool `json:"hosting,omitzero"`
	// Local relates each instance only to the target's instances on its own host, if there are any.
	Local bool `json:"local,omitzero"`
	// Operations are those of the Configure interface, by name.
	Operations map[string]Operation `json:"operations,omitempty"`
}

// Operation is something to run.
type Operation struct {
	// Type says how to run File: shell, for example.
	Type string `json:"type"`
	File string `json:"file"`
	// Files maps the path of File, and of each file that goes with it, to a key of Runbook.Files.
	Files  map[string]string     `json:"files"`
	Inputs map[string]Expression `json:"inputs,omitempty"`
	// Outputs names those of its outputs that the template uses.
	Outputs []string `json:"outputs,omitempty"`
	// Sets maps outputs to attributes. Without any, each output sets the attribute of its own name.
	Sets []Assignment `json:"sets,omitempty"`
	// OnTarget is set if a relationship's operation runs on the target's host, and not on the source's.
	OnTarget bool `json:"on-target,omitzero"`
	// Timeout is 0 for the client's default.
	Timeout Duration `json:"timeout,omitzero"`
}

// Assignment stores an output as an attribute of SELF, SOURCE or TARGET.
type Assignment struct {
	Output    string `json:"output"`
	Of        string `json:"of"`
	Attribute string `json:"attribute"`
}

// NodeInstance is one copy of a node, where it is.
type NodeInstance struct {
	Node string `json:"node"`
	// Unit is empty unless the node is a UnitNode.
	Unit      string `json:"unit,omitzero"`
	Host      string `json:"host,omitzero"`
	Machine   string `json:"machine,omitzero"`
	Container string `json:"container,omitzero"`
	Address   string `json:"address,omitzero"`
}

// Step is an operation on one node instance, or on the relationship between two.
type Step struct {
	Operation string       `json:"operation"`
	Of        NodeInstance `json:"of"`
	// Requirement and Target are set for a relationship, whose source is Of.
	Requirement string       `json:"requirement,omitzero"`
	Target      NodeInstance `json:"target,omitzero"`
	// Type, File and OnTarget repeat its Operation's.
	Type     string `json:"type"`
	File     string `json:"file"`
	OnTarget bool   `json:"on-target,omitzero"`

	Status   StepStatus `json:"status"`
	Attempts int        `json:"attempts,omitzero"`
	// Sequence orders a model's steps by their last start, and Started is when that was.
	Sequence int  `json:"sequence,omitzero"`
	Started  Time `json:"started,omitzero"`
	// Digest covers the files and the inputs that it last started with.
	Digest string `json:"digest,omitzero"`
	// Failure says why it failed, and Log is the end of what it printed then, without its inputs.
	Failure string `json:"failure,omitzero"`
	Log     string `json:"log,omitzero"`
	// Outputs may hold secrets.
	Outputs map[string]jsontext.Value `json:"outputs,omitempty"`
}

// StepStatus is how far a step has come.
type StepStatus string

// The statuses. A step is recorded as running before it starts.
const (
	StepPending StepStatus = "pending" // if it has a record, it ran once and is to run again
	StepRunning StepStatus = "running" // or was cut short
	StepDone    StepStatus = "done"
	StepFailed  StepStatus = "failed"
)
