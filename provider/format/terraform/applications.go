package terraform

import (
	"cmp"
	"encoding/json/jsontext"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/charms"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// writtenKeys are those of an application in a bundle that have a place in the configuration, or that are reported where they are read.
var writtenKeys = []string{
	jujumodel.KeyCharm, jujumodel.KeyChannel, jujumodel.KeyRevision, jujumodel.KeyOptions, jujumodel.KeyExpose, jujumodel.KeyExposedEndpoints,
	jujumodel.KeyTrust, jujumodel.KeyResources, jujumodel.KeyOffers,
}

// unverified are the arguments of a running application that a status does not show, or that may have changed since.
// Left to Terraform, one that the configuration lacks would be reset, and other constraints would replace the application.
var unverified = []string{"config", "constraints", "endpoint_bindings", "expose", "resources", "storage_directives", "trust"}

func (w *writer) writeApplications() {
	units := map[string][]*provider.Unit{}
	for i := range w.model.Units {
		u := &w.model.Units[i]
		units[u.Application()] = append(units[u.Application()], u)
	}
	var assumedSubordinate, imported, positioned []string
	withKey := map[string][]string{}
	for i := range w.model.Applications {
		app := &w.model.Applications[i]
		w.writeApplication(app, units[app.Name])
		w.writeOffers(app)
		if w.running[app.Name] != nil {
			imported = append(imported, app.Name)
			continue
		}
		if len(units[app.Name]) == 0 && !w.model.Kubernetes && !charms.IsSubordinate(charms.URL(app)) {
			assumedSubordinate = append(assumedSubordinate, app.Name)
		}
		for key := range app.Kept {
			if key == jujumodel.KeyAnnotations && onlyPositions(app.Kept[key]) {
				positioned = append(positioned, app.Name)
			} else if !slices.Contains(writtenKeys, key) {
				withKey[key] = append(withKey[key], app.Name)
			}
		}
	}
	for _, key := range layout.SortedKeys(withKey) {
		w.leaveOutAll(withKey[key], "the "+strings.ReplaceAll(key, "%", "%%")+" of %s, for which the provider has no argument")
	}
	w.noticeAbout(positioned, "the provider has no annotations for applications, so %s lose their positions in Juju's dashboard")
	w.noticeAbout(assumedSubordinate, "with no units, these are written as subordinates: %s. Give one that is not units = 0, or the provider adds a unit on a machine that Juju chooses")
	w.noticeAbout(imported, "Juju runs %s already, so Terraform leaves their settings alone, and those that only berth has are not applied, until you take them out of ignore_changes")
}

func onlyPositions(annotations jsontext.Value) bool {
	return !slices.ContainsFunc(layout.SortedKeys(jujumodel.Texts(annotations)), func(key string) bool { return key != "gui-x" && key != "gui-y" })
}

func (w *writer) writeApplication(app *provider.Application, units []*provider.Unit) {
	at, was := w.names.claim("juju_application", app.Name), w.running[app.Name]
	w.applications[app.Name] = at
	importID, base := "", app.Base
	if was != nil {
		importID, base = app.Name, was.Base
	}
	body := w.resource(at, importID)
	setText(body, "name", app.Name)
	w.writeCharm(appendBlock(body, "charm"), app, string(base))
	body.AppendNewline()
	if w.model.Kubernetes {
		body.SetAttributeValue("units", cty.NumberIntVal(int64(len(units))))
	} else if len(units) > 0 {
		body.SetAttributeRaw("machines", lines(w.machinesOf(units)))
	}
	// The constraints of a subordinate read back as none.
	if len(units) > 0 || w.model.Kubernetes {
		setText(body, "constraints", app.Constraints.String())
	}
	if jujumodel.Decode[bool](app.Kept[jujumodel.KeyTrust]) {
		body.SetAttributeValue("trust", cty.True)
	}
	setBindings(body, app.Bindings)
	setMap(body, "storage_directives", w.storageOf(app, units))
	setMap(body, "resources", w.resourcesOf(app))
	if options := w.optionsOf(app); len(options) > 0 {
		// The provider does not mark options as sensitive, so every plan would print them.
		body.SetAttributeRaw("config", hclwrite.TokensForFunctionCall("sensitive", textMap(options)))
	}
	w.writeExpose(body, app)
	if was == nil {
		protect(body, "")
		return
	}
	ignored := unverified
	if !slices.ContainsFunc(units, func(u *provider.Unit) bool { return !u.Confirmed }) {
		ignored = slices.Concat(ignored, []string{"machines", "units"})
	}
	protect(body, "These stay as Juju has them. To manage one here, take it out of this list, and read the plan.", ignored...)
}

func (w *writer) writeCharm(body *hclwrite.Body, app *provider.Application, base string) {
	c := w.charms[app.Name]
	setText(body, "name", c.name)
	setText(body, "channel", c.channel)
	if c.revision != nil {
		body.SetAttributeValue("revision", cty.NumberIntVal(int64(*c.revision)))
	}
	setText(body, "base", base)
}

// machinesOf lists the machines and containers of an application's units, each once.
func (w *writer) machinesOf(units []*provider.Unit) (machines []hclwrite.Tokens) {
	used := map[string]bool{}
	var doubled []string
	for _, u := range units {
		place := cmp.Or(u.Container, u.Host)
		if !used[place] {
			machines = append(machines, w.places[place])
		} else if !u.Confirmed {
			doubled = append(doubled, u.Name)
		}
		used[place] = true
	}
	w.leaveOutAll(doubled, "%s, since the provider puts one unit of an application on a machine at most: give each a container")
	return machines
}

// setBindings writes only those that the provider reads back, since any other would show as a change in every plan.
func setBindings(body *hclwrite.Body, all map[string]string) {
	essential := jujumodel.EssentialBindings(all)
	var bindings []hclwrite.Tokens
	for _, endpoint := range layout.SortedKeys(essential) {
		switch space := text(essential[endpoint]); {
		case endpoint != "":
			bindings = append(bindings, slices.Concat(expression("{ endpoint = "), text(endpoint), expression(", space = "), space, expression(" }")))
		case essential[""] != jujumodel.DefaultSpace:
			bindings = append(bindings, slices.Concat(expression("{ space = "), space, expression(" }")))
		}
	}
	if len(bindings) > 0 {
		body.SetAttributeRaw("endpoint_bindings", lines(bindings))
	}
}

func (w *writer) storageOf(app *provider.Application, units []*provider.Unit) map[string]string {
	directives := map[string]string{}
	addsUnits := !w.model.Kubernetes && slices.ContainsFunc(units, func(u *provider.Unit) bool { return !u.Confirmed })
	for _, name := range layout.SortedKeys(app.Storage) {
		storage := app.Storage[name]
		directives[name] = storage.String()
		if addsUnits && storage.Count > 0 && storage.NeedsDisks() {
			w.notice("if storage %s of %s comes from MAAS, Juju will refuse its units: it gives MAAS's disks only to a unit that it acquires a machine for, "+
				"and the provider adds machines first. Name the devices in the charm's options instead, such as osd-devices", name, app.Name)
		}
	}
	return directives
}

// imagePattern is how the provider knows an image: by its tag or digest.
var imagePattern = lazy.Regexp(`^\w[\w./@-]*:\w`)

func (w *writer) resourcesOf(app *provider.Application) map[string]string {
	resources := jujumodel.Texts(app.Kept[jujumodel.KeyResources])
	var others []string
	for _, name := range layout.SortedKeys(resources) {
		revision, err := strconv.Atoi(resources[name])
		if err == nil && revision > 0 && !w.charms[app.Name].fromStore || imagePattern().MatchString(resources[name]) {
			continue
		}
		others = append(others, name)
		delete(resources, name)
	}
	w.leaveOutAll(others, "the resources %s of "+app.Name+": the provider takes only an image, or a revision above 0 in Charmhub")
	return resources
}

func (w *writer) optionsOf(app *provider.Application) map[string]string {
	options := jujumodel.Texts(app.Kept[jujumodel.KeyOptions])
	var missing, recomposed []string
	for _, name := range layout.SortedKeys(options) {
		switch value := options[name]; {
		case jujumodel.IsInclude(value):
			missing = append(missing, name)
			delete(options, name)
		case cty.NormalizeString(value) != value:
			recomposed = append(recomposed, name)
		}
	}
	w.leaveOutAll(missing, "the options %s of "+app.Name+", whose files were missing when the bundle was read")
	w.leaveOutAll(recomposed, "the exact bytes of the options %s of "+app.Name+", since Terraform composes their accents (Unicode NFC)")
	return options
}

// exposure is an entry of exposed-endpoints.
type exposure struct {
	Spaces []string `json:"expose-to-spaces"`
	CIDRs  []string `json:"expose-to-cidrs"`
}

func (w *writer) writeExpose(body *hclwrite.Body, app *provider.Application) {
	exposures := jujumodel.Decode[map[string]exposure](app.Kept[jujumodel.KeyExposedEndpoints])
	if len(exposures) == 0 {
		if jujumodel.Decode[bool](app.Kept[jujumodel.KeyExpose]) {
			appendBlock(body, "expose")
		}
		return
	}
	endpoints := slices.Sorted(maps.Keys(exposures))
	first := exposures[endpoints[0]]
	for _, other := range exposures {
		if !slices.Equal(other.Spaces, first.Spaces) || !slices.Equal(other.CIDRs, first.CIDRs) {
			w.leaveOut("the exposed-endpoints of %s, which stays unexposed: the provider exposes all endpoints of an application to the same spaces and CIDRs", app.Name)
			return
		}
	}
	expose := appendBlock(body, "expose")
	if endpoints[0] != "" { // which stands for all
		setText(expose, "endpoints", strings.Join(endpoints, ","))
	}
	setText(expose, "spaces", strings.Join(first.Spaces, ","))
	// These two are the default, and do not read back.
	if cidrs := strings.Join(first.CIDRs, ","); cidrs != "0.0.0.0/0,::/0" {
		setText(expose, "cidrs", cidrs)
	}
}

func (w *writer) writeOffers(app *provider.Application) {
	offers := jujumodel.Offers(app)
	var running provider.Kept
	if was := w.running[app.Name]; was != nil {
		running = jujumodel.Offers(was)
	}
	for _, name := range layout.SortedKeys(offers) {
		if running[name] != nil {
			w.leaveOut("the offer %s of %s, which stays as it is: a juju_offer is imported by its URL, and a status does not give that", name, app.Name)
			continue
		}
		offer := jujumodel.Decode[jujumodel.Offer](offers[name])
		body := w.resource(w.names.claim("juju_offer", name), "")
		setText(body, "name", name)
		body.SetAttributeRaw("application_name", w.applications[app.Name].reference("name"))
		body.SetAttributeRaw("endpoints", hclwrite.TokensForTuple(texts(offer.Endpoints)))
		if len(offer.ACL) > 0 {
			w.leaveOut("the acl of the offer %s: grant it with juju_access_offer", name)
		}
	}
}
