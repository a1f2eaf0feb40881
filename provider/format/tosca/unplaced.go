package tosca

import (
	"slices"

	"github.com/berth-project/berth/document/lazy"
)

// These recognize a node that stands for a machine, though its type is not derived from Compute:
// by the name of one of its types, or of a property or capability that it is given.
var (
	computeTypePattern = lazy.Regexp(`(?i)(^|[.:_])(vdu([.:_](compute|tacker))?|compute|vm|virtual_?machine|os_?container)$`)
	computeAskPattern  = lazy.Regexp(`(?i)^(virtual_(compute|cpu|memory)|nfv_compute|vdu_profile|flavor(_name|_id)?|` +
		`(instance|machine)_type|vm_size|(num_)?v?cpus|mem_size)$`)
)

// functionTypes are the network functions and edge applications, whose machines other nodes describe.
var functionTypes = []string{"tosca.nodes.nfv.VNF", "tosca.nodes.mec.MEA"}

// checkUnplaced makes sure that a node which gets no machine wants none, so that no plan is short of one in silence.
// alone is set if no node of the template gets one.
func (r *reader) checkUnplaced(n *node, alone bool) {
	sign := r.computeAsk(n)
	if i := slices.IndexFunc(n.lineage, func(d *definition) bool { return computeTypePattern().MatchString(d.name) }); i >= 0 {
		sign = "its type is " + n.lineage[i].name
	}
	switch {
	case n.substituted:
	case n.lacksSubstitute && sign != "":
		r.refuseWithoutSubstitute(n)
	case r.asksOfMachine(n) || len(n.Storage) > 0:
		r.Add(n.at, "%s asks things of a machine, but has no host, and its type is not derived from tosca.nodes.Compute", n.owner)
	case sign != "":
		r.Add(n.at, "%s asks for compute that berth cannot place (%s): write it as a tosca.nodes.Compute, with num_cpus and mem_size in its host capability", n.owner, sign)
	case alone && slices.ContainsFunc(functionTypes, n.lineage.is):
		r.Add(n.at, "%s asks for compute that berth cannot place: it is a network function, and the template has no Compute nodes to run it", n.owner)
	case n.lacksSubstitute:
		r.notice(n.at, "%s is to be substituted by a template that is not imported, so the plan lacks any machines of its own", n.owner)
	default:
		r.notice(n.at, "%s (%s) takes no machine, and has no say in which are chosen", n.owner, n.lineage[0].name)
	}
}

// asksOfMachine reports whether a node's host or os capability asks anything.
func (r *reader) asksOfMachine(n *node) bool {
	return r.asksAnything(n, n.capabilities[capabilityHost]) || r.asksAnything(n, n.capabilities[capabilityOS])
}

// computeAsk says which of a node's properties or capabilities asks for a machine in another dialect, or returns "".
func (r *reader) computeAsk(n *node) string {
	for _, name := range sortedKeys(n.properties) {
		if computeAskPattern().MatchString(r.propertyName(name)) && !isEmpty(r.evaluate(n.properties[name], n)) {
			return "it has the property " + name
		}
	}
	for _, name := range sortedKeys(n.capabilities) {
		if computeAskPattern().MatchString(r.propertyName(name)) && r.asksAnything(n, n.capabilities[name]) {
			return "it has the capability " + name
		}
	}
	return ""
}

func (r *reader) asksAnything(n *node, values properties) bool {
	return slices.ContainsFunc(sortedKeys(values), func(name string) bool { return !isEmpty(r.evaluate(values[name], n)) })
}
