package docs_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/internal/agentcli"
	"github.com/berth-project/berth/internal/cli"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider/store/storetest"
)

//go:generate go test -run TestReferenceIsCurrent -update

var update = flag.Bool("update", false, "write the commands into docs/reference/commands.md")

const generated = "<!-- The rest is made from the programs' help by go generate ./integration/docs. -->\n"

var escape = strings.NewReplacer("|", `\|`, "*", `\*`, "$", `\$`, "~", `\~`, "[", `\[`).Replace

func describe(page *strings.Builder, cmd *cobra.Command) {
	level := "###"
	if !cmd.HasParent() {
		level = "##"
	}
	fmt.Fprintf(page, "\n%s %s\n\n", level, cmd.CommandPath())
	if cmd.Use != cmd.Name() {
		fmt.Fprintf(page, "`%s`\n\n", command.Synopsis(cmd))
	}
	fmt.Fprintln(page, escape(command.Description(cmd)))
	if cmd.HasParent() && cmd.HasAvailableLocalFlags() || cmd.HasAvailablePersistentFlags() {
		page.WriteString("\n| Flag | Meaning |\n| --- | --- |\n")
		for _, f := range command.Flags(cmd.LocalFlags()) {
			fmt.Fprintf(page, "| `%s` | %s |\n", f.Name, escape(f.Text))
		}
	}
}

func TestReferenceIsCurrent(t *testing.T) {
	path := filepath.Join(rig.Root(), "docs", "reference", "commands.md")
	have, err := os.ReadFile(path)
	storetest.Check(t, err)
	var want strings.Builder
	written, _, _ := strings.Cut(string(have), generated)
	want.WriteString(written + generated)
	for _, root := range []*cobra.Command{cli.Command(), agentcli.Command()} {
		for _, cmd := range command.All(root) {
			describe(&want, cmd)
		}
	}
	if *update {
		storetest.Check(t, os.WriteFile(path, []byte(want.String()), 0o600))
	} else if changed := diff.Diff("docs/reference/commands.md", have, "the programs", []byte(want.String())); changed != nil {
		t.Errorf("run go generate ./integration/docs:\n%s", changed)
	}
}
