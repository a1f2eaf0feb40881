package former

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/lifecycle"
)

// Release returns the model after a release, and what is to become of the machines that berth took.
func Release(before *provider.Model, request provider.ReleaseRequest) (*provider.Model, provider.Intent, error) {
	intent := provider.Intent{RemoveModel: request.All, Erase: request.Erase, SkipTeardown: request.SkipTeardown}
	if err := request.Erase.Validate(); err != nil {
		return nil, intent, document.Mistakes{{Message: err.Error()}}
	}
	var concerned map[string]bool
	request.Hosts, concerned = splitNames(before, request.Hosts)
	after, err := layout.Release(before, request)
	if err != nil {
		return nil, intent, err
	}
	layout.Zip(before.Hosts, after.Hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if now == nil {
			concerned[was.Machine] = true
		}
	})
	leaving := slices.DeleteFunc(hostless(before, after), func(h provider.Host) bool { return !request.All && !concerned[h.Machine] })
	// A host that leaves, and whose machine berth never took, is left as it is in any case.
	abandon := slices.DeleteFunc(slices.Clone(request.Abandon), func(name string) bool { return leavesUntaken(before, after, name) })
	if intent.Abandon, err = machinesNamed(leaving, abandon); err != nil {
		return nil, intent, err
	}
	for _, h := range leaving {
		if request.HandedOver || !lifecycle.MayRunInTool(&h.Instance) {
			intent.Release = append(intent.Release, h.Machine)
		}
	}
	return after, intent, nil
}

func leavesUntaken(before, after *provider.Model, name string) bool {
	named := func(h provider.Host) bool { return h.ID == name || strings.EqualFold(h.Machine, name) }
	taken := func(h provider.Host) bool { return h.Owned && (named(h) || strings.EqualFold(h.Source, name)) }
	return slices.ContainsFunc(before.Hosts, named) && !slices.ContainsFunc(after.Hosts, named) && !slices.ContainsFunc(before.Holding(), taken)
}

// splitNames takes out the names that mean former hosts, and gives their machines. A present host of the same name wins.
func splitNames(model *provider.Model, names []string) (rest []string, formerMachines map[string]bool) {
	formerMachines = map[string]bool{}
	for _, name := range names {
		isFormer := false
		if _, err := layout.FindHost(model, name); err != nil {
			for _, h := range model.Former {
				if h.ID == name || strings.EqualFold(h.Machine, name) {
					formerMachines[h.Machine], isFormer = true, true
				}
			}
		}
		if !isFormer {
			rest = append(rest, name)
		}
	}
	return rest, formerMachines
}

// machinesNamed lists the machines of those hosts that some names mean. Each is a source's, a machine's or a host's, and must mean one.
func machinesNamed(hosts []provider.Host, names []string) ([]string, error) {
	var machines []string
	for _, name := range names {
		found := len(machines)
		for _, h := range hosts {
			if strings.EqualFold(h.Source, name) || strings.EqualFold(h.Machine, name) || h.ID == name {
				machines = append(machines, h.Machine)
			}
		}
		if len(machines) == found {
			return nil, fmt.Errorf("%q is no source, machine or host that berth took and that this release gives up: %w", name, provider.ErrNotFound)
		}
	}
	return machines, nil
}
