package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/access"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/remote"
	"github.com/berth-project/berth/provider/store"
)

// locate says where the state is: at a server, or here. A flag beats the environment, and there a server beats a state.
func (a *app) locate(config *provider.Config) (err error) {
	if a.server != "" && a.state != "" {
		return command.Usage("give --server or --state, not both")
	}
	if config.Server = cmp.Or(a.server, os.Getenv("BERTH_SERVER")); config.Server == "" || a.state != "" {
		config.Server, config.State = "", a.stateLocation()
		return nil
	}
	if config.Credentials = cmp.Or(a.credentials, os.Getenv("BERTH_CREDENTIALS")); config.Credentials == "" {
		dir, err := os.UserConfigDir()
		config.Credentials = filepath.Join(dir, "berth", "credentials.json")
		return err
	}
	return nil
}

// ownState is the state, for a command that cannot work through a server.
func (a *app) ownState(cmd *cobra.Command) (string, error) {
	config, err := a.config(cmd)
	if err == nil && config.Server != "" {
		err = command.Usage("%s works on a state, not through a server: give --state", cmd.CommandPath())
	}
	return config.State, err
}

// authored has what a command changes in a local state entered in the log, under the user's name.
func authored(cmd *cobra.Command) context.Context {
	return store.WithAuthor(cmd.Context(), store.LocalAuthor(cmd.CommandPath()))
}

// withControl calls the access control of the state or the server that the flags name.
func (a *app) withControl(cmd *cobra.Command, call func(context.Context, access.Control) error) error {
	config, err := a.config(cmd)
	if err != nil {
		return err
	}
	p := remote.NewSwitch(engine.New())
	if err = p.Configure(cmd.Context(), config); err == nil {
		err = call(authored(cmd), p.Provider.(access.Control))
	}
	return errors.Join(err, p.Close())
}

// controlling makes the RunE of a command that calls the access control.
func (a *app) controlling(run func(context.Context, access.Control, []string) error) func(*cobra.Command, []string) error {
	return command.Work(func(cmd *cobra.Command, args []string) error {
		return a.withControl(cmd, func(ctx context.Context, c access.Control) error { return run(ctx, c, args) })
	})
}

// mintToken makes a token on the state, or through the server, that the flags name.
func (a *app) mintToken(cmd *cobra.Command, request access.TokenRequest) (grant *access.Grant, err error) {
	err = a.withControl(cmd, func(ctx context.Context, c access.Control) (err error) {
		grant, err = c.NewToken(ctx, request)
		return err
	})
	return grant, err
}
