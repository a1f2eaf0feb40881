package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// agentPoll is the pause between two looks at what the agents have said.
const agentPoll = 250 * time.Millisecond

func (a *app) attachProfilesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attach [CONTAINER] [INSTANCE]",
		Short: "Give a container that Juju made its profiles, and wait for that",
		Long: "Record that Juju made the LXD instance INSTANCE for the model's CONTAINER, and wait until the host's agent has attached its profiles.\n" +
			"Without arguments, wait until the agents have the profiles ready for the containers that are yet to get a unit.\n" +
			"The script of berth export --as juju runs this before it adds a unit.",
		Example: "  berth profiles attach 0/lxd/0 juju-3f2a1c-4-lxd-2",
	}
	wait := cmd.Flags().Duration("wait", 2*time.Minute, "wait this `DURATION` for an agent")
	expect := cmd.Flags().StringSlice("expect", nil, "refuse unless the container is planned with exactly these `PROFILES`")
	cmd.RunE = a.withChanges(func(ctx context.Context, p provider.Provider, args []string) ([]provider.Change, error) {
		switch len(args) {
		case 0:
			return nil, a.awaitProfiles(ctx, p, *wait, jujumodel.AwaitingProfiles, isPrepared)
		case 1:
			return nil, command.Usage("give the container's instance too, as juju status shows its instance-id")
		}
		return a.attachProfiles(ctx, p, args[0], args[1], *expect, *wait)
	})
	return cmd
}

func (a *app) attachProfiles(ctx context.Context, p provider.Provider, id, instance string, expect []string, wait time.Duration) ([]provider.Change, error) {
	status, err := p.Status(ctx, a.model)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(status.Containers, func(c provider.Container) bool { return c.ID == id })
	if at < 0 {
		return nil, fmt.Errorf("container %s of model %s: %w", id, status.Name, provider.ErrNotFound)
	}
	planned := status.Containers[at].Profiles
	switch {
	case len(planned) == 0:
		return nil, fmt.Errorf("container %s has no LXD profiles in model %s", id, status.Name)
	case expect != nil && !slices.Equal(slices.Sorted(slices.Values(expect)), slices.Sorted(slices.Values(planned))):
		return nil, fmt.Errorf("container %s is now planned with %s: export the model again", id, strings.Join(planned, ","))
	}
	_, err = p.HandOver(ctx, provider.HandOverRequest{Model: a.model, Revision: status.Basis.Revision, KnownAs: map[string]string{id: instance}})
	if err != nil {
		return nil, err
	}
	only := func(*provider.Model) map[string]bool { return map[string]bool{id: true} }
	if err := a.awaitProfiles(ctx, p, wait, only, isAttached); err != nil {
		return nil, err
	}
	return []provider.Change{{Action: provider.AttachProfiles, Name: id, Detail: strings.Join(planned, ",") + " on " + instance}}, nil
}

// isAttached reports whether the agent has seen a container's profiles on it.
func isAttached(c *provider.Container) bool {
	return c.State != provider.Reserved && c.Condition.Reason == ""
}

// isPrepared reports whether the agent has a container's profiles ready. An instance that an earlier run made may
// have been removed since, so its trouble is left for the step that attaches them.
func isPrepared(c *provider.Container) bool {
	answered := c.KnownAs != "" && c.Condition.Reason != provider.ReasonAwaitingAgent && c.State != provider.Confirmed
	return isAttached(c) || c.Condition.Reason == provider.ReasonAwaitingTool || answered
}

// awaitProfiles waits until the chosen containers are done. It gives up at once on one that waiting will not help.
func (a *app) awaitProfiles(ctx context.Context, p provider.Provider, wait time.Duration,
	choose func(*provider.Model) map[string]bool, done func(*provider.Container) bool,
) error {
	deadline := time.Now().Add(wait)
	for {
		status, err := p.Status(ctx, a.model)
		if err != nil {
			return err
		}
		chosen := choose(&status.Model)
		var failures []error
		hopeless := time.Now().After(deadline)
		for i := range status.Containers {
			if c := &status.Containers[i]; chosen[c.ID] && !done(c) {
				failures = append(failures, fmt.Errorf("container %s: %s", c.ID, cmp.Or(c.Cause, "it has not been handed over to Juju")))
				hopeless = hopeless || c.Condition.Reason != provider.ReasonAwaitingAgent
			}
		}
		if len(failures) == 0 || hopeless {
			return errors.Join(failures...)
		}
		select {
		case <-time.After(agentPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
