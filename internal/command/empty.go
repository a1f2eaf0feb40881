package command

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var errEmptyValue = errors.New("the value is empty")

// RefuseEmpty makes an empty value a usage error for the flags of some names, throughout a tree
// of commands, so that an unset variable in a script does not turn into a default.
func RefuseEmpty(root *cobra.Command, names ...string) {
	guard := func(f *pflag.Flag) {
		if _, guarded := f.Value.(nonEmpty); !guarded && slices.Contains(names, f.Name) {
			f.Value = nonEmpty{f.Value}
		}
	}
	for _, cmd := range All(root) {
		cmd.Flags().VisitAll(guard)
		cmd.PersistentFlags().VisitAll(guard)
	}
}

type nonEmpty struct{ pflag.Value }

func (v nonEmpty) Set(text string) error {
	// A list of unset variables is only commas.
	if strings.Trim(text, ", \t\n") == "" {
		return errEmptyValue
	}
	return v.Value.Set(text)
}
