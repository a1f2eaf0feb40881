package runbook

import (
	"maps"
	"slices"

	"github.com/berth-project/berth/provider"
)

// setupChain is one instance's way up. up comes after start, and after the operations that add its targets.
type setupChain struct{ create, configure, start, up *Vertex }

const (
	stageUp       = "up"
	stageUnlinked = "unlinked"
)

// Setup gives the steps that bring all of the model's instances up, with those that are done.
//
// An instance is created once its targets are up. A relationship's pre_configure and post_configure operations go
// around the configure of the side that they name, and add_target and add_source follow the source's start.
func (v *View) Setup() (*Graph, error) {
	b := v.newBuilder()
	chains := map[instanceKey]setupChain{}
	for _, n := range v.Book.Nodes {
		for _, i := range v.instances[n.Name] {
			var c setupChain
			c.create = b.setupVertex(provider.Step{Of: i}, Create)
			c.configure = b.setupVertex(provider.Step{Of: i}, Configure, c.create)
			c.start = b.setupVertex(provider.Step{Of: i}, Start, c.configure)
			c.up = b.vertex(nil, c.start)
			for stage, x := range []*Vertex{c.create, c.configure, c.start} {
				order(x, b.barrier(n.Name, nodeSetup[stage]))
			}
			order(c.up, b.barrier(n.Name, stageUp))
			chains[keyOf(i)] = c
		}
	}
	for _, removal := range v.leftoverRemovals() {
		order(b.vertex(removal), b.barrier(removal.Of.Node, stageUnlinked))
	}
	for _, n := range v.Book.Nodes {
		for _, source := range v.instances[n.Name] {
			for i := range n.Requirements {
				b.link(chains, source, &n.Requirements[i])
			}
		}
	}
	b.awaitOutputs()
	return b.finish()
}

func (b *builder) link(chains map[instanceKey]setupChain, source provider.NodeInstance, q *provider.Requirement) {
	s := chains[keyOf(source)]
	targets, all := b.targets(source, q)
	if all {
		order(b.barrier(q.Target, stageUp), s.create)
	}
	if all && len(q.Operations) == 0 || b.overLimit() {
		return
	}
	for _, target := range targets {
		t := chains[keyOf(target)]
		if !all {
			order(t.up, s.create)
		}
		between := [][2]*Vertex{
			{s.create, s.configure}, {t.create, t.configure}, {s.configure, s.start}, {t.configure, t.start}, {s.start, s.up}, {s.start, s.up},
		}
		for i, name := range linkSetup {
			if _, defined := q.Operations[name]; defined {
				on := provider.Step{Of: source, Requirement: q.Name, Target: target}
				x := b.setupVertex(on, name, between[i][0], b.barrier(source.Node, stageUnlinked))
				order(x, between[i][1])
				if name == AddTarget {
					between[i+1][0] = x
				}
			}
		}
	}
}

func (b *builder) setupVertex(on provider.Step, name string, after ...*Vertex) *Vertex {
	return b.vertex(b.setupStep(on, name), after...)
}

// setupStep is step, but one that a teardown has undone is pending again.
func (v *View) setupStep(on provider.Step, name string) *provider.Step {
	s := v.step(on, name)
	if s != nil && v.undone(s) {
		s.Status = provider.StepPending
	}
	return s
}

// undone reports whether a teardown that was begun has taken back what a setup step did.
func (v *View) undone(s *provider.Step) bool {
	on := subjectOf(s)
	if s.Requirement != "" {
		return v.began(on, linkTeardown...) || v.began(subject{of: on.of}, Delete) || v.began(subject{of: on.target}, Delete)
	}
	return v.began(on, Delete) || s.Operation == Start && v.began(on, Stop)
}

// Revive gives the changes to the records with which a setup starts, if a teardown was begun on instances that are still there.
func (v *View) Revive() (put, forget []provider.Step) {
	for _, record := range v.Records() {
		if v.HasSubject(&record) && !isTeardown(record.Operation) && v.undone(&record) {
			record.Status = provider.StepPending
			put = append(put, record)
		}
	}
	return put, v.TeardownBegun()
}

// HasSubject reports whether the model has a step's instance, or both ends of its link.
func (v *View) HasSubject(s *provider.Step) bool {
	return v.Has(s.Of) && (s.Requirement == "" || v.Has(s.Target))
}

// leftoverRemovals lists the steps that tell an instance that the other end of one of its links has moved or gone.
func (v *View) leftoverRemovals() (removals []*provider.Step) {
	seen := map[subject]bool{}
	for _, record := range v.Records() {
		if on := subjectOf(&record); record.Requirement != "" && !v.HasSubject(&record) && !seen[on] {
			seen[on] = true
			for _, name := range linkTeardown {
				if s := v.step(v.updated(record), name); s != nil && s.Status != provider.StepDone && v.Has(Place(s)) {
					removals = append(removals, s)
				}
			}
		}
	}
	return removals
}

// awaitOutputs puts each step after the steps of other nodes whose outputs it reads, since it may not require those nodes.
func (b *builder) awaitOutputs() {
	type operationKey struct{ node, requirement, target, name string }
	awaited := map[operationKey][]barrier{}
	for _, x := range slices.Clone(b.vertices) {
		if x.Step == nil {
			continue
		}
		key := operationKey{x.Step.Of.Node, x.Step.Requirement, x.Step.Target.Node, x.Step.Operation}
		if _, known := awaited[key]; !known {
			awaited[key] = b.producers(x.Step)
		}
		for _, producer := range awaited[key] {
			order(b.barrier(producer.node, producer.stage), x)
		}
	}
}

func (v *View) producers(s *provider.Step) (producers []barrier) {
	inputs := v.Operation(s).Inputs
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		input, _ := Decode(inputs[name]) // a bad one fails its step
		for _, ref := range input.References() {
			n := v.nodes[ref.Node]
			if n == nil || ref.Requirement != "" || ref.Node == s.Of.Node || ref.Node == s.Target.Node {
				continue
			}
			for _, stage := range nodeSetup {
				sets := slices.ContainsFunc(n.Operations[stage].Sets, func(a provider.Assignment) bool { return a.Attribute == ref.Name })
				if ref.Operation == stage || ref.Operation == "" && sets {
					producers = append(producers, barrier{ref.Node, stage})
				}
			}
		}
	}
	return producers
}
