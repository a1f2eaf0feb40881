package agentcli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/agent/lxd"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/daemon"
	"github.com/berth-project/berth/profiles/lxdstate"
)

type profileOptions struct {
	file, socket, project string
	allowPrivileged       bool
}

func profileCommand() *cobra.Command {
	var o profileOptions
	cmd := &cobra.Command{
		Use:   "profile PROFILE [INSTANCE...]",
		Short: "Put an LXD profile on this machine, with no server",
		Long: "Create or repair a profile in this machine's LXD, and attach it to some instances.\n" +
			"The profile is a built-in one (" + strings.Join(profiles.Names(), ", ") + "), unless --file defines it. No instance is restarted.",
		Example: "  berth-agent profile kvm juju-3f2a1c-0-lxd-1\n  berth-agent profile microk8s --file lxd-profile.yaml --allow-privileged",
		RunE:    command.Work(o.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.file, "file", "", "read the profile from `FILE`: what lxc profile show prints, or a charm's lxd-profile.yaml")
	flags.BoolVar(&o.allowPrivileged, "allow-privileged", false, "accept a profile that can give an instance root on this machine")
	flags.StringVar(&o.socket, "lxd-socket", "", "reach LXD at `PATH` (default: as lxc does)")
	flags.StringVar(&o.project, "project", "", "work in this LXD `PROJECT`")
	return cmd
}

func (o *profileOptions) profile(name string) ([]profiles.Profile, error) {
	if o.file == "" {
		return profiles.Find(profiles.Builtin(), name)
	}
	p, err := profiles.Read(o.file, name)
	p.Owner = "berth-agent"
	if err == nil && !o.allowPrivileged {
		err = p.CheckPrivileges()
	}
	return []profiles.Profile{p}, err
}

func (o *profileOptions) run(cmd *cobra.Command, args []string) (err error) {
	var wanted lxdstate.Desired
	wanted.Profiles, err = o.profile(args[0])
	if err != nil {
		return err
	}
	for _, name := range args[1:] {
		wanted.Instances = append(wanted.Instances, lxdstate.InstanceSpec{Name: name, Goal: lxdstate.Keep, Profiles: []string{wanted.Profiles[0].Name}})
	}
	socket := cmp.Or(o.socket, daemon.LocalSocket())
	if socket == "" {
		return errors.New("this machine has no LXD socket in the usual places: give --lxd-socket")
	}
	local, err := lxd.Connect(cmd.Context(), socket, o.project)
	if err != nil {
		return err
	}
	outcome, err := local.Converge(cmd.Context(), wanted)
	if err != nil {
		return err
	}
	writeOutcome(cmd.OutOrStdout(), outcome)
	return outcome.Err()
}

// writeOutcome lists the profiles and instances that did not fail.
func writeOutcome(w io.Writer, outcome *lxdstate.Observed) {
	const unchanged = "unchanged"
	for _, p := range outcome.Profiles {
		if p.Error == "" {
			fmt.Fprintf(w, "profile %s: %s\n", p.Name, cmp.Or(p.Change, unchanged))
		}
	}
	for _, s := range outcome.Instances {
		if s.Error == "" {
			line := fmt.Sprintf("instance %s: %s; %s", s.Name, cmp.Or(s.Change, unchanged), s.Warning())
			fmt.Fprintln(w, command.Plain(strings.TrimSuffix(line, "; ")))
		}
	}
}
