package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/store"
)

// locate sets either the server or the local state in config.
func (a *app) locate(config *provider.Config) error {
	if a.server != "" && a.state != "" {
		return command.Usage("give --server or --state, not both")
	}
	config.State, config.Server, config.Credentials = a.state, a.server, a.credentials
	return remote.Locate(config)
}

// ownState returns the state's location, for a command that cannot work through a server.
func (a *app) ownState(cmd *cobra.Command) (string, error) {
	config, err := a.config()
	if err == nil && config.Server != "" {
		err = command.Usage("%s works on a state, not through a server: give --state", cmd.CommandPath())
	}
	return config.State, err
}

// authored returns a context under which changes to a local state are logged with the user's name.
func authored(cmd *cobra.Command) context.Context {
	return store.WithAuthor(cmd.Context(), store.LocalAuthor(cmd.CommandPath()))
}

// withControl calls the access control, and the inventory, of the state or the server that the flags name.
func (a *app) withControl(cmd *cobra.Command, call func(context.Context, access.Control, provider.Inventory) error) error {
	config, err := a.config()
	if err != nil {
		return err
	}
	if config.Server != "" {
		client, err := remote.Dial(cmd.Context(), config)
		if err != nil {
			return err
		}
		a.noticeCredentials(config, client)
		return errors.Join(call(cmd.Context(), client, client), client.Close())
	}
	local := engine.New()
	if err = local.Configure(cmd.Context(), config); err == nil {
		err = call(authored(cmd), local.Control(), local)
	}
	return errors.Join(err, local.Close())
}

// controlling makes the RunE of a command that calls the access control.
func (a *app) controlling(run func(context.Context, access.Control, []string) error) func(*cobra.Command, []string) error {
	return command.Work(func(cmd *cobra.Command, args []string) error {
		err := a.withControl(cmd, func(ctx context.Context, c access.Control, _ provider.Inventory) error { return run(ctx, c, args) })
		return withListing(cmd, err)
	})
}

// mintToken makes a token on the state, or through the server, that the flags name.
func (a *app) mintToken(cmd *cobra.Command, request access.TokenRequest) (grant *access.IssuedToken, err error) {
	err = a.withControl(cmd, func(ctx context.Context, c access.Control, _ provider.Inventory) (err error) {
		grant, err = c.NewToken(ctx, request)
		return err
	})
	return grant, err
}
