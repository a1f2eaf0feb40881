package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/lxd"
)

const (
	keyVariable = "BERTH_SOURCE_KEY"
	maxKeyFile  = 1 << 20
)

func (a *app) sourcesCommand() *cobra.Command {
	list := a.withProvider(func(ctx context.Context, p provider.Provider, _ []string) error {
		sources, err := p.Sources(ctx)
		if err != nil {
			return err
		}
		return a.print(map[string][]provider.Source{"sources": sources}, func(printer *view.Printer) { printer.Sources(sources) })
	})
	cmd := &cobra.Command{Use: "sources", Short: "List, add, read again and remove the APIs that machines come from", RunE: list}
	cmd.AddCommand(
		&cobra.Command{Use: "list", Short: "List the sources, and when each was last read", RunE: list},
		a.addSourceCommand(),
		&cobra.Command{
			Use:     "refresh [NAME...]",
			Short:   "Read the machines of some sources again, or of all",
			Example: "  berth sources refresh dc1",
			RunE: a.withProvider(func(ctx context.Context, p provider.Provider, args []string) error {
				return a.printRefresh(withProgress(a, func(operator provider.Operator) (*provider.Refresh, error) {
					return p.RefreshSources(ctx, args, operator)
				}))
			}),
		},
		&cobra.Command{
			Use:     "remove NAME",
			Short:   "Forget a source, its key and its machines, unless a model holds one",
			Example: "  berth sources remove dc1",
			RunE: a.withProvider(func(ctx context.Context, p provider.Provider, args []string) error {
				changes, err := p.RemoveSource(ctx, args[0])
				if err != nil {
					return err
				}
				return a.print(map[string][]provider.Change{"changes": changes}, func(printer *view.Printer) { printer.Summary(changes, view.Did) })
			}),
		},
	)
	return cmd
}

func (a *app) addSourceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME --type TYPE --url URL",
		Short: "Add a source, check its key, and read its machines",
		Long: "Add a source, check its key, and read its machines. Adding it again replaces its settings and key.\n" +
			"The key comes from --key-file, else from $" + keyVariable + ", else from a prompt.",
		Example: "  berth sources add dc1 --type maas --url http://maas.example:5240/MAAS --key-file maas.key\n" +
			"  berth sources add lab --type lxd --url unix:///var/snap/lxd/common/lxd/unix.socket\n" +
			"  berth sources add edge --type lxd --url https://lxd.example:8443 --key-file trust.token --project ceph",
	}
	var source provider.Source
	var pools []string
	flags := cmd.Flags()
	flags.StringVar(&source.Type, "type", "", "the source's `TYPE`: maas or lxd")
	flags.StringVar(&source.URL, "url", "", "the `URL` of its API")
	keyFile := flags.String("key-file", "", "read its key from `FILE`, or from standard input for -")
	caFile := flags.String("ca-file", "", "trust the certificates in `FILE`, instead of the system's")
	flags.StringArrayVar(&pools, "pools", nil, "take machines only from these `POOLS`, separated by commas")
	flags.Func("domain-tag", "read `KIND=PREFIX` from MAAS's tags or LXD's cluster groups: with rack=rack-, rack-r1 means rack r1 (repeatable)", func(text string) error {
		tags, err := inventory.ParseDomains(inventory.Domains(source.DomainTags).String(), text)
		if err == nil {
			source.DomainTags, err = inventory.DomainTags(tags).Normalized()
		}
		return err
	})
	option := func(name, usage string) {
		flags.Func(name, usage, func(value string) error {
			if source.Options == nil {
				source.Options = map[string]string{}
			}
			source.Options[name] = value
			return nil
		})
	}
	option(lxd.ProjectOption, "for LXD, make instances in this `PROJECT` (default: default)")
	option(lxd.OvercommitOption, "for LXD, give instances up to `N` cores in all for each CPU (default: 16)")
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, args []string) (err error) {
		if source.Type == "" || source.URL == "" {
			return command.Usage("give the source's --type and --url")
		}
		source.Name = args[0]
		source.Pools = provider.SplitList(strings.Join(pools, ","))
		if *caFile != "" {
			ca, err := document.ReadText(*caFile, maxKeyFile)
			if err != nil {
				return err
			}
			source.CA = string(ca)
		}
		// A local socket needs no key.
		if *keyFile != "" || !strings.HasPrefix(source.URL, "unix:") {
			if source.Key, err = a.readKey(ctx, *keyFile); err != nil {
				return err
			}
		}
		return a.printRefresh(withProgress(a, func(operator provider.Operator) (*provider.Refresh, error) {
			return p.AddSource(ctx, source, operator)
		}))
	})
	return cmd
}

func (a *app) readKey(ctx context.Context, path string) (provider.Secret, error) {
	if looksLikeKey := strings.Count(path, ":") == 2 && !strings.ContainsRune(path, os.PathSeparator); looksLikeKey {
		// The error for a missing file would print the key.
		if _, err := os.Stat(path); err != nil {
			return "", command.Usage("--key-file takes a file's name, and this looks like the key itself")
		}
	}
	key := []byte(os.Getenv(keyVariable))
	terminal, _ := a.In.(*os.File)
	var err error
	switch {
	case path != "":
		key, err = document.ReadText(path, maxKeyFile)
	case len(key) > 0:
	case terminal != nil && term.IsTerminal(int(terminal.Fd())):
		key, err = a.promptKey(ctx, int(terminal.Fd()))
	default:
		err = errors.New("give the source's key with --key-file, or in $" + keyVariable)
	}
	return provider.Secret(strings.TrimSpace(string(key))), err
}

func (a *app) promptKey(ctx context.Context, terminal int) ([]byte, error) {
	echoing, err := term.GetState(terminal)
	if err != nil {
		return nil, err
	}
	fmt.Fprint(a.Err, "Key: ")
	defer fmt.Fprintln(a.Err)
	// A read cannot be cancelled. The goroutine leaks only when the process is about to exit.
	var key []byte
	read := make(chan error, 1)
	go func() {
		var err error
		key, err = term.ReadPassword(terminal)
		read <- err
	}()
	select {
	case err := <-read:
		return key, err
	case <-ctx.Done():
		return nil, errors.Join(ctx.Err(), term.Restore(terminal, echoing))
	}
}

func (a *app) printRefresh(refresh *provider.Refresh, err error) error {
	if err != nil {
		return err
	}
	a.notify(refresh.Notices...)
	return a.print(refresh, func(printer *view.Printer) {
		printer.Summary(refresh.Changes, view.Did)
		printer.Line("")
		printer.Sources(refresh.Sources)
	})
}
