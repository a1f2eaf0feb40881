package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

const maxUserData = 1 << 20

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply [FILE]",
		Short: "Reserve a bundle's machines, and provision them",
		Long: "Reserve as 'berth reserve' does, then provision all that the model lacks. What it cannot provision, it says first.\n\n" +
			"With --deployer berth it allocates and deploys MAAS machines; with juju it leaves them Ready, for Juju to take.\n" +
			"It makes the hosts that are LXD instances and puts profiles in place; with --deployer berth it makes containers too.\n\n" +
			"With no FILE it finishes what the model has: what was reserved, was cut short or failed.",
		Example: "  berth apply bundle.yaml --deployer berth --user-data cloud-init.yaml\n  berth apply plan.json\n  berth apply --model prod",
	}
	in := a.addInput(cmd)
	userData := cmd.Flags().String("user-data", "", "give the cloud-init user data in `FILE` to each host that is started (remembered)")
	sshKeys := cmd.Flags().StringArray("ssh-key", nil, "let the public keys in `FILE` into each LXD instance that this makes (repeatable; default: ~/.ssh/id_*.pub)")
	join := cmd.Flags().Bool("join", false, "have each MAAS machine that this deploys install the agent and join the server, through its user data")
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, args []string) (err error) {
		request := provider.ApplyRequest{Join: *join}
		if len(args) > 0 || cmd.Flags().Changed("plan") {
			request.Plan, request.Request, err = a.readInput(ctx, p, in, args)
		} else {
			request.Request, err = a.modelRequest(in)
		}
		if err == nil && cmd.Flags().Changed("user-data") {
			request.UserData, err = readUserData(*userData)
		}
		if err == nil {
			request.SSHKeys, err = readSSHKeys(*sshKeys)
		}
		if err != nil {
			return err
		}
		plan, err := p.Apply(ctx, request, a.operator())
		if err != nil {
			return unfinished(ctx, err)
		}
		return a.printPlan(plan, (*view.Page).Done)
	})
	return cmd
}

// modelRequest asks for nothing new but the settings that were given.
func (a *app) modelRequest(in *input) (provider.Request, error) {
	for _, name := range []string{"overlay", "map-machines", "map-spaces"} {
		if in.cmd.Flags().Changed(name) {
			return provider.Request{}, command.Usage("--%s needs a FILE", name)
		}
	}
	settings, err := in.flags.settings.read()
	return provider.Request{Model: a.model, Settings: settings, Free: in.flags.free, SearchLimit: in.flags.searchLimit}, err
}

// readUserData drops a byte order mark, behind which cloud-init would not see #cloud-config.
func readUserData(path string) (provider.Secret, error) {
	data, err := document.ReadText(path, maxUserData)
	return provider.Secret(data), err
}

func unfinished(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errors.New("interrupted; berth status shows how far it came, and berth apply goes on from there")
	}
	return err
}

// operator shows progress, and asks, on the terminal.
func (a *app) operator() provider.Operator {
	page := view.NewPage(a.Err)
	return provider.Operator{
		Progress: page.Progress,
		Confirm: func(ctx context.Context, q provider.Question) bool {
			for _, reason := range q.Reasons {
				page.Line("%s", reason)
			}
			page.Changes(q.Changes)
			return a.confirm(ctx, "Change the plan so?") == nil
		},
	}
}

// giveBack commits a release, and shows its progress until the sources have their machines.
func (a *app) giveBack(ctx context.Context, p provider.Provider, plan *provider.Plan) (*provider.Plan, error) {
	plan, err := p.Apply(ctx, provider.ApplyRequest{Plan: plan, ReleaseOnly: true}, a.operator())
	if err != nil {
		return nil, unfinished(ctx, err)
	}
	return plan, nil
}
