package lifecycle

import (
	"cmp"
	"fmt"

	"github.com/berth-project/berth/provider"
)

// Describe fills in the Cause of each of a model's hosts and containers. It is for a model that is about to be shown.
func Describe(model *provider.Model) {
	for _, hosts := range [][]provider.Host{model.Hosts, model.Former} {
		for i := range hosts {
			hosts[i].Cause = Cause(&hosts[i].Instance, hosts[i].Machine)
		}
	}
	for i := range model.Containers {
		c := &model.Containers[i]
		c.Cause = Cause(&c.Instance, c.InstanceID)
	}
}

// Cause puts an instance's condition into words. name is that of a host's machine, or of a container in LXD.
func Cause(i *provider.Instance, name string) string {
	switch {
	case i.State == provider.Retained && MayRunInTool(i):
		return fmt.Sprintf("still held in source %s, and Juju may run it; berth release --handed-over %s gives it back", i.Source, name)
	case i.State == provider.Retained:
		return fmt.Sprintf("still held in source %s; berth release %s gives it back", i.Source, name)
	}
	detail := i.Condition.Detail
	switch i.Condition.Reason {
	case provider.ReasonInProgress:
		return cmp.Or(detail, "under way; if that was cut short, berth apply finishes it")
	case provider.ReasonAwaitingHosts:
		return "waiting for all of the model's hosts to be held"
	case provider.ReasonNotApplied:
		return cmp.Or(detail, "not made yet: berth apply makes it")
	case provider.ReasonInterrupted:
		return "stopped: " + detail + "; berth apply goes on from here"
	case provider.ReasonMachineLost:
		return "cannot have " + name + ": " + detail
	case provider.ReasonNotAllocated:
		return "not taken, since the model's hosts could not all be had"
	case provider.ReasonRolledBack:
		return "given back, since the model's hosts could not all be had"
	case provider.ReasonStopped:
		return cmp.Or(detail, "instance "+cmp.Or(i.InstanceID, name)+" is stopped")
	case provider.ReasonRestartNeeded:
		return "profile " + detail + " takes full effect after: lxc restart " + cmp.Or(i.InstanceID, i.KnownAs, name)
	}
	return detail
}
