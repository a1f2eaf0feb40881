package docs_test

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/agentcli"
	"github.com/berth-project/berth/internal/cli"
	"github.com/berth-project/berth/internal/command"
)

var (
	programs = map[string]func() *cobra.Command{"berth": cli.Command, "berth-agent": agentcli.Command}
	word     = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
	operator = regexp.MustCompile(` (\|\|?|&&|&|>|<)( |$)|; `)
	comment  = regexp.MustCompile(`(?m)(^| )#.*`)
	wrapper  = regexp.MustCompile(`^\s*(ssh \S+ )?(sudo )?`)
)

// calls finds the words of each call of one of berth's programs in some lines of shell.
func calls(shell string) (found [][]string) {
	for line := range strings.SplitSeq(comment.ReplaceAllString(strings.ReplaceAll(shell, "\\\n", ""), ""), "\n") {
		for _, simple := range operator.Split(line, -1) {
			words := word.FindAllString(wrapper.ReplaceAllString(simple, ""), -1)
			if len(words) > 1 && programs[path.Base(words[0])] != nil {
				found = append(found, words)
			}
		}
	}
	return found
}

// find gives the command that a call means, in a fresh tree, and the call's other words.
func find(call []string) (*cobra.Command, []string, error) {
	root := programs[path.Base(call[0])]()
	command.Prepare(root)
	return root.Find(call[1:])
}

// validateCall checks that a complete call would not be a usage error.
func validateCall(call []string) error {
	cmd, rest, err := find(call)
	return cmp.Or(err, cmd.ParseFlags(rest), cmd.ValidateArgs(cmd.Flags().Args()))
}

// validateMention checks the command and flag names of a call in a sentence, which may omit arguments and values.
func validateMention(call []string) error {
	cmd, rest, err := find(call)
	if len(rest) > 0 && cmd.HasSubCommands() && regexp.MustCompile(`^[a-z]`).MatchString(rest[0]) {
		return cmd.ValidateArgs(rest)
	}
	for _, m := range regexp.MustCompile(`--([a-z-]+)`).FindAllStringSubmatch(strings.Join(rest, " "), -1) {
		if cmd.Flag(m[1]) == nil {
			return fmt.Errorf("%s has no %s", cmd.CommandPath(), m[0])
		}
	}
	return err
}

func check(t *testing.T, where, shell string, rule func([]string) error) {
	t.Helper()
	for _, call := range calls(shell) {
		if err := rule(call); err != nil {
			t.Errorf("%s: %s: %v", where, strings.Join(call, " "), err)
		}
	}
}

func TestPagesNameRealCommandsAndFlags(t *testing.T) {
	for name, p := range readPages(t) {
		for _, b := range p.blocks {
			if b.language == "sh" {
				check(t, name, b.text, validateCall)
			}
		}
		for _, code := range span.FindAllString(p.prose, -1) {
			check(t, name, strings.Trim(code, "`"), validateMention)
		}
		if indented := regexp.MustCompile(`(?m)^    .*\bberth.*`).FindString(p.prose); indented != "" {
			t.Errorf("%s: put this between fences, so that it is tested:\n%s", name, indented)
		}
	}
}

func TestExamplesInTheHelpAreAccepted(t *testing.T) {
	for _, cmd := range slices.Concat(command.All(cli.Command()), command.All(agentcli.Command())) {
		check(t, cmd.CommandPath()+" --help", cmd.Example, validateCall)
	}
}

func TestMistakesInAPageWouldBeFound(t *testing.T) {
	for _, line := range []string{"berth plna b.yaml", "berth machines lst", "cat t | ssh a sudo berth-agent join --zoen az1 # why", "./berth plan b.yaml --flet f > out"} {
		if found := calls(line); len(found) != 1 || validateCall(found[0]) == nil || validateMention(found[0]) == nil {
			t.Errorf("%s passes, as %q", line, found)
		}
	}
}
