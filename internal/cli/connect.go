package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/plugin"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/format/fleet"
)

// action is the work of a command that calls the provider.
type action func(ctx context.Context, p provider.Provider, args []string) error

// withProvider makes the RunE of an action.
func (a *app) withProvider(run action) func(*cobra.Command, []string) error {
	return command.Work(func(cmd *cobra.Command, args []string) (err error) {
		config, err := a.config()
		if err != nil {
			return err
		}
		var p provider.Provider = remote.NewSwitch(engine.New())
		if a.plugin != "" {
			if p, err = plugin.Load(cmd.Context(), a.plugin); err != nil {
				return err
			}
		}
		defer func() {
			if closing := p.Close(); closing != nil {
				err = errors.Join(err, closing)
			}
		}()
		if err := p.Configure(cmd.Context(), config); err != nil {
			return err
		}
		a.noticeCredentials(config, p)
		a.steps.provider = p
		defer a.steps.close()
		err = run(authored(cmd), p, args)
		return a.writePage(cmd, p, a.withNextStep(cmd.Context(), cmd, p, err))
	})
}

func (a *app) config() (config provider.Config, err error) {
	if len(a.fleetFiles) > 0 {
		var notices []string
		if config.Fleet, notices, err = fleet.Read(a.fleetFiles...); err != nil {
			return config, err
		}
		a.notify(notices...)
	}
	err = a.locate(&config)
	return config, err
}

func (a *app) addFleetFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&a.fleetFiles, "fleet", nil,
		"use the machines in `FILE`, not the inventory: a fleet file, MAAS's machines or Juju's status (repeatable)")
}

func (a *app) notify(notices ...string) {
	for _, notice := range notices {
		fmt.Fprintln(a.Err, command.ScreenOf(a.Err).Paint(command.Warning, "notice:"), command.Plain(notice))
	}
}
