package operations

import "context"

// pythonType runs a program on the host. Its inputs are environment variables.
var pythonType = Type{
	Name: "python", artifactWords: []string{"python"}, extensions: []string{".py"},
	check: func(j *job) (needs, error) { return checkScript(j, defaultPython) },
	run: func(ctx context.Context, j *job) (result, error) {
		s := interpretedScript(j, defaultPython)
		// Otherwise a program that is stopped at its timeout has printed nothing.
		s.environment["PYTHONUNBUFFERED"] = "1"
		return s.run(ctx, j)
	},
}

// defaultPython is for a program with no #! line.
const defaultPython = "python3"
