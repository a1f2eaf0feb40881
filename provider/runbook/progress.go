package runbook

import (
	"cmp"
	"slices"

	"github.com/berth-project/berth/provider"
)

// Progress is how far a unit's steps have come.
type Progress struct {
	State provider.State
	// Cause says, unless it is ready, what has failed or has yet to run.
	Cause string
}

// worstFirst orders the states that a unit can be in.
var worstFirst = []provider.State{provider.Releasing, provider.Failed, provider.Deploying, provider.Reserved, provider.Ready, ""}

func worse(a, b Progress) Progress {
	if slices.Index(worstFirst, b.State) < slices.Index(worstFirst, a.State) {
		return b
	}
	return a
}

// Units gives the progress of each unit that has steps, or is hosted on an instance that has. A link's steps count as its source's.
func (v *View) Units() map[string]Progress {
	own := map[instanceKey]Progress{}
	g, err := v.Setup()
	if err != nil {
		g = &Graph{}
		for key := range v.present {
			own[key] = Progress{provider.Reserved, err.Error()}
		}
	}
	for _, s := range g.Steps() {
		own[keyOf(s.Of)] = worse(own[keyOf(s.Of)], v.progressOf(&s))
	}
	for _, record := range v.TeardownBegun() {
		if record.Requirement == "" {
			own[keyOf(record.Of)] = Progress{provider.Releasing, teardownCause(&record)}
		}
	}
	units := map[string]Progress{}
	for i := range v.Model.Units {
		u := &v.Model.Units[i]
		for _, instance := range v.onHost[nodeOnHost{u.Application(), u.Host}] {
			if p := v.inherited(own, instance, len(v.nodes)); p.State != "" && cmp.Or(instance.Unit, u.Name) == u.Name {
				units[u.Name] = p
			}
		}
	}
	return units
}

// inherited gives an instance the progress of what hosts it, if it has no steps or waits for that one's failure. depth ends a circle of hosts.
func (v *View) inherited(own map[instanceKey]Progress, i provider.NodeInstance, depth int) Progress {
	p := own[keyOf(i)]
	if p.State != "" && p.State != provider.Reserved || depth == 0 {
		return p
	}
	for _, q := range v.nodes[i.Node].Requirements {
		if hosts := v.onHost[nodeOnHost{q.Target, i.Host}]; q.Hosting && len(hosts) > 0 {
			if below := v.inherited(own, hosts[0], depth-1); p.State == "" || below.State == provider.Failed {
				return below
			}
		}
	}
	return p
}

func (v *View) progressOf(s *provider.Step) Progress {
	switch {
	case s.Status == provider.StepDone:
		return Progress{State: provider.Ready}
	case s.Status == provider.StepFailed:
		return Progress{provider.Failed, StepName(s) + ": " + s.Failure + "; berth apply tries again"}
	case s.Status == provider.StepRunning:
		return Progress{provider.Deploying, StepName(s) + " is under way; if that was cut short, berth apply repeats it"}
	case v.began(subject{of: keyOf(s.Of)}, nodeSetup...):
		return Progress{provider.Deploying, StepName(s) + " has yet to run: berth apply runs it"}
	}
	return Progress{provider.Reserved, StepName(s) + " has yet to run: berth apply runs it"}
}

func teardownCause(record *provider.Step) string {
	what := "its teardown has begun"
	if record.Status == provider.StepFailed {
		what = StepName(record) + ": " + record.Failure
	}
	return what + "; berth release finishes the teardown, and berth apply brings it back"
}
