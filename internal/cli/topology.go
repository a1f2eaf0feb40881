package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format"
)

// topologyFlags say how to read the file that describes a deployment.
type topologyFlags struct {
	overlays, inputs []string
	target           string
}

func (t *topologyFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&t.overlays, "overlay", nil, "merge the overlay in `FILE` into the bundle or juju-deployer file (repeatable)")
	flags.StringArrayVar(&t.inputs, "input", nil, "give an input of a TOSCA template, as `NAME=VALUE` (repeatable)")
	flags.StringVar(&t.target, "target", "", "read the target called `NAME` from a juju-deployer file")
}

// read returns a request and notices. With mistakes, the request may still be used to find more.
func (t *topologyFlags) read(path string) (*provider.Request, []string, error) {
	options := format.Options{Overlays: t.overlays, Inputs: map[string]string{},
		Target:     strings.TrimSpace(t.target),
		Repository: os.Getenv("JUJU_REPOSITORY")}
	for _, input := range t.inputs {
		name, value, _ := strings.Cut(input, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if name == "" || value == "" {
			return nil, nil, command.Usage("--input %q is not NAME=VALUE", input)
		}
		if _, twice := options.Inputs[name]; twice {
			return nil, nil, command.Usage("--input %s is given twice", name)
		}
		options.Inputs[name] = value
	}
	request, notices, err := format.Read(path, options)
	if misplaced, ok := errors.AsType[*format.OptionError](err); ok {
		err = command.Usage("--%v", misplaced)
	}
	return request, notices, err
}
