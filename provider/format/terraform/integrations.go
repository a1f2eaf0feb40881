package terraform

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

const howToOrder = "export with --relations FILE, where FILE is what juju status --relations prints"

// remote is an entry of saas.
type remote struct {
	URL string `json:"url"`
}

func (w *writer) writeIntegrations() {
	remotes := jujumodel.Decode[map[string]remote](w.model.Kept[jujumodel.KeySaas])
	running := w.Running
	if running == nil {
		running = w.Model.Deployment.Relations
	}
	// An application that Juju runs can be named, though it has no resource.
	canName := func(name string) bool {
		return w.applications[name].name != "" || w.running[name] != nil || remotes[name].URL != ""
	}
	var dangling, vague []string
	related, guessed := map[string]bool{}, 0
	for _, listed := range w.relations(running) {
		r := listed.Relation
		a, b := jujumodel.ApplicationsOf(r)
		related[a], related[b] = true, true
		switch {
		case !canName(a) || !canName(b):
			dangling = append(dangling, r[0]+" "+r[1])
		case listed.running && (a == r[0] || b == r[1]):
			vague = append(vague, r[0]+" "+r[1])
		default:
			w.writeIntegration(listed, remotes)
			if listed.running && w.Running == nil {
				guessed++
			}
		}
	}
	w.leaveOutAll(dangling, "the relations %s, for want of an application")
	w.leaveOutAll(vague, "the relations %s, which stay as they are: an import needs both endpoints, so "+howToOrder)
	w.leaveOutAll(slices.DeleteFunc(layout.SortedKeys(remotes), func(name string) bool { return related[name] }),
		"the saas %s: the provider consumes an offer only for a relation")
	if guessed > 0 {
		w.notice("a relation is imported with its provider first, and a status in JSON or YAML does not say which end that is, so the plan will fail at each that is the other way round: " + howToOrder)
	}
}

type relation struct {
	provider.Relation
	running bool
}

// relations lists those that Juju has, and then those that are only planned. Of the first it leaves out any that berth has pruned.
func (w *writer) relations(running []provider.Relation) (all []relation) {
	unplanned := layout.MissingRelations(w.model.Relations, running)
	unseen := layout.MissingRelations(w.Model.Deployment.Relations, unplanned)
	for _, r := range running {
		if !slices.Contains(unplanned, r) || slices.Contains(unseen, r) {
			all = append(all, relation{r, true})
		}
	}
	listed := map[provider.Relation]bool{}
	for _, r := range layout.MissingRelations(running, w.model.Relations) {
		if !listed[r] && !listed[provider.Relation{r[1], r[0]}] {
			all = append(all, relation{r, false})
		}
		listed[r] = true
	}
	return all
}

func (w *writer) writeIntegration(r relation, remotes map[string]remote) {
	importID := ""
	if r.running {
		importID = r.Relation[0] + ":" + r.Relation[1]
	}
	ends := slices.Sorted(slices.Values(r.Relation[:]))
	body := w.resource(w.names.claim("juju_integration", ends[0]+"__"+ends[1]), importID)
	for _, end := range ends {
		w.writeEnd(appendBlock(body, "application"), end, remotes)
	}
	if r.running {
		ignore(appendBlock(body, "lifecycle"), "Juju has this relation already, and any other spelling of its ends would replace it.", "application")
	}
}

func (w *writer) writeEnd(body *hclwrite.Body, end string, remotes map[string]remote) {
	name, endpoint, _ := strings.Cut(end, ":")
	switch at, url := w.applications[name], remotes[name].URL; {
	case at.name != "":
		body.SetAttributeRaw("name", at.reference("name"))
	case url != "":
		// A URL is [CONTROLLER:][OWNER/]MODEL.OFFER, and the provider takes the controller apart.
		if controller, rest, found := strings.Cut(url, ":"); found && !strings.ContainsAny(controller, "/.") {
			setText(body, "offering_controller", controller)
			url = rest
		}
		setText(body, "offer_url", url)
	default:
		setText(body, "name", name)
	}
	setText(body, "endpoint", endpoint)
}
