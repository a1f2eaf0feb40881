package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/command"
)

// neverEmpty names the flags that narrow or direct a command. Were one ignored because a script's variable is unset, the
// command would act on another model, on more machines or on any, erase what it was to leave, or print what it was to save.
// The flags that a model remembers are not among them: an empty value clears those.
var neverEmpty = []string{
	"model", "state", "plugin", "server", "credentials",
	"abandon", "host", "unit", "with", "in-use", "machine", "map-machines", "bundle", "grow", "containers-on",
	"out", "pools", "project", "ca-file", "key-file", "agent", "ssh-config", "skip-teardown", "rerun", "input-file",
	"inventory", "only",
}

// checkArguments refuses an empty argument, which is an unset variable and never a name.
func checkArguments(cmd *cobra.Command, args []string) error {
	// A shell asks the hidden command to complete an empty word.
	if !cmd.Hidden && slices.ContainsFunc(args, func(arg string) bool { return strings.TrimSpace(arg) == "" }) {
		return command.Usage("an argument of '%s' is empty", command.Synopsis(cmd))
	}
	return nil
}
