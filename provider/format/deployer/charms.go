package deployer

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/charms"
	"github.com/berth-project/berth/provider/format/bundle"
)

// charm is what is known about a service's charm without fetching it.
type charm struct {
	name string
	// found is set if there is a local copy, from which the rest is read.
	found       bool
	subordinate bool
	options     *document.Node
}

func (t *translator) charmOf(service *document.Node) charm {
	written := service.Get("charm")
	url := t.Text(written, "charm")
	location := url[strings.IndexByte(url, ':')+1:]
	c := charm{name: charms.Name(url)}
	if strings.HasPrefix(url, "cs:") {
		return c
	}
	dir := location
	if !strings.Contains(location, "/") {
		// juju-deployer's default series is precise.
		dir = filepath.Join(cmp.Or(t.Text(service.Get("series"), "series"), t.series, "precise"), c.name)
	}
	if !filepath.IsAbs(dir) && t.Repository != "" {
		dir, _ = filepath.Abs(filepath.Join(t.Repository, dir))
	}
	read := func(name string) *document.Node {
		file, _, err := document.Beside(written.At, filepath.Join(dir, name))
		if err != nil {
			return nil
		}
		// A charm's own mistakes are for Juju to report.
		if documents, _ := document.Load(file, bundle.MaxFileSize, new(document.Mistakes)); len(documents) > 0 {
			return documents[0]
		}
		return nil
	}
	if metadata := read("metadata.yaml"); metadata != nil {
		c.found = true
		c.options = read("config.yaml").Get("options")
		if subordinate := metadata.Get("subordinate"); subordinate != nil {
			c.subordinate = string(subordinate.JSON()) == "true"
		}
	}
	return c
}

// isSubordinateName takes a name as the charm store's, which is the only store that juju-deployer knows.
func isSubordinateName(name string) bool { return charms.IsSubordinate("cs:" + name) }

// markPrincipals keeps layout from refusing the services that have units though their charms have subordinates' names.
// A local copy or a to has shown what they are.
func markPrincipals(request *provider.Request) {
	for i := range request.Applications {
		app := &request.Applications[i]
		app.Principal = app.Units > 0 && charms.IsSubordinate(charms.URL(&app.Application))
	}
}
