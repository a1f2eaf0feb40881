package command

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const helpWidth = 100

// Entry is a line in a list of commands or flags.
type Entry struct{ Name, Text string }

// Description says in whole sentences what a command does.
func Description(cmd *cobra.Command) string { return cmp.Or(cmd.Long, cmd.Short+".") }

// Flags describes a set of flags.
func Flags(set *pflag.FlagSet) []Entry {
	var entries []Entry
	set.VisitAll(func(f *pflag.Flag) {
		value, text := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if value != "" && f.NoOptDefVal != "" {
			name = "--" + f.Name + "=" + value // after a space, it would be an argument
		}
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !slices.Contains([]string{"", "0", "false", "[]"}, f.DefValue) && !strings.Contains(text, "default: ") {
			text += " (default: " + shortDuration.Replace(f.DefValue) + ")"
		}
		entries = append(entries, Entry{name, text})
	})
	return entries
}

var shortDuration = strings.NewReplacer("h0m0s", "h", "m0s", "m")

func writeHelp(w io.Writer, cmd *cobra.Command) {
	for paragraph := range strings.SplitSeq(Description(cmd), "\n\n") {
		fmt.Fprintf(w, "%s\n\n", wrap(paragraph, 0))
	}
	fmt.Fprintln(w, "Usage:")
	if cmd.HasParent() {
		fmt.Fprintf(w, "  %s [FLAGS]\n", Synopsis(cmd))
	}
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(w, "  %s COMMAND\n", cmd.CommandPath())
	}
	if cmd.HasExample() {
		fmt.Fprintf(w, "\nExamples:\n%s\n", cmd.Example)
	}
	rest := "Commands:"
	for _, group := range cmd.Groups() {
		writeList(w, group.Title, subcommands(cmd, group.ID))
		rest = "Other commands:"
	}
	writeList(w, rest, subcommands(cmd, ""))
	writeList(w, "Flags:", Flags(cmd.LocalFlags()))
	writeList(w, "Common flags:", Flags(cmd.InheritedFlags()))
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(w, "\nRun '%s COMMAND --help' for more.\n", cmd.CommandPath())
	}
}

func subcommands(cmd *cobra.Command, group string) []Entry {
	var entries []Entry
	for _, sub := range cmd.Commands() {
		if sub.GroupID == group && !sub.Hidden {
			entries = append(entries, Entry{sub.Name(), sub.Short})
		}
	}
	return entries
}

func writeList(w io.Writer, title string, entries []Entry) {
	if len(entries) == 0 {
		return
	}
	width := 0
	for i, e := range entries {
		// Long names line up, whether or not they have a short one before them.
		if strings.HasPrefix(e.Name, "--") {
			entries[i].Name = "    " + e.Name
		}
		width = max(width, len(entries[i].Name))
	}
	fmt.Fprintf(w, "\n%s\n", title)
	for _, e := range entries {
		fmt.Fprintf(w, "  %-*s  %s\n", width, e.Name, wrap(e.Text, width+4))
	}
}

// wrap breaks a text that starts at a column, and starts its later lines there too.
func wrap(text string, column int) string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && column+len(lines[last])+1+len(word) <= helpWidth {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n"+strings.Repeat(" ", column))
}
