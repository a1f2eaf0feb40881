package juju

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// deploy deploys the new applications. They have no units yet, so whatever Juju finds wrong with
// them costs no machine. That includes options, resources, bases and endpoints, which a dry run skips.
func (s *script) deploy(additions *provider.Model) {
	if len(additions.Applications) == 0 {
		return
	}
	s.setSubordinateArch()
	s.files[AdditionsFile] = s.bundleOf(additions)
	args := []string{AdditionsFile, strings.Join(layout.SortedKeys(jujumodel.ByName(additions.Applications)), " ")}
	// Juju refuses a bundle that asks for trust unless the command line gives it too.
	if slices.ContainsFunc(additions.Applications, needsTrust) {
		args = append(args, "--trust")
		s.notice("the script deploys %s with --trust, as its applications ask for the cloud's credentials", AdditionsFile)
	}
	s.step("deploy", args...)
	for _, app := range additions.Applications {
		s.offer(s.apps[app.Name])
	}
}

func needsTrust(app provider.Application) bool {
	return jujumodel.Decode[bool](app.Kept[jujumodel.KeyTrust]) || jujumodel.Decode[bool](jujumodel.Options(&app)[jujumodel.KeyTrust])
}

// offer makes an application's offers. They are not in the bundle, since Juju 4.0 could not deploy that again after a stop.
func (s *script) offer(app *provider.Application) {
	offers := jujumodel.Offers(app)
	for _, name := range layout.SortedKeys(offers) {
		offer := jujumodel.Decode[jujumodel.Offer](offers[name])
		s.step("offer", name, app.Name+":"+strings.Join(offer.Endpoints, ","))
		for _, user := range layout.SortedKeys(offer.ACL) {
			s.step("grant", name, user, offer.ACL[user])
		}
	}
}

// setSubordinateArch sees that new subordinates get the charm for their principals' architecture. A subordinate can have
// no constraints, so Juju goes by the model's, and else takes amd64. Any related application without units may be one.
func (s *script) setSubordinateArch() {
	hasUnits := map[string]bool{}
	for _, u := range s.Units {
		hasUnits[u.Application()] = true
	}
	arches, subordinates := map[string]bool{}, map[string]bool{}
	visit := func(subordinate, principal string) {
		if app := s.apps[subordinate]; app == nil || !s.isNew(subordinate) || hasUnits[subordinate] || !hasUnits[principal] {
			return
		}
		for _, arch := range s.apps[principal].Constraints.Words(constraints.Arch) {
			arches[arch] = true
			subordinates[subordinate] = true
		}
	}
	for _, r := range s.Relations {
		a, b := jujumodel.ApplicationsOf(r)
		visit(a, b)
		visit(b, a)
	}
	isNotAMD64 := func(h provider.Host) bool {
		return slices.ContainsFunc(h.Constraints.Words(constraints.Arch), func(arch string) bool { return arch != string(inventory.AMD64) })
	}
	names, wanted := jujumodel.ListNames(layout.SortedKeys(subordinates)), layout.SortedKeys(arches)
	switch {
	case len(wanted) > 1:
		s.notice("%s would run on %s, but Juju fetches every subordinate's charm for the model's one architecture: "+
			"unless a charm is built for them all, deploy the applications of one architecture at a time", names, jujumodel.ListNames(wanted))
	case len(wanted) == 1 && slices.ContainsFunc(s.Hosts, isNotAMD64):
		s.step("model_arch", wanted[0])
		s.notice("the script sets arch=%s in the constraints of Juju's model, since Juju chooses the charms of %s by it", wanted[0], names)
	}
}
