package tosca

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/internal/lazymap"
	"github.com/berth-project/berth/provider/format/tosca/files"
	"github.com/berth-project/berth/provider/runbook"
)

// storedFiles counts what is in the runbook, so that each file is read once.
type storedFiles struct {
	digests map[string]string // by the name that messages give the file
	size    int
}

// artifact is a file as a template names it.
type artifact struct {
	name, repository string
	at               document.Position
	types            []string // its type, and then that type's ancestors
}

// artifactNamed finds one among a node's own, or its types'.
func (o *operationsReader) artifactNamed(n *node, name string) (body *document.Node, prefix string) {
	if own := o.index(n.body.Get("artifacts"), "artifacts")[name]; own != nil {
		return own, ""
	}
	for _, d := range n.lineage {
		if inherited := o.index(d.body.Get("artifacts"), "artifacts")[name]; inherited != nil {
			return inherited, d.prefix
		}
	}
	return nil, ""
}

// readArtifact reads a path, the name of one of a node's artifacts, or an artifact's definition.
func (o *operationsReader) readArtifact(written *document.Node, of owner, prefix, what string) artifact {
	for _, n := range []*node{of.node, of.target()} {
		if n == nil || written.Kind != document.String {
			continue
		}
		if named, itsPrefix := o.artifactNamed(n, written.Text); named != nil {
			written, prefix = named, itsPrefix
			break
		}
	}
	a := artifact{at: written.At, repository: o.Text(written.Get("repository"), what+": repository")}
	if written.Kind != document.Map || isCall(written) {
		a.name = o.text(written, of.node, what+": its file")
		return a
	}
	a.name = o.text(written.Get("file"), of.node, what+": its file")
	types, beyond := o.ancestry(artifactTypes, o.Text(written.Get("type"), what+": type"), prefix)
	for _, d := range types {
		a.types = append(a.types, d.name)
	}
	a.types = append(a.types, beyond)
	return a
}

// readFiles gives an operation its type, its file, and all that go with that.
func (o *operationsReader) readFiles(operation *provider.Operation, of owner, primary, dependencies *document.Node, prefix, what string) {
	a := o.readArtifact(primary, of, prefix, what)
	file, found := o.addArtifact(operation.Files, a, what)
	if !found {
		return
	}
	operation.File = pathOf(file)
	var beside []string
	var err error
	if operation.Type, beside, err = o.identify(a.types, withoutPassword(a.name)); err != nil {
		o.Add(a.at, "%s: %v", what, err)
	}
	dir := path.Dir(operation.File)
	for _, name := range beside {
		if _, err := o.addFolder(operation.Files, file, path.Join(dir, name)); err != nil {
			o.Add(a.at, "%s: %v", what, err)
		}
	}
	for _, written := range document.OneOrMore(dependencies) {
		o.addDependency(operation, file, o.readArtifact(written, of, prefix, what), what)
	}
}

// addDependency adds a folder or a file. A file is also put beside the operation's own, where xOpera and Alien4Cloud put it.
func (o *operationsReader) addDependency(operation *provider.Operation, primary files.File, a artifact, what string) {
	dir := path.Dir(operation.File)
	for _, folder := range []string{path.Clean(a.name), path.Join(dir, a.name)} {
		found, err := o.addFolder(operation.Files, primary, folder)
		if err != nil {
			o.Add(a.at, "%s: %v", what, err)
		}
		if found {
			return
		}
	}
	if file, found := o.addArtifact(operation.Files, a, what); found {
		if beside := path.Join(dir, path.Base(pathOf(file))); operation.Files[beside] == "" {
			operation.Files[beside] = operation.Files[pathOf(file)]
		}
	}
}

// pathOf is where a file goes in a step's folder.
func pathOf(f files.File) string {
	if f.Root == nil {
		name, _, _ := strings.Cut(f.Name, "?")
		return path.Base(name)
	}
	return f.Path
}

func (o *operationsReader) addArtifact(into map[string]string, a artifact, what string) (files.File, bool) {
	if a.name == "" {
		o.Add(a.at, "%s names no file", what)
		return files.File{}, false
	}
	file, err := o.files.Resolve(a.at, a.name, a.repository)
	if err == nil {
		err = o.addFile(into, file)
	}
	if err != nil {
		o.Add(a.at, "%s: cannot read %s: %v", what, document.NewString(withoutPassword(a.name), a.at).Describe(), err)
	}
	return file, err == nil
}

// addFolder adds all but the hidden files of a folder in the same place as a file, if there is such a folder.
func (o *operationsReader) addFolder(into map[string]string, near files.File, folder string) (found bool, err error) {
	if near.Root == nil || !fs.ValidPath(folder) {
		return false, nil
	}
	if info, _ := fs.Stat(near.Root, folder); info == nil || !info.IsDir() {
		return false, nil
	}
	return true, fs.WalkDir(near.Root, folder, func(name string, entry fs.DirEntry, err error) error {
		o.budget--
		hidden := err == nil && name != folder && strings.HasPrefix(entry.Name(), ".")
		switch {
		case o.budget < 0:
			return errors.New("the operations name too many files")
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err != nil || hidden || entry.IsDir():
			return err
		}
		// Stat follows a link, and fails if that leads out of the template's folder.
		info, err := fs.Stat(near.Root, name)
		if err == nil && !info.Mode().IsRegular() {
			err = errors.New("it is not a regular file")
		}
		if err == nil {
			err = o.addFile(into, files.File{Name: strings.TrimSuffix(near.Name, near.Path) + name, Root: near.Root, Path: name})
		}
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", name, err)
		}
		return nil
	})
}

var errTooManyFiles = fmt.Errorf("the operations' files are over the limit of %d files and %d MiB", provider.MaxRunbookFiles, provider.MaxRunbookFileBytes>>20)

func (o *operationsReader) addFile(into map[string]string, file files.File) error {
	digest := o.stored.digests[file.Name]
	if digest == "" {
		if len(o.stored.digests) == provider.MaxRunbookFiles || o.stored.size > provider.MaxRunbookFileBytes {
			return errTooManyFiles
		}
		content, err := o.files.Read(file, provider.MaxRunbookFileBytes)
		if err != nil {
			return err
		}
		o.stored.size += len(content)
		if o.stored.size > provider.MaxRunbookFileBytes {
			return errTooManyFiles
		}
		digest = runbook.FileDigest(content)
		o.book.Files[digest] = content
		lazymap.Set(&o.stored.digests, file.Name, digest)
	}
	if !slices.Contains([]string{"", digest}, into[pathOf(file)]) {
		return errors.New("another of the operation's files has the same path")
	}
	into[pathOf(file)] = digest
	return nil
}
