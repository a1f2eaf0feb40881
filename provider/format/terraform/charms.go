package terraform

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/charms"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// charm is the charm block of an application.
type charm struct {
	name, channel string
	revision      *int
	// fromStore is set for a charm of the old Charm Store, whose revisions and resources are not Charmhub's.
	fromStore bool
}

var (
	storeOwner = lazy.Regexp(`^cs:~([^/]+)/`)
	risks      = []string{"stable", "candidate", "beta", "edge"}
)

// withoutUndeployable works out each application's charm, and returns a copy of the model without those that the provider cannot deploy.
func (w *writer) withoutUndeployable() *provider.Model {
	model := w.Model.Clone()
	var local, nameless, renamed []string
	for i := range model.Applications {
		app := &model.Applications[i]
		url := charms.URL(app)
		switch {
		case url == "":
			nameless = append(nameless, app.Name)
		case charms.IsPath(url) || strings.HasPrefix(url, "local:"):
			local = append(local, app.Name)
		default:
			c := w.charmOf(app)
			w.charms[app.Name] = c
			if c.fromStore && w.running[app.Name] == nil {
				renamed = append(renamed, app.Name+" ("+c.name+")")
			}
			// What is left is for Juju's own rules to judge.
			app.Kept = maps.Clone(app.Kept)
			app.Kept[jujumodel.KeyCharm] = jujumodel.Encode(c.name)
			delete(app.Kept, jujumodel.KeyRevision)
		}
	}
	w.leaveOutAll(nameless, "the applications %s, which name no charm; their machines are here")
	w.leaveOutAll(local, "the applications %s, whose charms are local files, which the provider cannot deploy; their machines are here")
	w.leaveOutAll(renamed, "the Charm Store's revisions for %s: each is named as Charmhub should have it, so check the name, and give it a channel")
	model.Applications = slices.DeleteFunc(model.Applications, func(app provider.Application) bool { return w.charms[app.Name].name == "" })
	model.Units = slices.DeleteFunc(model.Units, func(u provider.Unit) bool { return w.charms[u.Application()].name == "" })
	return model
}

func (w *writer) charmOf(app *provider.Application) charm {
	url, channel := charms.URL(app), jujumodel.Text(app.Kept[jujumodel.KeyChannel])
	c := charm{name: charms.Name(url), channel: fullChannel(channel), fromStore: strings.HasPrefix(url, "cs:")}
	written := jujumodel.Text(app.Kept[jujumodel.KeyRevision])
	if jujumodel.EndsInRevision(url) {
		written = cmp.Or(written, url[strings.LastIndexByte(url, '-')+1:])
	}
	if revision, err := strconv.Atoi(written); err == nil && revision >= 0 && !c.fromStore {
		c.revision = &revision
	}
	was := w.running[app.Name]
	if was == nil {
		// The owner stays in the name, since a charm without it may be someone else's.
		if owner := storeOwner().FindStringSubmatch(url); owner != nil {
			c.name = owner[1] + "-" + c.name
		}
		return c
	}
	// Left out, these stay as Juju has them. Written, they would undo any refresh since the last import, or cause one.
	c.name = charms.Name(cmp.Or(charms.URL(was), url))
	if jujumodel.SameSetting(jujumodel.KeyRevision, app.Kept[jujumodel.KeyRevision], was.Kept[jujumodel.KeyRevision]) {
		c.revision = nil
	}
	if jujumodel.SameSetting(jujumodel.KeyChannel, app.Kept[jujumodel.KeyChannel], was.Kept[jujumodel.KeyChannel]) {
		c.channel = ""
	}
	return c
}

// fullChannel writes a channel with its track and its risk, as the provider requires.
func fullChannel(channel string) string {
	first, _, hasMore := strings.Cut(channel, "/")
	switch {
	case slices.Contains(risks, first):
		return "latest/" + channel
	case channel != "" && !hasMore:
		return channel + "/stable"
	}
	return channel
}
