package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

// requestFlags are the flags that turn a file into a request.
type requestFlags struct {
	topology               topologyFlags
	settings               settingsFlags
	mapMachines, mapSpaces []string
	free                   []string
	searchLimit            int64
	prune                  bool
	erase                  provider.Erase
}

func (r *requestFlags) add(cmd *cobra.Command) {
	r.topology.add(cmd)
	r.settings.addWithConstraints(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&r.mapMachines, "map-machines", nil, "a `MAP` from the bundle's machines: existing, new, or pairs such as 0=3,db=node03")
	flags.StringArrayVar(&r.mapSpaces, "map-spaces", nil, "a `MAP` from the bundle's spaces to the fleet's, such as oam-space=oam")
	flags.StringSliceVar(&r.free, "free", nil, "treat these `MACHINES` as free, though Juju or something else uses them; * matches")
	flags.Int64Var(&r.searchLimit, "search-limit", 0, "give up a search after so many `STEPS` (default: 1000000000)")
	flags.BoolVar(&r.prune, "prune", false, "take FILE as the whole model, and release the units, applications and empty hosts that it lacks")
	addEraseFlag(cmd, &r.erase)
}

// readRequest reads a file and its flags. It reports all their mistakes at
// once, with those that only the model can show.
func (a *app) readRequest(ctx context.Context, p provider.Provider, path string, flags *requestFlags) (provider.Request, error) {
	if flags.erase != "" && !flags.prune {
		return provider.Request{}, command.Usage("--erase is for the machines that --prune gives back")
	}
	flags.topology.operations = a.steps.identify()
	request, notices, err := flags.topology.read(ctx, path)
	a.notify(notices...)
	var mistakes document.Mistakes
	if err != nil && (request == nil || !errors.As(err, &mistakes)) {
		return provider.Request{}, err
	}
	check := func(flag string, err error) { mistakes.AddError(document.Position{File: "--" + flag}, err) }
	request.Model, request.Free, request.SearchLimit, request.Prune = a.model, flags.free, flags.searchLimit, flags.prune
	request.Erase = flags.erase
	request.Settings, err = flags.settings.read()
	check("constraints", err)
	request.MapMachines, err = provider.ParseMachineMap(strings.Join(flags.mapMachines, ","))
	check("map-machines", err)
	request.MapSpaces, err = provider.ParsePairs(strings.Join(flags.mapSpaces, ","))
	check("map-spaces", err)
	if flags.searchLimit < 0 {
		check("search-limit", fmt.Errorf("%d is negative", flags.searchLimit))
	}
	if len(mistakes) > 0 && len(request.Applications) > 0 {
		request.Runbook = nil
		var more document.Mistakes
		if _, err := p.Needs(ctx, *request); errors.As(err, &more) {
			mistakes = append(mistakes, more...)
		}
	}
	if len(mistakes) > 0 {
		return *request, mistakes.Err()
	}
	err = a.steps.settle(ctx, request)
	return *request, err
}
