package bundle

import (
	"path/filepath"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider/charms"
)

// isLocalPrincipal reports whether a charm has a well-known subordinate's name, but is a folder whose own metadata
// says otherwise.
func isLocalPrincipal(charm *document.Node) bool {
	if charm == nil || !charms.IsPath(charm.Text) || !charms.IsSubordinate(charm.Text) {
		return false
	}
	for _, name := range []string{"metadata.yaml", "charmcraft.yaml"} {
		file, _, err := document.Beside(charm.At, filepath.Join(charm.Text, name))
		if err != nil {
			continue
		}
		// A charm's own mistakes are for Juju to report.
		if documents, _ := document.Load(file, MaxFileSize, new(document.Mistakes)); len(documents) > 0 {
			subordinate := documents[0].Get("subordinate")
			return subordinate == nil || string(subordinate.JSON()) != "true"
		}
	}
	return false
}
