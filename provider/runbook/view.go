package runbook

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// instanceKey tells node instances apart. A unit that has moved to another machine is another instance.
type instanceKey struct{ node, unit, machine, container string }

func keyOf(i provider.NodeInstance) instanceKey {
	return instanceKey{i.Node, i.Unit, i.Machine, i.Container}
}

// subject is what a step is an operation on: an instance or, if it has a requirement, a link between two.
type subject struct {
	of          instanceKey
	requirement string
	target      instanceKey
}

func subjectOf(s *provider.Step) subject { return subject{keyOf(s.Of), s.Requirement, keyOf(s.Target)} }

// ID is the same for every record of one step, and differs between steps.
func ID(s *provider.Step) string {
	of, target := keyOf(s.Of), keyOf(s.Target)
	const length = 24
	return Digest([]string{
		s.Operation, s.Requirement, of.node, of.unit, of.machine, of.container, target.node, target.unit, target.machine, target.container,
	})[:length]
}

// Place is the instance on whose host a step runs.
func Place(s *provider.Step) provider.NodeInstance {
	if s.OnTarget {
		return s.Target
	}
	return s.Of
}

// InstanceName is a unit's name, or else the node's, with its host if that is called something else.
func InstanceName(i provider.NodeInstance) string {
	switch {
	case i.Unit != "":
		return i.Unit
	case i.Host == "" || i.Host == i.Node || strings.HasPrefix(i.Host, i.Node+"-"):
		return cmp.Or(i.Host, i.Node)
	}
	return i.Node + "@" + i.Host
}

// OperationName is a step's operation, with the target if it is a relationship's.
func OperationName(s *provider.Step) string {
	if s.Requirement == "" {
		return s.Operation
	}
	return s.Operation + " (" + InstanceName(s.Target) + ")"
}

// StepName reads like "web/0 add_target (db/0)".
func StepName(s *provider.Step) string { return InstanceName(s.Of) + " " + OperationName(s) }

// View is a runbook laid over a model, with the records of its steps.
type View struct {
	Model *provider.Model
	Book  *provider.Runbook

	nodes      map[string]*provider.Node
	hosts      map[string]*provider.Host
	containers map[string]*provider.Container
	instances  map[string][]provider.NodeInstance // by node
	onHost     map[nodeOnHost][]provider.NodeInstance
	present    map[instanceKey]provider.NodeInstance

	records  map[subject]map[string]*provider.Step // then by operation
	sequence int
	// attributes is made from the records when it is first needed.
	attributes map[subject]map[string]any
}

type nodeOnHost struct{ node, host string }

// NewView changes none of its arguments.
func NewView(model *provider.Model, book *provider.Runbook, records []provider.Step) *View {
	v := &View{
		Model: model, Book: book, nodes: map[string]*provider.Node{}, hosts: map[string]*provider.Host{}, containers: map[string]*provider.Container{},
		instances: map[string][]provider.NodeInstance{}, onHost: map[nodeOnHost][]provider.NodeInstance{}, present: map[instanceKey]provider.NodeInstance{},
		records: map[subject]map[string]*provider.Step{},
	}
	for i := range book.Nodes {
		v.nodes[book.Nodes[i].Name] = &book.Nodes[i]
	}
	for i := range model.Hosts {
		v.hosts[model.Hosts[i].ID] = &model.Hosts[i]
	}
	for i := range model.Containers {
		v.containers[model.Containers[i].ID] = &model.Containers[i]
	}
	for _, record := range records {
		v.Record(record)
	}
	// What Juju deploys is not berth's to set up.
	if model.Settings.Deployer == provider.DeployerBerth && !model.Dying {
		v.findUnits()
		v.findHosts(records)
	}
	return v
}

func (v *View) add(i provider.NodeInstance) {
	if h := v.hosts[i.Host]; h != nil {
		i.Machine, i.Address = h.Machine, h.Address
		// A machine that no source starts is known by its name.
		if i.Address == "" && !inventory.Controls(h.Source) {
			i.Address = h.Machine
		}
	}
	if c := v.containers[i.Container]; c != nil {
		i.Address = c.Address
	}
	v.instances[i.Node] = append(v.instances[i.Node], i)
	v.onHost[nodeOnHost{i.Node, i.Host}] = append(v.onHost[nodeOnHost{i.Node, i.Host}], i)
	v.present[keyOf(i)] = i
}

func (v *View) findUnits() {
	for i := range v.Model.Units {
		u := &v.Model.Units[i]
		if n := v.nodes[u.Application()]; n != nil && n.Kind == provider.UnitNode && v.hosts[u.Host] != nil {
			v.add(provider.NodeInstance{Node: n.Name, Unit: u.Name, Host: u.Host, Container: u.Container})
		}
	}
	for _, n := range v.Book.Nodes {
		if n.Kind == provider.HostlessNode {
			v.add(provider.NodeInstance{Node: n.Name})
		}
	}
}

// findHosts gives each HostNode the hosts that have its keys. Keys change as a node grows from one instance, so it
// also gets the hosts that carry its own units or its software, and those that it has been set up on.
func (v *View) findHosts(records []provider.Step) {
	byKey, byHost, byMachine := map[string][]string{}, map[string][]string{}, map[string][]string{}
	for _, n := range v.Book.Nodes {
		for _, key := range n.Hosts {
			byKey[key] = append(byKey[key], n.Name)
		}
		hosting := slices.DeleteFunc(slices.Clone(n.Requirements), func(q provider.Requirement) bool { return !q.Hosting })
		for _, unit := range v.instances[n.Name] {
			if len(hosting) == 1 && unit.Container == "" {
				byHost[unit.Host] = append(byHost[unit.Host], hosting[0].Target)
			}
		}
	}
	for i := range v.Model.Units {
		u := &v.Model.Units[i]
		byHost[u.Host] = append(byHost[u.Host], u.Application())
	}
	for _, record := range records {
		byMachine[record.Of.Machine] = append(byMachine[record.Of.Machine], record.Of.Node)
	}
	for i := range v.Model.Hosts {
		h := &v.Model.Hosts[i]
		for _, name := range slices.Concat(byKey[cmp.Or(h.Key, h.ID)], byHost[h.ID], byMachine[h.Machine]) {
			if n := v.nodes[name]; n != nil && n.Kind == provider.HostNode && v.onHost[nodeOnHost{name, h.ID}] == nil {
				v.add(provider.NodeInstance{Node: name, Host: h.ID})
			}
		}
	}
}

// Has reports whether an instance is in the model, on the same machine.
func (v *View) Has(i provider.NodeInstance) bool {
	_, present := v.present[keyOf(i)]
	return present
}

// updated gives a record its instances as the model has them now, where it still has them.
func (v *View) updated(record provider.Step) provider.Step {
	record.Of, record.Target = cmp.Or(v.present[keyOf(record.Of)], record.Of), cmp.Or(v.present[keyOf(record.Target)], record.Target)
	return record
}

// Locate returns an instance's host, and its container if it is in one.
func (v *View) Locate(i provider.NodeInstance) (*provider.Host, *provider.Container) {
	return v.hosts[i.Host], v.containers[i.Container]
}

// stateOf is that of the container or host that an instance is in.
func (v *View) stateOf(i provider.NodeInstance) provider.State {
	switch h, c := v.Locate(i); {
	case c != nil:
		return c.State
	case h != nil:
		return h.State
	}
	return provider.Ready
}

// IsUp reports whether an instance's host, and its container, are ready for steps to run there.
func (v *View) IsUp(i provider.NodeInstance) bool { return v.stateOf(i) == provider.Ready }

// targets lists the instances that one instance's requirement relates it to. all is set if those are all that the target has.
func (v *View) targets(source provider.NodeInstance, q *provider.Requirement) (_ []provider.NodeInstance, all bool) {
	near := v.onHost[nodeOnHost{q.Target, source.Host}]
	if q.Hosting || q.Local && len(near) > 0 {
		return near, false
	}
	return v.instances[q.Target], true
}

func (v *View) requirement(source, name, target string) *provider.Requirement {
	if n := v.nodes[source]; n != nil {
		for i := range n.Requirements {
			if q := &n.Requirements[i]; q.Name == name && q.Target == target {
				return q
			}
		}
	}
	return nil
}

// operationsOf gives those of a step's node, or of its relationship.
func (v *View) operationsOf(s *provider.Step) map[string]provider.Operation {
	if q := v.requirement(s.Of.Node, s.Requirement, s.Target.Node); q != nil {
		return q.Operations
	}
	if n := v.nodes[s.Of.Node]; n != nil && s.Requirement == "" {
		return n.Operations
	}
	return nil
}

// Operation returns what a step runs.
func (v *View) Operation(s *provider.Step) provider.Operation { return v.operationsOf(s)[s.Operation] }

// step makes the step for an operation on what another step is on, with all that is recorded of it. It is nil if there is no such operation.
func (v *View) step(on provider.Step, name string) *provider.Step {
	operation, defined := v.operationsOf(&on)[name]
	if !defined {
		return nil
	}
	s := provider.Step{Operation: name, Status: provider.StepPending}
	if record := v.records[subjectOf(&on)][name]; record != nil {
		s = *record
	}
	s.Of, s.Requirement, s.Target = on.Of, on.Requirement, on.Target
	s.Type, s.File, s.OnTarget = operation.Type, operation.File, operation.OnTarget && on.Requirement != ""
	return &s
}

// Record takes in a step's new record.
func (v *View) Record(s provider.Step) {
	on := subjectOf(&s)
	if v.records[on] == nil {
		v.records[on] = map[string]*provider.Step{}
	}
	v.records[on][s.Operation] = &s
	v.sequence = max(v.sequence, s.Sequence)
	if v.attributes != nil {
		v.assign(&s)
	}
}

// Forget drops some records.
func (v *View) Forget(steps []provider.Step) {
	for _, s := range steps {
		delete(v.records[subjectOf(&s)], s.Operation)
	}
}

// NextSequence is the Sequence of the next step to start.
func (v *View) NextSequence() int { return v.sequence + 1 }

// Records lists the records in the order in which their steps last started.
func (v *View) Records() []provider.Step {
	var all []provider.Step
	for _, records := range v.records {
		for _, record := range records {
			all = append(all, *record)
		}
	}
	slices.SortFunc(all, func(a, b provider.Step) int {
		if a.Sequence != b.Sequence {
			return a.Sequence - b.Sequence
		}
		return strings.Compare(ID(&a), ID(&b))
	})
	return all
}

// began reports whether any of some operations has a record.
func (v *View) began(on subject, operations ...string) bool {
	return slices.ContainsFunc(operations, func(name string) bool { return v.records[on][name] != nil })
}
