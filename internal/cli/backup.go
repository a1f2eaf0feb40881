package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backup FILE",
		Short:   "Save the whole state in one file",
		Example: "  berth backup state.gz",
		RunE: command.Work(func(cmd *cobra.Command, args []string) error {
			state, err := a.ownState(cmd)
			if err != nil {
				return err
			}
			s, err := store.OpenExisting(cmd.Context(), state)
			if err != nil {
				return fmt.Errorf("cannot back up: %w", err)
			}
			return errors.Join(a.writeFile(args[0], func(w io.Writer) error { return s.Backup(cmd.Context(), w) }), s.Close())
		}),
	}
}

func (a *app) restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Replace the whole state with a backup",
		Long: "Replace the whole state with a backup, and say whom that lets into the server. " +
			"Credentials, tokens, agents and authorities that this state has revoked or replaced stay so.",
		Example: "  berth restore state.gz",
	}
	var options store.RestoreOptions
	cmd.Flags().BoolVar(&options.Readmit, "readmit", false, "take the backup's credentials, tokens and agents, even those that this state has revoked or replaced")
	cmd.RunE = command.Work(func(cmd *cobra.Command, args []string) error {
		state, err := a.ownState(cmd)
		if err != nil {
			return err
		}
		backup := a.In
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return fmt.Errorf("%s: cannot read the file: %w", args[0], errors.Unwrap(err))
			}
			defer file.Close()
			backup = file
		} else if !a.yes {
			return command.Usage("a backup on standard input needs --yes")
		}
		s, err := store.Open(cmd.Context(), state)
		if err != nil {
			return err
		}
		defer s.Close()
		// The file may be a pipe, so what the question reads of it is kept.
		var read bytes.Buffer
		if err := a.confirmRestore(cmd, s, io.TeeReader(backup, &read), options); err != nil {
			return err
		}
		change, err := s.RestoreWith(cmd.Context(), io.MultiReader(&read, backup), options)
		if err != nil {
			return err
		}
		fmt.Fprintln(a.Err, "Restored.")
		a.showAccessChange(change)
		return nil
	})
	return cmd
}

// confirmRestore asks if there is something to lose. Otherwise it asks only a terminal, and only if the backup lets somebody in.
func (a *app) confirmRestore(cmd *cobra.Command, s *store.Store, backup io.Reader, options store.RestoreOptions) error {
	if a.yes {
		return nil
	}
	var models []provider.ModelSummary
	machines := 0
	err := s.View(cmd.Context(), func(tx *store.Tx) error {
		all, err := tx.Machines()
		machines = len(all)
		if err == nil {
			models, err = tx.Models()
		}
		return err
	})
	empty := machines+len(models) == 0
	if in, isFile := a.In.(*os.File); err != nil || empty && (!isFile || !term.IsTerminal(int(in.Fd()))) {
		return err
	}
	options.DryRun = true
	change, err := s.RestoreWith(cmd.Context(), backup, options)
	if err != nil || empty && change.LetIn.Empty() {
		return err
	}
	if empty {
		a.showAccessChange(change)
		return a.confirm(cmd.Context(), "Restore the backup?")
	}
	view.NewPrinter(a.Err).Models(models)
	a.showAccessChange(change)
	return a.confirm(cmd.Context(), fmt.Sprintf("Replace the present %s and %s with the backup's?", view.Count(len(models), "model"), view.Count(machines, "machine")))
}

func (a *app) showAccessChange(change store.AccessChange) {
	p := view.NewPrinter(a.Err)
	p.Holders("These stay out, since this state has revoked, replaced or used them up (--readmit lets them back in):", change.KeptOut)
	if change.KeptAuthority {
		p.Line("The state keeps its certificate authority, which has replaced the backup's.")
	}
	p.Holders("The backup lets these into the server:", change.LetIn)
	if !change.LetIn.Empty() {
		p.Line("If any was revoked after the backup, run 'berth credentials revoke', 'berth token revoke' or 'berth machines remove' again.")
	}
}
