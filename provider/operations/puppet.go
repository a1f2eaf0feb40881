package operations

import (
	"context"
	"path"
	"strings"
)

// puppetType applies a manifest with the host's own puppet. Its inputs are facts.
var puppetType = Type{
	Name: "puppet", artifactWords: []string{"puppet"}, extensions: []string{".pp"}, beside: []string{"modules"},
	check: func(j *job) (needs, error) {
		return needs{onHost: withScriptTools(puppet)}, checkNames(j, factVariable)
	},
	run: runPuppet,
}

// puppet is where Puppet's own packages put it, which sudo's PATH leaves out.
const puppet = "puppet|/opt/puppetlabs/bin/puppet"

// puppetChanged is the status, with --detailed-exitcodes, of a run that changed something and had no failure.
// Without that flag, puppet exits with 0 though a resource has failed.
const puppetChanged = 2

// factVariable is the environment variable that Facter reads a fact from. The names of facts are in lower case.
func factVariable(name string) string { return "FACTER_" + strings.ToLower(variableName(name)) }

func runPuppet(ctx context.Context, j *job) (result, error) {
	s := script{
		program: puppet,
		// A report would keep the values of inputs on the host.
		arguments: []string{
			"apply", "--detailed-exitcodes", "--color=false", "--no-report",
			"--modulepath", path.Join(j.workDir(), "modules") + ":$basemodulepath", "./" + path.Base(j.operation.File),
		},
		environment: environment(j, factVariable), alsoSuccess: puppetChanged,
	}
	// Puppet reads facts and manifests in the locale's encoding, and a login by SSH may have no locale.
	s.environment["LC_ALL"] = "C.UTF-8"
	return s.run(ctx, j)
}
