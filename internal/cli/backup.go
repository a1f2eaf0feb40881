package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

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
	return &cobra.Command{
		Use:     "restore FILE",
		Short:   "Replace the whole state with a backup",
		Example: "  berth restore state.gz",
		RunE: command.Work(func(cmd *cobra.Command, args []string) error {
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
			if err := a.confirmRestore(cmd, s); err != nil {
				return err
			}
			if err := s.Restore(cmd.Context(), backup); err != nil {
				return err
			}
			fmt.Fprintln(a.Err, "Restored.")
			return nil
		}),
	}
}

// confirmRestore asks, unless there is nothing to lose.
func (a *app) confirmRestore(cmd *cobra.Command, s *store.Store) error {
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
	if err != nil || machines+len(models) == 0 {
		return err
	}
	view.NewPrinter(a.Err).Models(models)
	return a.confirm(cmd.Context(), fmt.Sprintf("Replace the present %s and %s with the backup's?", view.Count(len(models), "model"), view.Count(machines, "machine")))
}
