// Package runbook works out a model's steps from its operations: which there are, in what order, with which inputs,
// and what their records say of each unit. It is pure, and runs nothing.
package runbook

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
)

// The operations of the Standard interface.
const (
	Create    = "create"
	Configure = "configure"
	Start     = "start"
	Stop      = "stop"
	Delete    = "delete"
)

// The operations of the Configure interface.
const (
	PreConfigureSource  = "pre_configure_source"
	PreConfigureTarget  = "pre_configure_target"
	PostConfigureSource = "post_configure_source"
	PostConfigureTarget = "post_configure_target"
	AddTarget           = "add_target"
	AddSource           = "add_source"
	RemoveTarget        = "remove_target"
	RemoveSource        = "remove_source"
)

// These are each in the order in which they run.
var (
	nodeSetup    = []string{Create, Configure, Start}
	nodeTeardown = []string{Stop, Delete}
	linkSetup    = []string{PreConfigureSource, PreConfigureTarget, PostConfigureSource, PostConfigureTarget, AddTarget, AddSource}
	linkTeardown = []string{RemoveTarget, RemoveSource}

	// NodeOperations and RelationshipOperations name all that berth runs.
	NodeOperations         = slices.Concat(nodeSetup, nodeTeardown)
	RelationshipOperations = slices.Concat(linkSetup, linkTeardown)
)

// RunsOnTarget reports whether a relationship's operation runs on the target's host, unless the template says otherwise.
func RunsOnTarget(operation string) bool {
	return slices.Contains([]string{PreConfigureTarget, PostConfigureTarget, AddSource, RemoveSource}, operation)
}

func isTeardown(operation string) bool {
	return slices.Contains(nodeTeardown, operation) || slices.Contains(linkTeardown, operation)
}

// The words by which an operation names the nodes that it concerns.
const (
	Self   = "SELF"
	Source = "SOURCE"
	Target = "TARGET"
)

// FileDigest is the key of a file's content in a runbook.
func FileDigest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// Digest is the same for two values if and only if their JSON is.
func Digest(value any) string {
	// What comes here was read from JSON, or has passed Validate.
	text, _ := json.Marshal(value, json.Deterministic(true))
	return FileDigest(text)
}

// Operations lists every operation of a runbook's nodes and relationships.
func Operations(book *provider.Runbook) (all []provider.Operation) {
	for _, n := range book.Nodes {
		all = slices.AppendSeq(all, maps.Values(n.Operations))
		for _, q := range n.Requirements {
			all = slices.AppendSeq(all, maps.Values(q.Operations))
		}
	}
	return all
}

// IsEmpty reports whether a runbook has nothing to run, show or refuse.
func IsEmpty(book *provider.Runbook) bool {
	return len(Operations(book))+len(book.Outputs)+len(book.Problems) == 0
}

// Validate checks a runbook that has its files. Both sides call it, since neither a provider nor a client trusts the other's.
func Validate(book *provider.Runbook) error {
	size := 0
	for digest, content := range book.Files {
		size += len(content)
		if FileDigest(content) != digest {
			return fmt.Errorf("file %.12s does not match its digest", digest)
		}
	}
	if len(book.Files) > provider.MaxRunbookFiles || size > provider.MaxRunbookFileBytes {
		return fmt.Errorf("the operations' files are over the limit of %d files and %d MiB", provider.MaxRunbookFiles, provider.MaxRunbookFileBytes>>20)
	}
	if _, err := json.Marshal(provider.Runbook{Nodes: book.Nodes, Outputs: book.Outputs, Problems: book.Problems}); err != nil {
		return err
	}
	problems := []error{validateExpressions(book.Outputs)}
	named := map[string]bool{}
	for _, n := range book.Nodes {
		err := validateOperations(book, n.Operations, NodeOperations)
		for _, q := range n.Requirements {
			err = errors.Join(err, validateOperations(book, q.Operations, RelationshipOperations))
		}
		if n.Name == "" || named[n.Name] || !slices.Contains([]provider.NodeKind{provider.UnitNode, provider.HostNode, provider.HostlessNode}, n.Kind) {
			err = errors.New("it needs a name of its own, and a known kind")
		}
		named[n.Name] = true
		if err != nil {
			problems = append(problems, fmt.Errorf("node %s: %w", n.Name, err))
		}
	}
	return errors.Join(problems...)
}

func validateOperations(book *provider.Runbook, operations map[string]provider.Operation, known []string) error {
	for _, name := range slices.Sorted(maps.Keys(operations)) {
		operation := operations[name]
		switch {
		case !slices.Contains(known, name):
			return fmt.Errorf("%q is not one of the operations %s", name, strings.Join(known, ", "))
		case operation.Files[operation.File] == "" || operation.Timeout < 0:
			return fmt.Errorf("%s has no file, or a negative timeout", name)
		}
		for path, digest := range operation.Files {
			if !fs.ValidPath(path) || path == "." || strings.ContainsAny(path, "\x00\n\\") {
				return fmt.Errorf("%s: %q is not a path within the template's folder", name, path)
			}
			if _, there := book.Files[digest]; !there {
				return fmt.Errorf("%s: the content of %s is missing", name, path)
			}
		}
		if err := validateExpressions(operation.Inputs); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func validateExpressions(expressions map[string]provider.Expression) error {
	for name, expression := range expressions {
		if _, err := Decode(expression); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// Differs reports whether storing a runbook would change the stored one.
func Differs(stored, given *provider.Runbook) bool {
	if IsEmpty(stored) && IsEmpty(given) {
		return false
	}
	merged := Merge(stored, given, func(string) bool { return true })
	// The operations name their files by digest, so the content need not be compared.
	was := *stored
	merged.Files, was.Files = nil, nil
	return Digest(merged) != Digest(was)
}

// After is the runbook that a model has once a plan that brings another, which may be nil, is committed.
func After(before *provider.Model, stored *provider.StoredRunbook, given *provider.Runbook) *provider.Runbook {
	if given == nil {
		return &stored.Runbook
	}
	return Merge(&stored.Runbook, given, NewView(before, &stored.Runbook, stored.Steps).inUse)
}

// Merge lays a template's runbook over a stored one. A node that the template lacks stays if it is in use, since its
// teardown is yet to come. A runbook without nodes only replaces the problems.
func Merge(stored, given *provider.Runbook, inUse func(node string) bool) *provider.Runbook {
	merged := &provider.Runbook{Nodes: slices.Clone(given.Nodes), Outputs: given.Outputs, Problems: given.Problems}
	if len(given.Nodes) == 0 {
		merged.Outputs = stored.Outputs
	}
	replaced := map[string]bool{}
	for _, n := range given.Nodes {
		replaced[n.Name] = true
	}
	for _, n := range stored.Nodes {
		if !replaced[n.Name] && (len(given.Nodes) == 0 || inUse(n.Name)) {
			merged.Nodes = append(merged.Nodes, n)
		}
	}
	slices.SortFunc(merged.Nodes, func(a, b provider.Node) int { return strings.Compare(a.Name, b.Name) })
	merged.Files = map[string][]byte{}
	for _, operation := range Operations(merged) {
		for _, digest := range operation.Files {
			for _, files := range []map[string][]byte{stored.Files, given.Files} {
				if content, there := files[digest]; there {
					merged.Files[digest] = content
				}
			}
		}
	}
	return merged
}
