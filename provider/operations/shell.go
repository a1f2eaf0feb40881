package operations

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
)

// shellType runs a script on the host. Its inputs are environment variables, and so may its outputs be.
var shellType = Type{
	Name: "shell", artifactWords: []string{"bash", "sh"}, extensions: []string{".sh", ".bash"},
	check: func(j *job) (needs, error) { return checkScript(j, defaultShell) },
	run:   runShell,
}

// defaultShell is for a script with no #! line. TOSCA's own type of script is Bash.
const defaultShell = "bash|sh"

func runShell(ctx context.Context, j *job) (result, error) {
	for name, content := range j.files {
		if name == j.operation.File || path.Ext(name) == ".sh" {
			j.files[name] = unixText(content)
		}
	}
	s := interpretedScript(j, defaultShell)
	isShell := slices.Contains([]string{defaultShell, "bash", "sh", "dash", "ash", "ksh"}, path.Base(s.program))
	if isShell && len(j.operation.Outputs) > 0 {
		s.arguments = slices.Insert(s.arguments, len(s.arguments)-1, "-c", sourcing(j.operation.Outputs))
	}
	return s.run(ctx, j)
}

// unixText undoes what Windows editors do to a script. A shell takes a byte order mark or a carriage return for part of a word,
// and so may pass over set -e and then succeed. Only the first line decides about line ends, since a script may carry an archive.
func unixText(content []byte) []byte {
	content = bytes.TrimPrefix(content, byteOrderMark)
	if first, _, _ := bytes.Cut(content, []byte("\n")); !bytes.HasSuffix(first, []byte("\r")) {
		return content
	}
	return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
}

// sourcing is a command that reads the script $0 into its own shell, so as to see the variables that the script sets.
// It saves them twice over, since the script may call exit, or may set a trap of its own.
func sourcing(outputs []string) string {
	var save strings.Builder
	for _, name := range outputs {
		fmt.Fprintf(&save, `[ -z "${%[1]s+set}" ] || printf '%%s<<%%s\n%%s\n%%s\n' %[2]s "$berth_end" "$%[1]s" "$berth_end"; `, variableName(name), quote(name))
	}
	return `berth_end=$BERTH_OUTPUTS; berth_save() { { set +x; } 2>/dev/null; { ` + save.String() + `} >"$berth_end.variables"; }
trap berth_save EXIT; . "$0"; berth_status=$?; berth_save; exit $berth_status`
}
