package main

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/berth-project/berth/internal/agentcli"
	"github.com/berth-project/berth/internal/cli"
)

// manual returns the man pages and shell completions, where man and the shells look for them under a prefix.
func manual(b *build) (tree, error) {
	files := tree{}
	for _, root := range []*cobra.Command{cli.Command(), agentcli.Command()} {
		var bash, zsh, fish bytes.Buffer
		if err := cmp.Or(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true), addPages(files, root, b)); err != nil {
			return nil, err
		}
		files.add("share/bash-completion/completions/"+root.Name(), bash.Bytes())
		files.add("share/zsh/site-functions/_"+root.Name(), zsh.Bytes())
		files.add("share/fish/vendor_completions.d/"+root.Name()+".fish", fish.Bytes())
	}
	return files, nil
}

// markdownEscaper escapes help text, which the man page generator reads as Markdown.
var markdownEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`)

func addPages(files tree, cmd *cobra.Command, b *build) error {
	cmd.DisableAutoGenTag = true
	cmd.Long = markdownEscaper.Replace(cmd.Long)
	var page bytes.Buffer
	if err := doc.GenMan(cmd, &doc.GenManHeader{Date: new(b.committed.UTC()), Source: "berth " + b.version, Manual: "berth manual"}, &page); err != nil {
		return err
	}
	files.add("share/man/man1/"+strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1", page.Bytes())
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			if err := addPages(files, sub, b); err != nil {
				return err
			}
		}
	}
	return nil
}
