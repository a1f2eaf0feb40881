package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/document"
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
			"It makes the hosts that are LXD instances and puts profiles in place; with --deployer berth it makes containers too.\n" +
			"Then it runs a TOSCA template's operations from this machine, after it has shown them and asked.\n\n" +
			"With no FILE it finishes what the model has: what was reserved, was cut short or failed.",
		Example: "  berth apply bundle.yaml --deployer berth --user-data cloud-init.yaml\n  berth apply plan.json\n  berth apply --model prod",
	}
	in := a.addInput(cmd)
	userData := cmd.Flags().String("user-data", "", "give the cloud-init user data in `FILE` to each host that is started (remembered)")
	sshKeys := cmd.Flags().StringArray("ssh-key", nil, "let the public keys in `FILE` into each LXD instance that this makes (repeatable; default: ~/.ssh/id_*.pub)")
	join := cmd.Flags().Bool("join", false, "have each MAAS machine that this deploys install the agent and join the server, through its user data")
	servers := cmd.Flags().StringSlice("advertise", nil, "with --join, have the machines reach the server at these `ADDRESSES`, not those that it advertises")
	cmd.Flags().StringSliceVar(&a.steps.rerun, "rerun", nil, "run these `STEPS` again though they are done: NODE or UNIT, each perhaps with :OPERATION")
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, args []string) (err error) {
		a.steps.setsUp = true
		if len(*servers) > 0 && !*join {
			return command.Usage("--advertise needs --join")
		}
		request := provider.ApplyRequest{Join: *join, Servers: *servers}
		if len(args) > 0 || cmd.Flags().Changed("plan") {
			request.Plan, request.Request, err = a.readInput(ctx, p, in, args)
		} else {
			request.Request, err = a.settingsOnlyRequest(in)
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
		plan, err := a.apply(ctx, p, request)
		if err != nil {
			return err
		}
		return a.steps.finishApply(ctx, plan)
	})
	return cmd
}

// apply asks first if the request would remove anything.
func (a *app) apply(ctx context.Context, p provider.Provider, request provider.ApplyRequest) (*provider.Plan, error) {
	carryOut := func(plan *provider.Plan) (*provider.Plan, error) {
		request.Plan = plan
		if err := a.steps.beforeApply(ctx, &request); err != nil {
			return nil, err
		}
		done, err := withProgress(a, func(operator provider.Operator) (*provider.Plan, error) {
			return p.Apply(ctx, request, operator)
		})
		if err != nil {
			return nil, explainInterrupt(ctx, err)
		}
		return done, nil
	}
	switch {
	case request.Plan != nil:
		return a.commitConfirmed(ctx, request.Plan, carryOut)
	case request.Request.Prune:
		return a.prune(ctx, p, request.Request, carryOut)
	}
	return carryOut(nil)
}

// settingsOnlyRequest builds the request for an apply without a FILE, which changes only the settings given as flags.
func (a *app) settingsOnlyRequest(in *input) (provider.Request, error) {
	for _, name := range []string{"overlay", "map-machines", "map-spaces", "prune", "erase"} {
		if in.cmd.Flags().Changed(name) {
			return provider.Request{}, command.Usage("--%s needs a FILE", name)
		}
	}
	settings, err := in.flags.settings.read()
	return provider.Request{Model: a.model, Settings: settings, Free: in.flags.free, SearchLimit: in.flags.searchLimit}, err
}

// readUserData drops a byte order mark, which would hide #cloud-config from cloud-init.
func readUserData(path string) (provider.Secret, error) {
	data, err := document.ReadText(path, maxUserData)
	return provider.Secret(data), err
}

func explainInterrupt(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errors.New("interrupted; berth status shows how far it came, and berth apply goes on from there")
	}
	return err
}

// applyRelease commits a release, and shows progress until the machines are returned to their sources.
func (a *app) applyRelease(ctx context.Context, p provider.Provider, plan *provider.Plan) (*provider.Plan, error) {
	plan, err := withProgress(a, func(operator provider.Operator) (*provider.Plan, error) {
		return p.Apply(ctx, provider.ApplyRequest{Plan: plan, ReleaseOnly: true}, operator)
	})
	if err != nil {
		return nil, explainInterrupt(ctx, err)
	}
	return plan, nil
}
