package bundle

import (
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
)

// readMachines reports whether the section was readable. A missing section counts as readable.
func (r *reader) readMachines(section *document.Node) bool {
	if section.IsNull() || section.Kind == document.List && len(section.Items) == 0 {
		return true
	}
	entries := r.Fields(section, keyMachines)
	switch {
	case len(entries) > provider.MaxHosts:
		r.Add(section.At, "%d machines are over the limit of %d", len(entries), provider.MaxHosts)
		return false
	case len(entries) > 0 && r.request.Kubernetes:
		r.Add(section.At, "a Kubernetes bundle cannot have machines")
		return false
	}
	for _, entry := range entries {
		host := r.machine(entry)
		if strings.EqualFold(host.Key, provider.NewHost) {
			r.Add(entry.At, "a machine cannot be called new, since in to that word asks for a new one")
		} else if r.validName(entry, "a machine") {
			r.request.Hosts = append(r.request.Hosts, host)
		}
	}
	return section.Kind == document.Map
}

func (r *reader) machine(entry document.Field) provider.HostSpec {
	host := provider.HostSpec{Key: entry.Key, At: entry.At}
	owner, body := "machine "+host.Key, entry.Value
	if r.Fields(body, owner) == nil {
		return host
	}
	owner += ": "
	host.Kept = passThrough(body, machineLevel)
	host.Constraints = r.readConstraints(body, owner)
	host.Base = r.base(body, keyBase, &host.Kept)
	for _, f := range r.annotations(body, owner, &host.Kept) {
		if f.Key == keyProfiles {
			host.Profiles = r.profiles(f.Value, owner)
		} else {
			r.Add(f.At, "%s%s does nothing on a machine: put it under an application's annotations", owner, f.Key)
		}
	}
	return host
}
