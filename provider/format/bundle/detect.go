package bundle

import (
	"slices"

	"github.com/berth-project/berth/document"
)

// describeOtherFormat says what a document is if it is neither a bundle nor an overlay, and otherwise returns "".
func describeOtherFormat(root *document.Node) string {
	machines := root.Get(keyMachines)
	switch {
	case root.Kind == document.List && len(root.Items) > 0 && root.Items[0].Get("system_id") != nil:
		return "this is a list of MAAS machines; give it with --fleet"
	case root.Kind != document.Map:
		return "expected a mapping with applications, but found " + root.Describe()
	case isSavedPlan(root):
		return "this is a saved plan; carry it out with berth reserve"
	case root.Get("tosca_definitions_version") != nil:
		return "this is a TOSCA template"
	case root.Get("model").Get("name") != nil && machines != nil:
		return "this is the output of juju status; give it with --fleet"
	case IsJujuDeployer(root):
		return "this is a juju-deployer file, which Juju does not read either; move one target's services and relations to the top level"
	case hasApplications(root):
	case machines != nil && machines.Kind == document.List:
		return "this is a fleet file; give it with --fleet"
	}
	return ""
}

func isSavedPlan(root *document.Node) bool { return root.Get("berth-plan") != nil }

func hasApplications(n *document.Node) bool {
	return n.Get(keyApplications) != nil || n.Get(keyServices) != nil
}

// IsJujuDeployer reports whether a document is a juju-deployer file, which maps target names to bundles.
func IsJujuDeployer(root *document.Node) bool {
	isTarget := func(f document.Field) bool {
		return hasApplications(f.Value) || f.Value.Get("inherits") != nil || f.Key == "include-config" || f.Key == "include-configs"
	}
	if hasApplications(root) {
		// A target may itself be called services, and an application may too.
		inner := root.Get(keyServices).Get(keyServices)
		return root.Get(keyServices).Get("inherits") != nil || !isEmpty(inner) && inner.Get("charm") == nil && inner.Get(keyUnits) == nil
	}
	return root.Get(keyMachines) == nil && !isSavedPlan(root) && slices.ContainsFunc(root.Fields, isTarget)
}

// whyNothingToDeploy explains why a merged bundle deploys nothing, or returns "".
// An application needs no charm, since berth runs none.
func whyNothingToDeploy(applications, machines *document.Node) string {
	const advice = "if it is an overlay, give its bundle first and this file with --overlay"
	isDefined := func(app document.Field) bool {
		return app.Value.Kind != document.Map || slices.ContainsFunc(app.Value.Fields, func(f document.Field) bool {
			return f.Key == "charm" || slices.Contains(applicationLevel.interpreted, f.Key)
		})
	}
	switch {
	case !isEmpty(machines):
	case isEmpty(applications):
		return "it has no applications; " + advice
	case applications.Kind == document.Map && !slices.ContainsFunc(applications.Fields, isDefined):
		return "no application has a charm or num_units; " + advice
	}
	return ""
}

// isEmpty reports whether a value is missing, null or {}.
func isEmpty(n *document.Node) bool {
	return n.IsNull() || n.Kind == document.Map && len(n.Fields) == 0
}
