package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format"
	"github.com/berth-project/berth/provider/format/tosca"
	"github.com/berth-project/berth/provider/format/tosca/files"
)

// topologyFlags say how to read the file that describes a deployment.
type topologyFlags struct {
	overlays, inputs []string
	target           string
	inputFile        string
	operations       tosca.Identify

	mapURLs, fetchURLs, profiles []string
}

func (t *topologyFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&t.overlays, "overlay", nil, "merge the overlay in `FILE` into the bundle or juju-deployer file (repeatable)")
	flags.StringArrayVar(&t.inputs, "input", nil, "give an input of a TOSCA template, as `NAME=VALUE` (repeatable)")
	flags.StringVar(&t.inputFile, "input-file", "", "read more inputs from the YAML mapping in `FILE`, which keeps secrets out of the process list")
	flags.StringArrayVar(&t.mapURLs, "map-url", nil, "read the URLs that a TOSCA template names from a local copy, as `PREFIX=FOLDER` (repeatable)")
	flags.StringArrayVar(&t.fetchURLs, "fetch-url", nil, "let a TOSCA template fetch the URLs that start with `PREFIX` (repeatable)")
	flags.StringArrayVar(&t.profiles, "tosca-profiles", nil, "look in `FOLDER` for the profiles that a TOSCA 2.0 template imports (repeatable)")
	flags.StringVar(&t.target, "target", "", "read the target called `NAME` from a juju-deployer file")
}

// read returns a request and notices. With mistakes, the request may still be used to find more.
func (t *topologyFlags) read(ctx context.Context, path string) (*provider.Request, []string, error) {
	options := format.Options{Operations: t.operations, Overlays: t.overlays, Inputs: map[string]string{},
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
	if t.inputFile != "" {
		if err := addInputsFrom(t.inputFile, options.Inputs); err != nil {
			return nil, nil, err
		}
	}
	var err error
	options.Files, err = t.fileOptions(ctx)
	if err != nil {
		return nil, nil, err
	}
	request, notices, err := format.Read(path, options)
	if misplaced, ok := errors.AsType[*format.OptionError](err); ok {
		err = command.Usage("--%v", misplaced)
	}
	return request, notices, err
}

// fileOptions says where the files are that a TOSCA template names outside its folder.
func (t *topologyFlags) fileOptions(ctx context.Context) (files.Options, error) {
	options := files.Options{Copies: map[string]string{}, Fetch: files.FetchUnder(ctx, t.fetchURLs), Profiles: t.profiles}
	for _, pair := range t.mapURLs {
		prefix, local, _ := strings.CutLast(pair, "=") // a URL's query may have one too
		if !strings.Contains(prefix, "://") || local == "" {
			return options, command.Usage("--map-url %q is not PREFIX=FOLDER, such as https://example.com/types/=./types", pair)
		}
		if _, twice := options.Copies[prefix]; twice {
			return options, command.Usage("--map-url %s is given twice", prefix)
		}
		if _, err := os.Stat(local); err != nil {
			return options, command.Usage("--map-url: %s: %v", local, errors.Unwrap(err))
		}
		options.Copies[prefix] = local
	}
	for _, prefix := range t.fetchURLs {
		if !strings.HasPrefix(prefix, "https://") && !strings.HasPrefix(prefix, "http://") {
			return options, command.Usage("--fetch-url %q does not start with https:// or http://", prefix)
		}
	}
	for _, dir := range t.profiles {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return options, command.Usage("--tosca-profiles %q is not a folder", dir)
		}
	}
	return options, nil
}
