package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/fleet"
)

func (a *app) machinesCommand() *cobra.Command {
	cmd := a.listMachinesCommand("machines", "List, match, add and change machines")
	cmd.AddCommand(
		a.listMachinesCommand("list [SELECTOR...]", "List the machines, or those that selectors and constraints choose"),
		a.showMachinesCommand(),
		a.addMachinesCommand(),
		a.setMachinesCommand(),
		a.cordonCommand(),
		a.uncordonCommand(),
		a.removeMachinesCommand(),
	)
	return cmd
}

func (a *app) listMachinesCommand(name, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     name,
		Short:   short,
		Example: "  berth machines --constraints 'mem=64G tags=nvme' --free\n  berth machines list zone=az1 'gpu*'\n  berth machines --format csv > fleet.csv",
	}
	var query provider.MachineQuery
	var wanted []string
	a.addFleetFlag(cmd)
	cmd.Flags().StringArrayVar(&wanted, "constraints", nil, "list only the machines that meet these `CONSTRAINTS`")
	cmd.Flags().BoolVar(&query.FreeOnly, "free", false, "list only the machines that a plan could take")
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, selectors []string) (err error) {
		if query.Constraints, err = parseConstraints(wanted); err != nil {
			return err
		}
		list, err := selectMachines(ctx, p, query, selectors)
		if err != nil {
			return err
		}
		a.notify(list.Notices...)
		if len(list.Machines) == 0 && len(wanted) == 0 && !query.FreeOnly && a.format == formatTable {
			a.notify("add machines with berth machines add, berth enlist, berth sources add or berth import")
		}
		return a.print(list, func(printer *view.Printer) { printer.Machines(list.Machines) })
	})
	return cmd
}

func (a *app) showMachinesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show SELECTOR...",
		Short:   "Show all that is known of some machines, and the units on them",
		Example: "  berth machines show node01",
	}
	a.addFleetFlag(cmd)
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, selectors []string) error {
		list, err := selectMachines(ctx, p, provider.MachineQuery{}, selectors)
		var holders []*provider.Plan
		if err == nil && a.format == formatTable {
			holders, err = holdersOf(ctx, p, list.Machines)
		}
		if err != nil {
			return err
		}
		a.notify(list.Notices...)
		return a.print(list, func(printer *view.Printer) { printer.MachineDetails(list.Machines, holders) })
	})
	return cmd
}

func (a *app) addMachinesCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "add FILE...",
		Short:   "Add or update machines from fleet files, CSV, NetBox, MAAS or Juju's status",
		Example: "  berth machines add fleet.yaml\n  ssh node01 berth-agent probe | berth machines add -",
		RunE: a.withChanges(func(ctx context.Context, p provider.Provider, paths []string) ([]provider.Change, error) {
			machines, notices, err := fleet.ReadReports(paths...)
			if err != nil {
				return nil, err
			}
			a.notify(notices...)
			return p.AddMachines(ctx, machines)
		}),
	}
}

func (a *app) setMachinesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set SELECTOR...",
		Short:   "Set what you know better than a machine's source does",
		Long:    "Set a machine's zone, failure domains, tags, hardware and the like. What you set outlives what its source reports, until you reset it.\n\n" + selectorHelp,
		Example: "  berth machines set node01 node02 --zone az1 --tags nvme,ceph\n  berth machines set node01 node02 --domain rack=r1 --domain power=feed-a\n  berth machines set node01 --add-tags spare --remove-tags ceph\n  berth machines set node01 --mem 256G --disks 4x8T:hdd,1T:nvme\n  berth machines set node01 --reset zone",
	}
	var edit provider.MachineEdit
	flags := cmd.Flags()
	text := func(name, usage string, field **string) {
		flags.Func(name, usage, func(value string) error {
			*field = new(strings.TrimSpace(value))
			return nil
		})
	}
	text("zone", "the `ZONE` that they are in", &edit.Set.Zone)
	var domains inventory.Domains
	addDomainFlag(flags, &domains, true)
	text("pool", "the resource `POOL` that they are in", &edit.Set.Pool)
	text("address", "the `ADDRESS` to reach them at", &edit.Set.Address)
	text("ssh-user", "the `USER` to log in as", &edit.Set.SSHUser)
	text("in-use", "the `REASON` why they are not free", &edit.Set.InUse)
	flags.Func("tags", "all their `TAGS`, separated by commas", appendTo(&edit.Set.Tags))
	flags.Func("spaces", "all their `SPACES`, separated by commas", appendTo(&edit.Set.Spaces))
	flags.Func("features", "all their `FEATURES`, such as kvm", appendTo(&edit.Set.Features))
	var add, remove inventory.Labels
	words := func(key string, added, removed *[]string) {
		name := strings.ToUpper(key)
		flags.Func("add-"+key, "add these `"+name+"`, and keep the others", appendTo(&added))
		flags.Func("remove-"+key, "remove these `"+name+"`, and keep the others", appendTo(&removed))
	}
	words("tags", &add.Tags, &remove.Tags)
	words("spaces", &add.Spaces, &remove.Spaces)
	words("features", &add.Features, &remove.Features)
	var hardware inventory.HardwareOverrides
	addHardwareFlags(flags, &hardware)
	free := flags.Bool("free", false, "let them be chosen, though Juju or something else uses them")
	flags.StringSliceVar(&edit.Reset, "reset", nil, "hand these `KEYS`, such as zone, domains or domains.rack, back to the source")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return command.NotBoth(cmd, "free", "in-use") }
	cmd.RunE = a.withChanges(func(ctx context.Context, p provider.Provider, names []string) ([]provider.Change, error) {
		if *free {
			edit.Set.InUse = new("")
		}
		edit.Set.Add, edit.Set.Remove = add.OrNil(), remove.OrNil()
		if domains != nil {
			edit.Set.Domains = &domains
		}
		edit.Set.Hardware = hardware.OrNil()
		if edit.Set == (inventory.Overrides{}) && len(edit.Reset) == 0 {
			return nil, command.Usage("give something to set, such as --zone")
		}
		edit.Names = names
		return p.EditMachines(ctx, edit)
	})
	return cmd
}

const selectorHelp = "A selector is a machine's name, a pattern such as 'node0*', KIND=NAME such as zone=az1 or rack=az1/r1, pool=NAME, or tags=NAME.\nSeveral add up."

func (a *app) cordonCommand() *cobra.Command {
	set := inventory.Overrides{Cordoned: new(true)}
	cmd := &cobra.Command{
		Use:     "cordon SELECTOR...",
		Short:   "Keep machines from taking anything new",
		Long:    "Keep machines from taking anything new. They keep what they carry.\n\n" + selectorHelp,
		Example: "  berth machines cordon node07\n  berth machines cordon rack=az1/r2 --reason 'new switch on Friday'",
		RunE: a.withChanges(func(ctx context.Context, p provider.Provider, selectors []string) ([]provider.Change, error) {
			return p.EditMachines(ctx, provider.MachineEdit{Names: selectors, Set: set})
		}),
	}
	cmd.Flags().Func("reason", "the `TEXT` that listings show until they are uncordoned", func(text string) error {
		set.CordonReason = new(strings.TrimSpace(text))
		return nil
	})
	return cmd
}

func (a *app) uncordonCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "uncordon SELECTOR...",
		Short:   "Let cordoned machines be chosen again",
		Long:    "Let cordoned machines be chosen again.\n\n" + selectorHelp,
		Example: "  berth machines uncordon node07",
		RunE: a.withChanges(func(ctx context.Context, p provider.Provider, selectors []string) ([]provider.Change, error) {
			return p.EditMachines(ctx, provider.MachineEdit{Names: selectors, Set: inventory.Overrides{Cordoned: new(false)}})
		}),
	}
}

func (a *app) removeMachinesCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove MACHINE...",
		Short:   "Forget machines that no model holds",
		Example: "  berth machines remove node07",
		RunE: a.withChanges(func(ctx context.Context, p provider.Provider, names []string) ([]provider.Change, error) {
			if !a.yes {
				list, err := p.Machines(ctx, provider.MachineQuery{Names: names})
				if err != nil {
					return nil, err
				}
				view.NewPrinter(a.Err).Machines(list.Machines)
				if err := a.confirm(ctx, fmt.Sprintf("Forget %s, and all that was set there?", view.Count(len(list.Machines), "machine"))); err != nil {
					return nil, err
				}
			}
			return p.RemoveMachines(ctx, names)
		}),
	}
}
