package command_test

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth-project/berth/internal/agentcli"
	"github.com/berth-project/berth/internal/cli"
	"github.com/berth-project/berth/internal/command"
)

var programs = map[string]func(context.Context, []string, io.Reader, io.Writer, io.Writer) int{"berth": cli.Run, "berth-agent": agentcli.Run}

func commands() []*cobra.Command {
	return slices.Concat(command.All(cli.Command()), command.All(agentcli.Command()))
}

// run runs a command line against an empty temporary state. Give it only lines that touch nothing else.
func run(t *testing.T, line string) (stdout, stderr string, code int) {
	t.Setenv("BERTH_SERVER", "")
	t.Setenv("BERTH_STATE", t.TempDir())
	t.Setenv("BERTH_AGENT_DIR", t.TempDir())
	var out, errs strings.Builder
	words := strings.Fields(line)
	code = programs[words[0]](t.Context(), words[1:], strings.NewReader(""), &out, &errs)
	return out.String(), errs.String(), code
}

func wantUsage(t *testing.T, line, says string) {
	t.Helper()
	form := regexp.MustCompile(`^berth(-agent)?: [^A-Z\n].*\nRun 'berth[a-z -]* --help' for usage\.\n$`)
	if stdout, stderr, code := run(t, line); code != command.ExitUsage || stdout != "" || !form.MatchString(stderr) || !strings.Contains(stderr, says) {
		t.Errorf("%s: exit code %d, output %q, error %q; want a mistake of usage that says %q", line, code, stdout, stderr, says)
	}
}

func TestCommandsAreDescribedAlike(t *testing.T) {
	use, short := regexp.MustCompile(`^[a-z-]+( \[?[A-Z|]+(\.\.\.)?\]?| --[a-z]+ [A-Z]+)*$`), regexp.MustCompile(`^[A-Z].{0,82}[^.]$`)
	for _, cmd := range commands() {
		path := cmd.CommandPath()
		if !use.MatchString(cmd.Use) {
			t.Errorf("%s: write its arguments as NAME, [NAME] or NAME..., not as in %q", path, cmd.Use)
		}
		if !short.MatchString(cmd.Short) || !strings.HasSuffix(command.Description(cmd), ".") {
			t.Errorf("%s: Short must fit a line, with a capital and no full stop, and Long must end in one", path)
		}
		if (cmd.Use != cmd.Name() || cmd.HasExample()) && !strings.Contains(cmd.Example, cmd.Root().Name()+" ") {
			t.Errorf("%s takes arguments, so it needs an example", path)
		}
		stdout, stderr, code := run(t, path+" --help")
		if code != 0 || stderr != "" || !strings.Contains(stdout, "\nUsage:\n  "+command.Synopsis(cmd)) || strings.Contains(stdout, "[=") {
			t.Errorf("%s --help: exit code %d\n%s%s", path, code, stdout, stderr)
		}
	}
}

func TestFlagsAreDescribedAlike(t *testing.T) {
	name, placeholder := regexp.MustCompile(`^[a-z]+(-[a-z]+)*$`), regexp.MustCompile(`^[A-Z=]+$`)
	text := regexp.MustCompile(`^([a-z]|[A-Z]{2}).*[^.]$`)
	letters := map[string]string{}
	for _, cmd := range commands() {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			value, usage := pflag.UnquoteUsage(f)
			takesValue := f.Value.Type() != "bool" && f.Value.Type() != "boolfunc"
			if !name.MatchString(f.Name) || !text.MatchString(usage) || takesValue && !placeholder.MatchString(value) {
				t.Errorf("%s --%s: %q must be a phrase in lower case that names its `VALUE`", cmd.CommandPath(), f.Name, f.Usage)
			}
			if letter, seen := letters[f.Name]; seen && letter != f.Shorthand {
				t.Errorf("%s --%s has the letter %q, and elsewhere %q", cmd.CommandPath(), f.Name, f.Shorthand, letter)
			}
			letters[f.Name] = f.Shorthand
		})
	}
}

func TestEveryCommandReportsUsageAlike(t *testing.T) {
	needsArgument := regexp.MustCompile(` [A-Z]`)
	for _, cmd := range commands() {
		path := cmd.CommandPath()
		wantUsage(t, path+" --hepl", "unknown flag --hepl")
		if needsArgument.MatchString(cmd.Use) {
			wantUsage(t, path, "missing ")
		}
		if cmd.HasSubCommands() {
			wantUsage(t, path+" xyzzy", `unknown command "xyzzy" for '`+path+`'; its commands are `)
		} else if !strings.Contains(cmd.Use, "...") {
			wantUsage(t, path+" a b c", "too many arguments for '"+command.Synopsis(cmd)+"'")
		}
	}
}

func TestMistakesOfUsageSayWhatToDo(t *testing.T) {
	for line, says := range map[string]string{
		"berth plan":                             "missing FILE, as in 'berth plan FILE'",
		"berth profiles add":                     "missing FILE",
		"berth plna b.yaml --fleet f":            `did you mean plan?`,
		"berth machines lst":                     `did you mean list?`,
		"berth help plna":                        `did you mean plan?`,
		"berth completion nope":                  "its commands are bash",
		"berth plan b.yaml --flet f":             `did you mean --fleet?`,
		"berth plan b.yaml -x":                   "unknown flag -x",
		"berth plan b.yaml --fleet":              "missing FILE after --fleet",
		"berth status --format xml":              `--format "xml": use table`,
		"berth token --uses many":                `--uses "many": must be an integer`,
		"berth machines set a --free --in-use b": "give --free or --in-use, not both",
		"berth-agent run --log-level loud":       `--log-level "loud": use debug`,
		"berth-agent status --dir=":              "--dir is empty",
		"berth-agent join SECRET":                "for 'berth-agent join'; a token goes on standard input",
	} {
		wantUsage(t, line, says)
	}
}

func TestListsReadAlike(t *testing.T) {
	table, data := regexp.MustCompile(`^(No [a-z]+\.\n$|[A-Z-]+(  +[A-Z-]+)*\n)`), regexp.MustCompile(`^\{\s*"[a-z]+": \[`)
	for _, cmd := range commands() {
		if cmd.Name() != "list" {
			continue
		}
		for flag, form := range map[string]*regexp.Regexp{"table": table, "json": data} {
			line := cmd.CommandPath() + " --format " + flag
			if stdout, stderr, code := run(t, line); code != 0 || !form.MatchString(stdout) {
				t.Errorf("%s: exit code %d, want 0 and output like %s\n%s%s", line, code, form, stdout, stderr)
			}
		}
	}
}
