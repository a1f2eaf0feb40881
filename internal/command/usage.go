package command

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth-project/berth/document/spelling"
)

// Prepare gives every command in a tree the same argument checks, usage errors and help. Run calls it.
func Prepare(root *cobra.Command) {
	root.SetFlagErrorFunc(flagError)
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { writeHelp(cmd.OutOrStdout(), cmd) })
	root.PersistentFlags().BoolP("help", "h", false, "show the help")
	root.Flags().BoolP("version", "v", false, "print the version")
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range All(root) {
		switch {
		case cmd.Name() == "help":
			cmd.Use = "help [COMMAND...]"
			cmd.Short = "Show a command's help"
			cmd.Long = ""
			cmd.Args = helpTopic
		case cmd.Name() == "completion":
			cmd.Short = "Print a script with which a shell completes commands"
			cmd.Long = ""
			cmd.Args = Arguments
			cmd.Example = "  source <(" + cmd.CommandPath() + " bash)"
		case cmd.HasParent() && cmd.Parent().Name() == "completion":
			cmd.Short = "Print the script for " + cmd.Name()
			cmd.Long = ""
			cmd.Args = Arguments
		case cmd.Args == nil:
			cmd.Args = Arguments
		}
		// Cobra checks the arguments only of a command that can run.
		if !cmd.Runnable() {
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
}

// All lists a command and all those below it that are not hidden.
func All(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			all = append(all, All(sub)...)
		}
	}
	return all
}

// Synopsis is how a command is called, without its optional flags.
func Synopsis(cmd *cobra.Command) string {
	return cmd.CommandPath() + strings.TrimPrefix(cmd.Use, cmd.Name())
}

// Arguments checks a command's arguments against its Use, where NAME is required, [NAME] is optional,
// and NAME... may be repeated. It does not quote an extra argument, which may be a secret.
func Arguments(cmd *cobra.Command, args []string) error {
	if cmd.HasAvailableSubCommands() && len(args) > 0 {
		return unknownCommand(cmd, args[0])
	}
	use, _, _ := strings.Cut(cmd.Use, " --")
	names := strings.Fields(use)[1:]
	var needed []string
	for _, name := range names {
		if !strings.HasPrefix(name, "[") {
			needed = append(needed, strings.TrimSuffix(name, "..."))
		}
	}
	switch {
	case len(args) < len(needed):
		return fmt.Errorf("missing %s, as in '%s'", needed[len(args)], Synopsis(cmd))
	case len(args) > len(names) && !strings.Contains(use, "..."):
		return fmt.Errorf("too many arguments for '%s'", Synopsis(cmd))
	}
	return nil
}

func helpTopic(help *cobra.Command, args []string) error {
	cmd, rest, err := help.Root().Find(args)
	if err == nil && len(rest) > 0 && cmd.HasAvailableSubCommands() {
		return unknownCommand(cmd, rest[0])
	}
	return err
}

func unknownCommand(group *cobra.Command, word string) error {
	var names []string
	for _, sub := range group.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	hint := spelling.Hint(word, names)
	if hint == "" {
		hint = "; its commands are " + strings.Join(names, ", ")
	}
	return fmt.Errorf("unknown command %q for '%s'%s", word, group.CommandPath(), hint)
}

func flagError(cmd *cobra.Command, err error) error {
	// The flag probably belongs to a misspelled subcommand, so report that instead.
	if cmd.HasAvailableSubCommands() && cmd.Flags().NArg() > 0 {
		return unknownCommand(cmd, cmd.Flags().Arg(0))
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if unknown.GetSpecifiedShortnames() != "" {
			return fmt.Errorf("unknown flag -%s", unknown.GetSpecifiedName())
		}
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		name := "--" + unknown.GetSpecifiedName()
		return fmt.Errorf("unknown flag %s%s", name, spelling.Hint(name, names))
	}
	if bare, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		value, _ := pflag.UnquoteUsage(bare.GetFlag())
		return fmt.Errorf("missing %s after --%s", value, bare.GetFlag().Name)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if errors.Is(err, errEmptyValue) {
			return fmt.Errorf("--%s is empty", invalid.GetFlag().Name)
		}
		return fmt.Errorf("--%s %q: %w", invalid.GetFlag().Name, invalid.GetValue(), invalid.Unwrap())
	}
	return err
}

// NotBoth refuses two flags together.
func NotBoth(cmd *cobra.Command, one, other string) error {
	if cmd.Flag(one).Changed && cmd.Flag(other).Changed {
		return Usage("give --%s or --%s, not both", one, other)
	}
	return nil
}
