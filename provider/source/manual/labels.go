package manual

import (
	"cmp"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/source/manual/ssh"
)

// Labels are what the operator says of a host. Zone and Tags, where set, replace those of an earlier run, and Domains do so kind by kind.
type Labels struct {
	Zone    string            `json:"zone,omitzero"`
	Domains inventory.Domains `json:"domains,omitempty"`
	Tags    []string          `json:"tags,omitempty"`
}

// LabelsOf gives the labels for all hosts, and the target's own where those say nothing.
func (e *Enlister) LabelsOf(target ssh.Target) Labels {
	labels := e.PerHost[target]
	labels.Zone = cmp.Or(e.Zone, labels.Zone)
	labels.Domains = e.Domains.Over(labels.Domains)
	if len(e.Tags) > 0 {
		labels.Tags = e.Tags
	}
	return labels
}
