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
	"github.com/spf13/pflag"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/source/manual"
	"github.com/berth-project/berth/provider/source/manual/builds"
	"github.com/berth-project/berth/provider/source/manual/ssh"
)

// enlistRun holds the flags and state of one berth enlist.
type enlistRun struct {
	manual.Enlister
	options       ssh.Options
	targets       []ssh.Target
	tags          []string
	agent         string
	undo, noAgent bool
	listOnly      bool
	inventories   []string
	only          string
	names         map[ssh.Target]string // in the inventories
}

func (a *app) enlistCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "enlist [HOST...]",
		Short: "Add machines over SSH",
		Long: "Install the agent on each host, and have it join the server. Running it again is harmless, and upgrades the agent.\n" +
			"A HOST is [ssh:][USER@]HOST[:PORT], or a name from your ssh config. --inventory takes the hosts from an Ansible inventory.\n" +
			"It runs your ssh with your ssh config, asks for no password, and refuses an unknown or changed host key.",
		Example: "  berth enlist ubuntu@node01 ubuntu@node02 --zone az1 --domain rack=r1 --tags nvme\n  berth enlist --inventory hosts.ini --only compute\n  berth enlist --no-agent ssh:root@lpar7\n  berth enlist --undo ubuntu@node02",
	}
	var e enlistRun
	flags := cmd.Flags()
	flags.StringArrayVar(&e.inventories, "inventory", nil, "take the hosts from the Ansible inventory at `PATH`, a file or a folder (repeatable)")
	flags.StringVar(&e.only, "only", "", "take only the inventory's hosts that match `PATTERN`, such as compute or 'rack1,!node03'")
	flags.BoolVar(&e.listOnly, "list-hosts", false, "list the hosts, and connect to none")
	flags.StringVar(&e.Zone, "zone", "", "put the machines in this `ZONE`")
	addDomainFlag(flags, &e.Domains, false)
	flags.StringArrayVar(&e.tags, "tags", nil, "give them these `TAGS`, separated by commas")
	flags.BoolVar(&e.noAgent, "no-agent", false, "probe once, leave nothing on the hosts, and need no server")
	flags.BoolVar(&e.undo, "undo", false, "remove what enlist installed, and each machine that no model holds")
	flags.StringVar(&e.agent, "agent", "", "take the agent from this file or folder at `PATH` (default: beside berth, or in dist)")
	flags.StringSliceVar(&e.Servers, "advertise", nil, "have the agents reach the server at these `ADDRESSES`, not those that it advertises")
	addSSHFlags(flags, &e.options)
	flags.IntVar(&e.Parallel, "parallel", 32, "work on `N` hosts at once")
	flags.DurationVar(&e.Timeout, "timeout", 10*time.Minute, "give up on a host after this `DURATION`")
	cmd.RunE = command.Work(func(cmd *cobra.Command, args []string) error {
		if err := e.validate(cmd, args); err != nil {
			return err
		}
		if len(e.inventories) > 0 {
			notices, err := e.addInventories()
			a.notify(notices...)
			if err != nil {
				return err
			}
		}
		if e.listOnly {
			return a.listHosts(&e)
		}
		return a.withControl(cmd, func(ctx context.Context, c access.Control, machines provider.Inventory) error {
			e.Access = c
			e.Inventory = machines
			return a.enlist(ctx, &e)
		})
	})
	return cmd
}

func addSSHFlags(flags *pflag.FlagSet, options *ssh.Options) {
	flags.StringVarP(&options.Config, "ssh-config", "F", "", "read this ssh config `FILE`, not your own")
	flags.StringArrayVarP(&options.Identities, "identity", "i", nil, "also try the private key in `FILE` (repeatable)")
	flags.BoolVar(&options.AcceptNewKeys, "accept-new-host-keys", false, "record the key of a host that known_hosts lacks; a changed key is still refused")
}

// validate finds every mistake that can be found before a host is touched.
func (e *enlistRun) validate(cmd *cobra.Command, args []string) error {
	if err := checkNotFiles(args, e.options.Identities); err != nil {
		return err
	}
	switch {
	case len(args) == 0 && len(e.inventories) == 0:
		return command.Usage("missing HOST or --inventory, as in 'berth enlist ubuntu@node01'")
	case len(args) > 0 && len(e.inventories) > 0:
		return command.Usage("give hosts or --inventory, not both: --only chooses among an inventory's hosts")
	case e.only != "" && len(e.inventories) == 0:
		return command.Usage("--only needs --inventory")
	case e.Parallel <= 0 || e.Timeout <= 0:
		return command.Usage("--parallel and --timeout must be above 0")
	}
	if err := cmp.Or(command.NotBoth(cmd, "undo", "zone"), command.NotBoth(cmd, "undo", "domain"), command.NotBoth(cmd, "undo", "tags")); err != nil {
		return err
	}
	e.Zone = strings.TrimSpace(e.Zone)
	e.Tags = provider.SplitList(strings.Join(e.tags, ","))
	mistakes := []error{validateLabels("to enlist", e.Labels)}
	for _, arg := range args {
		target, err := ssh.ParseTarget(arg)
		e.targets = append(e.targets, target)
		mistakes = append(mistakes, err)
	}
	return errors.Join(mistakes...)
}

func (a *app) enlist(ctx context.Context, e *enlistRun) (err error) {
	if e.Agents, err = builds.At(e.agent); err != nil {
		return err
	}
	defer e.Agents.Close()
	if e.SSH, err = ssh.New(e.options); err != nil {
		return err
	}
	defer e.SSH.Close()
	progress := view.NewPrinter(a.Err)
	e.Progress = func(host, message string) { progress.Line("%s: %s", host, message) }
	work := e.Enlist
	if e.undo {
		work = e.Undo
	} else if e.noAgent {
		work = e.Probe
	}
	results := work(ctx, e.targets)
	for _, r := range results {
		for _, notice := range r.Notices {
			a.notify(r.Host + ": " + notice)
		}
	}
	if err := a.print(map[string][]manual.Result{"hosts": results}, func(printer *view.Printer) { printer.Enlisted(results) }); err != nil {
		return err
	}
	failed := slices.DeleteFunc(slices.Clone(results), func(r manual.Result) bool { return r.Outcome != manual.Failed })
	if len(failed) > 0 {
		return fmt.Errorf("%d of %s failed", len(failed), view.Count(len(results), "host"))
	}
	return nil
}
