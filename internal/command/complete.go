package command

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// maxCandidates is how many words a shell gets at once. Bash takes seconds over many more.
const maxCandidates = 500

// Completer lists the words that may start with what has been typed. It need not leave out the others.
// A word that ends in = is only the start of one.
type Completer func(typed string) []string

// Words completes with a fixed list.
func Words(words ...string) Completer { return func(string) []string { return words } }

// CommaList completes the last item of a list with commas.
func CommaList(item Completer) Completer {
	return func(typed string) []string {
		at := strings.LastIndexByte(typed, ',') + 1
		return Prefixed(typed[:at], item(typed[at:]))
	}
}

// Prefixed puts a text before each of some words.
func Prefixed(prefix string, words []string) []string {
	all := make([]string, len(words))
	for i, word := range words {
		all[i] = prefix + word
	}
	return all
}

// IsCompleting reports whether a command line is a shell's request for completions.
func IsCompleting(args []string) bool {
	return slices.Contains(args, cobra.ShellCompRequestCmd) || slices.Contains(args, cobra.ShellCompNoDescRequestCmd)
}

// Complete gives a tree of commands their completions. The key of a command's arguments is its path below the root, such as
// "machines show". The key of a flag is "--zone", or "machines set --zone" for one command's. Without an entry, what
// is called FILE, PATH, DIR or FOLDER completes with files, and the rest with nothing.
func Complete(root *cobra.Command, completers map[string]Completer) {
	choose := func(placeholders string, keys ...string) cobra.CompletionFunc {
		for _, key := range keys {
			if completer := completers[key]; completer != nil {
				return completer.complete
			}
		}
		for _, word := range []string{"FILE", "PATH", "DIR", "FOLDER", "STATUS"} {
			if strings.Contains(strings.ReplaceAll(placeholders, "PROFILE", ""), word) {
				return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
			}
		}
		return cobra.NoFileCompletions
	}
	for _, cmd := range All(root) {
		name := strings.TrimPrefix(cmd.CommandPath(), root.Name()+" ")
		arguments, _, _ := strings.Cut(cmd.Use, " --")
		next := choose(arguments, name)
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if !strings.Contains(arguments, "...") && len(args) >= strings.Count(arguments, " ") {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return next(cmd, args, typed)
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			placeholder, _ := pflag.UnquoteUsage(f)
			// It fails only for a flag that is missing, or has one already.
			_ = cmd.RegisterFlagCompletionFunc(f.Name, choose(placeholder, name+" --"+f.Name, "--"+f.Name))
		})
	}
}

func (c Completer) complete(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	seen := map[string]bool{}
	for _, arg := range args {
		seen[arg] = true
	}
	var words []string
	unfinished := true
	for _, word := range c(typed) {
		// A tab or a line end would be read as the protocol's own.
		if word == "" || seen[word] || !strings.HasPrefix(word, typed) || Plain(word) != word || strings.ContainsAny(word, "\t\n") {
			continue
		}
		seen[word] = true
		words = append(words, word)
		unfinished = unfinished && strings.HasSuffix(word, "=")
	}
	if len(words) > maxCandidates {
		words, unfinished = stems(words), true
	}
	if unfinished && len(words) > 0 {
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

// stems cuts distinct words one character past the start that they share. Simply
// leaving some out would make a shell fill in a start that the others lack.
func stems(words []string) (cut []string) {
	shared := words[0]
	for _, word := range words {
		for !strings.HasPrefix(word, shared) {
			shared = shared[:len(shared)-1]
		}
	}
	length := utf8.RuneCountInString(strings.ToValidUTF8(shared, "")) + 1
	seen := map[string]bool{}
	for _, word := range words {
		if runes := []rune(word); len(runes) > length {
			word = string(runes[:length])
		}
		if !seen[word] {
			seen[word] = true
			cut = append(cut, word)
		}
	}
	return cut
}
