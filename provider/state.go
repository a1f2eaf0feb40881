package provider

// State is how far a host or container has come. Package lifecycle has the moves between states.
type State string

// The states. berth records a state before it acts on it.
const (
	Planned    State = "planned"     // only in a plan
	Reserved   State = "reserved"    // held for the model, and untouched
	Allocating State = "allocating"  // being taken from its source, or made there
	Allocated  State = "allocated"   // taken, and not yet started
	Deploying  State = "deploying"   // being installed or started
	Ready      State = "ready"       // running, for the deploy tool to use
	Failed     State = "failed"      // its Condition says why; Apply tries again
	Releasing  State = "releasing"   // being given back to its source
	Retained   State = "retained"    // a former host, kept untouched until it is released
	HandedOver State = "handed-over" // given to a deploy tool, and not yet seen there
	Confirmed  State = "confirmed"   // an import found it in the deploy tool
)

// WithTool reports whether a deploy tool has the instance. If so, berth neither
// provisions it nor releases it in its source.
func (s State) WithTool() bool { return s == HandedOver || s == Confirmed }

// Condition says why a host or container has failed, or what it waits for. It is zero if there is nothing to say.
type Condition struct {
	Reason Reason `json:"reason"`
	// Detail is for people, and is often a source's own text. Nothing is decided by it.
	Detail string `json:"detail,omitzero"`
}

// Reason is the kind of a Condition.
type Reason string

// The reasons.
const (
	ReasonInProgress    Reason = "in-progress"    // a step has begun; Detail may say how far it has come
	ReasonAwaitingHosts Reason = "awaiting-hosts" // nothing starts until all of the model's hosts are allocated
	ReasonAwaitingAgent Reason = "awaiting-agent" // its host's agent has not done its task; Detail says why
	ReasonAwaitingTool  Reason = "awaiting-tool"  // its profiles are ready on its host, and a deploy tool has yet to make it
	ReasonNotApplied    Reason = "not-applied"    // berth is to make it, and no Apply has tried yet
	ReasonInterrupted   Reason = "interrupted"    // the run stopped for a reason that is not this machine's
	ReasonError         Reason = "error"          // Detail is the error
	ReasonTimedOut      Reason = "timed-out"      // its source did not deploy or release it in time
	ReasonMachineLost   Reason = "machine-lost"   // its machine cannot be had, and no other was found
	ReasonNotAllocated  Reason = "not-allocated"  // skipped, since another host had no machine
	ReasonRolledBack    Reason = "rolled-back"    // given back, since another host had no machine
	ReasonStopped       Reason = "stopped"        // its LXD instance is not running
	ReasonRestartNeeded Reason = "restart-needed" // Detail names the profiles that need a restart to take effect
)
