package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
)

func (a *app) profilesCommand() *cobra.Command {
	cmd := a.listProfilesCommand("profiles", "List, add and remove the LXD profiles that a bundle can name")
	cmd.AddCommand(
		a.listProfilesCommand("list", "List the profiles, and what each needs of a host"),
		a.showProfileCommand(),
		a.addProfileCommand(),
		a.removeProfilesCommand(),
		a.attachProfilesCommand(),
	)
	return cmd
}

func (a *app) listProfilesCommand(name, short string) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: short,
		RunE: a.withProvider(func(ctx context.Context, p provider.Provider, _ []string) error {
			all, err := p.Profiles(ctx)
			if err != nil {
				return err
			}
			list := view.SummariseProfiles(all)
			return a.print(map[string]any{"profiles": list}, func(printer *view.Printer) { printer.Profiles(list) })
		}),
	}
}

func (a *app) showProfileCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show PROFILE",
		Short:   "Print a profile as a file that berth and lxc both read",
		Example: "  berth profiles show kvm",
		RunE: a.withProvider(func(ctx context.Context, p provider.Provider, names []string) error {
			all, err := p.Profiles(ctx)
			if err == nil {
				all, err = profiles.Find(all, names...)
			}
			if err != nil {
				return err
			}
			all[0].Owner = ""
			if a.format == formatJSON {
				return document.WriteJSON(a.Out, all[0])
			}
			return document.WriteYAML(a.Out, all[0])
		}),
	}
}

func (a *app) addProfileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add [NAME] FILE",
		Short: "Add or replace a profile, from lxc or from a charm",
		Long: "Add or replace a profile, from what lxc profile show prints or a charm's lxd-profile.yaml.\n" +
			"Without NAME, it keeps the name in the file, or else takes the file's own.\n" +
			"Whoever can write a bundle can then put it on an instance.",
		Example: "  lxc profile show gpu | berth profiles add -\n  berth profiles add microk8s charm/lxd-profile.yaml --allow-privileged",
	}
	var request provider.ProfileRequest
	cmd.Flags().BoolVar(&request.AllowPrivileged, "allow-privileged", false, "accept a profile that can give an instance root on its host")
	cmd.RunE = a.withChanges(func(ctx context.Context, p provider.Provider, args []string) (_ []provider.Change, err error) {
		name := ""
		if len(args) == 2 {
			name = args[0]
		}
		if request.Profile, err = profiles.Read(args[len(args)-1], name); err != nil {
			return nil, err
		}
		return p.AddProfile(ctx, request)
	})
	return cmd
}

func (a *app) removeProfilesCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove PROFILE...",
		Short:   "Forget profiles that no model names",
		Long:    "Forget profiles that no model names. Their copies in LXD stay, since other instances may use them.",
		Example: "  berth profiles remove gpu",
		RunE: a.withChanges(func(ctx context.Context, p provider.Provider, names []string) ([]provider.Change, error) {
			if err := a.confirm(ctx, fmt.Sprintf("Forget %s (%s)?", view.Count(len(names), "profile"), strings.Join(names, ", "))); err != nil {
				return nil, err
			}
			return p.RemoveProfiles(ctx, names)
		}),
	}
}
