package maintenance

import (
	"cmp"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout/jujumodel"
	"github.com/berth-project/berth/provider/maintenance/allowance"
)

// Groups divides the applications of all models. The OSDs of one monitor are one group, whichever models they are in.
func (c Cloud) Groups() (groups []*allowance.Group) {
	indexOf := map[monitorID]int{}
	for _, model := range c.Models {
		for _, g := range allowance.Groups(model) {
			if g.Monitor == "" {
				groups = append(groups, g)
				continue
			}
			monitor := c.monitor(model, g.Monitor)
			if at, seen := indexOf[monitor]; seen {
				groups[at] = groups[at].Join(g)
				continue
			}
			indexOf[monitor] = len(groups)
			groups = append(groups, g)
		}
	}
	return groups
}

// monitorID is an application of one of the cloud's models, or else an offer.
type monitorID struct {
	application applicationID
	offer       offerID
}

// offerID leaves out the model's owner, which a status does not give.
type offerID struct{ controller, model, name string }

// monitor finds what a model knows by some name: its own application, or what is behind an offer that it consumes.
func (c Cloud) monitor(model *provider.Model, name string) monitorID {
	url := jujumodel.Decode[map[string]map[string]string](model.Kept[jujumodel.KeySaas])[name]["url"]
	if url == "" {
		return monitorID{application: applicationID{model.Name, name}}
	}
	offer := parseOffer(url, controllerOf(model))
	for _, other := range c.Models {
		// A controller's name is only what one client calls it, so the model's and the offer's must do.
		if cmp.Or(other.Deployment.ModelName(), other.Name) != offer.model {
			continue
		}
		for i := range other.Applications {
			app := &other.Applications[i]
			// Only a model's admin sees its offers, and one has its application's name unless it was given another.
			if offers := jujumodel.Offers(app); offers[offer.name] != nil || len(offers) == 0 && app.Name == offer.name {
				return monitorID{application: applicationID{other.Name, app.Name}}
			}
		}
	}
	return monitorID{offer: offer}
}

func controllerOf(model *provider.Model) string {
	return strings.TrimSuffix(strings.TrimSuffix(model.Deployment.Name, model.Deployment.ModelName()), ":")
}

// parseOffer reads [CONTROLLER:][OWNER/]MODEL.OFFER[:ENDPOINT].
func parseOffer(url, controller string) offerID {
	dot := strings.LastIndex(url, ".")
	model := url[:max(dot, 0)]
	name, _, _ := strings.Cut(url[dot+1:], ":")
	if before, after, found := strings.Cut(model, ":"); found {
		controller, model = before, after
	}
	return offerID{controller, model[strings.LastIndex(model, "/")+1:], name}
}
