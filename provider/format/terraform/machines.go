package terraform

import (
	"cmp"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/format/juju"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

const machineKind = "juju_machine"

// prepareUnplaced gives the hosts of a model that has no machines all that Juju must know to choose some.
func (w *writer) prepareUnplaced(model *provider.Model) error {
	if !w.Unplaced {
		return nil
	}
	var mistakes document.Mistakes
	var withPolicies []string
	for i := range model.Applications {
		switch app := &model.Applications[i]; {
		case app.ContainersOn != "":
			mistakes.Add(document.Position{}, "application %s: containers-on needs machines to choose among: berth reserve the bundle, and export its model", app.Name)
		case app.HasPolicies():
			withPolicies = append(withPolicies, app.Name)
		}
	}
	w.leaveOutAll(withPolicies, "the policies of %s, which Juju does not know: berth reserve the bundle and export its model, and they hold")
	asked := juju.WithBoundSpaces(model, model.HostConstraints(), func(u *provider.Unit) string { return u.Host })
	var withOwnKeys []string
	for i := range model.Hosts {
		h := &model.Hosts[i]
		h.Machine, h.Constraints = "machine-"+h.ID, asked[h.ID]
		if !jujumodel.FilterConstraints(h.Constraints, constraints.Key.InJuju).Equal(h.Constraints) {
			withOwnKeys = append(withOwnKeys, h.Machine)
		}
	}
	w.leaveOutAll(withOwnKeys, "the constraints of %s that only berth knows: berth reserve the bundle and export its model, and they hold")
	return mistakes.Err()
}

// writeHosts names each resource after its machine, and not its host: an import gives the hosts other ids.
func (w *writer) writeHosts() {
	for i := range w.model.Hosts {
		h := &w.model.Hosts[i]
		at := w.names.claim(machineKind, h.Machine)
		w.places[h.ID] = at.reference("machine_id")
		if h.State == provider.Confirmed {
			w.importMachine(at, h.ID)
			continue
		}
		body := w.newMachine(at, "")
		if target, overSSH := strings.CutPrefix(w.placements[h.ID], "ssh:"); overSSH {
			w.usesSSH = true
			setText(body, "ssh_address", target)
			body.SetAttributeRaw("public_key_file", reference("var", publicKeyVariable))
			body.SetAttributeRaw("private_key_file", reference("var", privateKeyVariable))
			setMap(body, "annotations", jujumodel.Texts(h.Kept[jujumodel.KeyAnnotations]))
			protect(body, "The keys count only when the machine is added, and another path would replace it.", "public_key_file", "private_key_file")
			continue
		}
		setText(body, "placement", w.placements[h.ID])
		setText(body, "base", h.Base)
		setText(body, "constraints", h.Constraints.String())
		setMap(body, "annotations", jujumodel.Texts(h.Kept[jujumodel.KeyAnnotations]))
		protect(body, "")
	}
}

func (w *writer) newMachine(at address, importID string) *hclwrite.Body {
	body := w.resource(at, importID)
	setText(body, "name", at.name)
	return body
}

// importMachine says nothing of how the machine was added: the provider cannot read that back, and would replace it.
func (w *writer) importMachine(at address, id string) {
	protect(w.newMachine(at, id+":"+at.name), "Juju has this machine already, and it stays as it is.",
		"annotations", "placement", "ssh_address", "public_key_file", "private_key_file")
}

func (w *writer) writeContainers() {
	asked := juju.ContainerConstraints(w.model)
	hosts, apps := map[string]*provider.Host{}, jujumodel.ByName(w.model.Applications)
	for i := range w.model.Hosts {
		hosts[w.model.Hosts[i].ID] = &w.model.Hosts[i]
	}
	// Numbers change at an import, so a container goes by its machine and its first application.
	first := map[string]string{}
	for i := range w.Model.Units {
		u := &w.Model.Units[i]
		first[u.Container] = cmp.Or(first[u.Container], u.Application())
	}
	var nested, withProfiles, madeByBerth []string
	for i := range w.model.Containers {
		c := &w.model.Containers[i]
		if strings.Count(c.ID, "/") > 2 {
			nested = append(nested, c.ID)
			w.places[c.ID] = text(c.ID)
			continue
		}
		at := w.names.claim(machineKind, hosts[c.Host].Machine+"_"+cmp.Or(first[c.ID], "container"))
		w.places[c.ID] = at.reference("machine_id")
		if c.State == provider.Confirmed {
			w.importMachine(at, c.ID)
			continue
		}
		var base inventory.Base
		if app := apps[first[c.ID]]; app != nil {
			base = app.Base
		}
		wants := asked[c.ID]
		if w.Model.Containers[i].Type == provider.KVM {
			wants = wants.With(constraints.Term{Key: constraints.VirtType, Words: []string{constraints.VirtualMachine}})
		}
		body := w.newMachine(at, "")
		body.SetAttributeRaw("placement", template("lxd:", w.places[c.Host], ""))
		setText(body, "base", cmp.Or(base, c.Base))
		setText(body, "constraints", wants.String())
		protect(body, "")
		if len(c.Profiles) > 0 {
			withProfiles = append(withProfiles, at.name)
		}
		if c.State == provider.Ready {
			madeByBerth = append(madeByBerth, c.ID)
		}
	}
	w.leaveOutAll(nested, "the nested containers %s, which the provider cannot read: they stay as they are")
	w.leaveOutAll(withProfiles, "the LXD profiles of the containers %s, which the provider cannot attach")
	w.noticeAbout(madeByBerth, "Juju makes its own containers, and will not use %s, which berth made")
}
