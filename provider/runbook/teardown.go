package runbook

import (
	"slices"

	"github.com/berth-project/berth/provider"
)

// teardownChain is one instance's way down. free is reached when all that required it has gone.
type teardownChain struct{ free, stop, gone *Vertex }

const stageFree = "free"

// Teardown gives the steps that must run before a plan is committed: those of the instances that it removes, and of their
// links. Sources go before their targets. An instance that only moves is not torn down, since its machine may be dead.
func (v *View) Teardown(plan *provider.Plan) (*Graph, error) {
	b := v.newBuilder()
	chains := map[instanceKey]teardownChain{}
	leaves := leavesWith(plan)
	for _, n := range slices.Backward(v.Book.Nodes) {
		for _, i := range v.instances[n.Name] {
			if !leaves(i) {
				continue
			}
			var stop, remove *provider.Step
			if v.wasSetUp(i) {
				remove = v.step(provider.Step{Of: i}, Delete)
				if _, starts := n.Operations[Start]; !starts || v.began(subject{of: keyOf(i)}, Start) {
					stop = v.step(provider.Step{Of: i}, Stop)
				}
			}
			c := teardownChain{free: b.vertex(nil, b.barrier(n.Name, stageFree))}
			c.stop = b.vertex(stop, c.free)
			c.gone = b.vertex(remove, c.stop)
			chains[keyOf(i)] = c
		}
	}
	if len(chains) == 0 {
		return &Graph{}, nil
	}
	for _, n := range v.Book.Nodes {
		for _, source := range v.instances[n.Name] {
			for i := range n.Requirements {
				b.unlink(chains, source, &n.Requirements[i])
			}
		}
	}
	return b.finish()
}

func leavesWith(plan *provider.Plan) func(provider.NodeInstance) bool {
	units, hosts := map[string]bool{"": true}, map[string]bool{"": true}
	for i := range plan.Units {
		units[plan.Units[i].Name] = true
	}
	for i := range plan.Hosts {
		hosts[plan.Hosts[i].ID] = true
	}
	return func(i provider.NodeInstance) bool {
		return plan.Intent.RemoveModel || !units[i.Unit] || i.Unit == "" && !hosts[i.Host]
	}
}

func (b *builder) unlink(chains map[instanceKey]teardownChain, source provider.NodeInstance, q *provider.Requirement) {
	s, sourceLeaves := chains[keyOf(source)]
	targets, all := b.targets(source, q)
	if all && sourceLeaves {
		order(s.gone, b.barrier(q.Target, stageFree))
	}
	if all && len(q.Operations) == 0 || b.overLimit() {
		return
	}
	for _, target := range targets {
		t, targetLeaves := chains[keyOf(target)]
		if !all && sourceLeaves && targetLeaves {
			order(s.gone, t.free)
		}
		on := provider.Step{Of: source, Requirement: q.Name, Target: target}
		if !sourceLeaves && !targetLeaves || !b.wasLinked(&on, q) {
			continue
		}
		first := b.vertex(b.step(on, RemoveTarget))
		last := b.vertex(b.step(on, RemoveSource), first)
		if sourceLeaves {
			order(s.free, first)
			order(last, s.stop)
		}
		if targetLeaves {
			order(last, t.free)
		}
	}
}

// wasSetUp reports whether an instance may have anything to tear down. One that needs no setup has, once its host is up.
func (v *View) wasSetUp(i provider.NodeInstance) bool {
	return v.began(subject{of: keyOf(i)}, NodeOperations...) || !definesAny(v.nodes[i.Node].Operations, nodeSetup) && v.IsUp(i)
}

func (v *View) wasLinked(on *provider.Step, q *provider.Requirement) bool {
	return v.began(subjectOf(on), RelationshipOperations...) || !definesAny(q.Operations, linkSetup) && v.wasSetUp(on.Of) && v.wasSetUp(on.Target)
}

func definesAny(operations map[string]provider.Operation, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return operations[name].File != "" })
}

// TeardownBegun lists the records of teardown steps on instances that the model still has.
func (v *View) TeardownBegun() []provider.Step {
	return slices.DeleteFunc(v.Records(), func(record provider.Step) bool { return !isTeardown(record.Operation) || !v.HasSubject(&record) })
}

// Obsolete lists the records that no longer say anything of the model: those of instances that have gone, have moved,
// or are on a machine that is being installed afresh. What a link's remaining end has yet to be told is kept.
func (v *View) Obsolete() []provider.Step {
	needed := map[subject]bool{}
	for _, removal := range v.leftoverRemovals() {
		on := subjectOf(removal)
		// The removal may read the outputs of the end that has gone.
		needed[on], needed[subject{of: on.of}], needed[subject{of: on.target}] = true, true, true
	}
	wiped := func(i provider.NodeInstance) bool {
		state := v.stateOf(i)
		return v.Has(i) && (state == provider.Allocating || state == provider.Deploying)
	}
	return slices.DeleteFunc(v.Records(), func(record provider.Step) bool {
		return (v.HasSubject(&record) || needed[subjectOf(&record)]) && !wiped(record.Of) && !wiped(record.Target)
	})
}

// inUse reports whether a node has instances on machines, or records.
func (v *View) inUse(node string) bool {
	if n := v.nodes[node]; n != nil && n.Kind == provider.HostlessNode {
		return len(v.records[subject{of: instanceKey{node: node}}]) > 0
	}
	return len(v.instances[node]) > 0
}
