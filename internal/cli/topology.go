package cli

import (
	"github.com/spf13/cobra"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/bundle"
)

// topologyFlags say how to read the file that describes a deployment.
type topologyFlags struct {
	overlays []string
}

func (t *topologyFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&t.overlays, "overlay", nil, "merge the overlay in `FILE` into the bundle (repeatable)")
}

// read returns a request and notices. With mistakes, the request may still be fit for finding more.
func (t *topologyFlags) read(path string) (*provider.Request, []string, error) {
	return bundle.Read(path, t.overlays...)
}
