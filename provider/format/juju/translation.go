package juju

import (
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// Translation is a model in Juju's terms, for an export that reaches Juju by another way than the script.
type Translation struct {
	// Model has only constraints that Juju knows, with each architecture written, and one base for whatever shares a machine.
	Model *provider.Model
	// Placements holds system-id=ID or ssh:USER@ADDRESS, and KnownAs the instance id that Juju will then report.
	// Both are by host, for those that Juju does not have yet.
	Placements, KnownAs map[string]string
	// Notices include what Juju is certain to refuse.
	Notices []string
}

// Translate puts a model in Juju's terms. machines are those of its hosts. If placed is not set, the hosts have
// none, and Juju is to choose them. The error is document.Mistakes.
func Translate(model *provider.Model, machines []inventory.Machine, placed bool) (*Translation, error) {
	e := newExporter(model, machines)
	t := &Translation{Model: e.Model, Placements: map[string]string{}, KnownAs: map[string]string{}}
	if placed {
		for id, r := range e.hostRoutes() {
			if r.placement != "" {
				t.Placements[id], t.KnownAs[id] = r.placement, r.instanceID
			}
		}
	}
	t.Notices = slices.Clone(e.notices)
	for _, refusal := range e.refusals {
		t.Notices = append(t.Notices, refusal.Message)
	}
	return t, e.mistakes.Err()
}
