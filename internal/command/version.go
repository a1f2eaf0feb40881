package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/version"
)

// AddVersion gives a program --version, and a version command that prints the same.
func AddVersion(root *cobra.Command) {
	root.Version = version.Current()
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print the version",
		RunE: Work(func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), root.Name(), "version", root.Version)
			return err
		}),
	})
}
