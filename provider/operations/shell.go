package operations

import (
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
		if path.Ext(name) == ".sh" { // which the script may read or run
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
