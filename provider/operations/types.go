// Package operations runs a model's lifecycle operations from the operator's own machine. Only clients link it: a
// provider, a server and an agent have no way to run a step.
//
// Each type of operation has a file, and a line in types. Package runbook says which steps there are, and in what order.
package operations

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/runbook"
)

// types are tried in this order.
var types = []*Type{&ansibleType, &puppetType, &httpType, &pythonType, &shellType}

// Type is a way to run a file.
type Type struct {
	Name string
	// A file is of this type if its artifact's type has one of the words in its name or, failing that, if it has one of the extensions.
	artifactWords, extensions []string
	// beside names the folders and files that go with a file, if they are next to it.
	beside []string
	// hostless is set if it needs no host, and local if it runs the template's code on the operator's machine.
	hostless, local bool

	// check finds what is wrong with a job before anything runs, and names the programs that it needs. The job's inputs have no values yet.
	check func(*job) (needs, error)
	run   func(context.Context, *job) (result, error)
}

// needs are programs. Each may have alternatives, with | between them.
type needs struct{ local, onHost []string }

// job is one attempt at a step.
type job struct {
	step      *provider.Step
	operation provider.Operation
	model     string
	files     map[string][]byte // by path
	inputs    map[string]any
	// dir is a folder that does not exist yet, on the host or, for a local type, here. The job's files go in its filesDir.
	dir string
	// key is the same for every attempt at the step, and attempt differs.
	key, attempt string
	// session is nil for a hostless type.
	session *session
}

const filesDir = "files"

func (j *job) source() string { return string(j.files[j.operation.File]) }

// workDir is the folder of the job's own file.
func (j *job) workDir() string { return path.Join(j.dir, filesDir, path.Dir(j.operation.File)) }

// facts tell an operation what it is running for.
func (j *job) facts() map[string]string {
	facts := map[string]string{"model": j.model, "node": j.step.Of.Node, "instance": runbook.InstanceName(j.step.Of), "operation": j.step.Operation}
	if j.step.Requirement != "" {
		facts["target"] = runbook.InstanceName(j.step.Target)
	}
	return facts
}

// result is what a job leaves, whether or not it failed.
type result struct {
	outputs map[string]any
	// log is the end of what it printed.
	log string
}

func typeNamed(name string) (*Type, error) {
	at := slices.IndexFunc(types, func(t *Type) bool { return t.Name == name })
	if at < 0 {
		return nil, fmt.Errorf("this berth cannot run operations of type %q: upgrade it", name)
	}
	return types[at], nil
}

// RunsLocally reports whether a type of operation runs the template's code on the operator's own machine.
func RunsLocally(name string) bool {
	t, err := typeNamed(name)
	return err == nil && t.local
}

var wordInName = lazy.Regexp(`[A-Z]?[a-z]+|[A-Z]+`)

// Identify gives the type of an operation's file, and the names beside it that go with it.
// artifactTypes are the type of its artifact and then that type's ancestors, or none.
func Identify(artifactTypes []string, file string) (name string, beside []string, err error) {
	for _, artifact := range artifactTypes {
		words := wordInName().FindAllString(artifact, -1)
		for _, t := range types {
			if slices.ContainsFunc(words, func(word string) bool { return slices.Contains(t.artifactWords, strings.ToLower(word)) }) {
				return t.Name, t.beside, nil
			}
		}
	}
	var extensions []string
	for _, t := range types {
		if slices.Contains(t.extensions, strings.ToLower(path.Ext(file))) {
			return t.Name, t.beside, nil
		}
		extensions = append(extensions, t.extensions...)
	}
	return "", nil, fmt.Errorf("berth cannot tell how to run %s: it knows the extensions %s, and their artifact types", file, spelling.And(extensions))
}
