// Package format reads a file that describes a deployment, in whichever
// format it is: a Juju bundle, a TOSCA template or a juju-deployer file.
package format

import (
	"errors"
	"fmt"
	"slices"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/format/deployer"
	"github.com/berth-project/berth/provider/format/recognize"
	"github.com/berth-project/berth/provider/format/tosca"
	"github.com/berth-project/berth/provider/format/tosca/files"
)

// Format is a kind of file, as messages call it.
type Format string

// The formats.
const (
	Bundle       Format = "a Juju bundle"
	TOSCA        Format = "a TOSCA template"
	JujuDeployer Format = "a juju-deployer file"
)

// Options say how to read a file.
type Options struct {
	// Overlays are merged into a bundle or a juju-deployer file.
	Overlays []string
	// Inputs are for a TOSCA template.
	Inputs map[string]string
	// Files say where the files are that a TOSCA template names.
	Files files.Options
	// Operations, unless nil, has a TOSCA template's lifecycle operations read too. operations.Identify is one.
	Operations tosca.Identify
	// Options are for a juju-deployer file.
	deployer.Options
}

// OptionError is the error for an option that does not apply to the file's format.
type OptionError struct {
	Option string // as its flag is called, such as overlay
	File   string
	Format Format
}

func (e *OptionError) Error() string {
	return fmt.Sprintf("%s does not apply to %s, which is %s", e.Option, e.File, e.Format)
}

// Detect identifies the format from the content. It defaults to Bundle, whose reader explains what an unrecognized file is.
func Detect(root *document.Node) Format {
	switch {
	case tosca.IsTemplate(root):
		return TOSCA
	case bundle.IsJujuDeployer(root):
		return JujuDeployer
	}
	return Bundle
}

// Read returns what a file asks for, with notices for the operator. It reads
// and parses each file once, and a path may be document.Stdin.
//
// The error is an *OptionError or document.Mistakes. With Mistakes, a request
// that is not nil may be used to find further mistakes, but not for placement.
func Read(path string, o Options) (*provider.Request, []string, error) {
	var named *files.Set
	loaded, err := bundle.Load(func(path string) (file bundle.File) {
		file, named = load(path, o.Files)
		return file
	}, path, o.Overlays...)
	if err != nil {
		return nil, nil, err
	}
	if len(loaded[0].Documents) == 0 {
		return bundle.ReadFiles(loaded)
	}
	format := Detect(loaded[0].Documents[0])
	switch {
	case len(o.Inputs) > 0 && format != TOSCA:
		return nil, nil, &OptionError{"input", loaded[0].Name, format}
	case o.Files.Given() != "" && format != TOSCA:
		return nil, nil, &OptionError{o.Files.Given(), loaded[0].Name, format}
	case o.Target != "" && format != JujuDeployer:
		return nil, nil, &OptionError{"target", loaded[0].Name, format}
	case len(o.Overlays) > 0 && format == TOSCA:
		return nil, nil, &OptionError{"overlay", loaded[0].Name, format}
	case format == Bundle:
		return bundle.ReadFiles(loaded)
	}
	return readOther(format, loaded, named, o)
}

// load parses a file, or the template in it if it is a CSAR, and gives the files that it may name.
func load(path string, o files.Options) (bundle.File, *files.Set) {
	file := bundle.File{Name: document.Name(path), Broken: true}
	named, template, err := files.Open(path, bundle.MaxFileSize, o)
	if err != nil {
		file.Mistakes.AddError(document.Position{File: file.Name}, err)
		return file, nil
	}
	documents, ok := document.Parse(template.Name, template.Text, &file.Mistakes)
	file.Name, file.Documents, file.Broken = template.Name, documents, !ok
	// The reader of bundles knows a fleet file and a status itself.
	if kind := recognize.File(template.Text, documents); kind != "" && kind != recognize.Bundle && kind != recognize.Fleet && !isDeployment(documents) {
		file.Mistakes = document.Mistakes{{File: file.Name, Message: string(kind)}}
		file.Documents, file.Broken = nil, true
		return file, named
	}
	if template.InCSAR && ok && (len(documents) == 0 || !tosca.IsTemplate(documents[0])) {
		file.Mistakes.Add(document.Position{File: file.Name}, "this is the CSAR's entry, but it is no TOSCA template")
		file.Documents, file.Broken = nil, true
	}
	return file, named
}

func isDeployment(documents []*document.Node) bool {
	return len(documents) > 0 && (Detect(documents[0]) != Bundle || isBundleOverlay(documents[0]))
}

func isBundleOverlay(root *document.Node) bool {
	hasApplications := root.Get("applications") != nil || root.Get("services") != nil
	return hasApplications && Detect(root) != JujuDeployer
}

// readOther reads a TOSCA template or a juju-deployer file.
func readOther(format Format, loaded []bundle.File, named *files.Set, o Options) (request *provider.Request, notices []string, err error) {
	var documents []*document.Node
	var mistakes document.Mistakes
	broken := false
	for _, file := range loaded {
		documents = append(documents, file.Documents...)
		mistakes = append(mistakes, file.Mistakes...)
		broken = broken || file.Broken
	}
	if format == TOSCA {
		mistakes = slices.DeleteFunc(mistakes, func(m document.Mistake) bool { return tosca.Allows(documents[0], m) })
	}
	for _, root := range documents[1:] {
		if format == TOSCA {
			mistakes.Add(root.At, "a TOSCA template is one YAML document, and here a second starts")
		} else if isBundleOverlay(root) {
			mistakes.Add(root.At, "this is a bundle's overlay: to merge it into %s, put its content under the name of a target", format)
			broken = true
		}
	}
	switch {
	case broken:
	case format == TOSCA:
		// A template names no charms, so Juju could not finish it.
		request, notices, err = tosca.Read(documents[0], named, o.Inputs, o.Operations)
		if request != nil {
			request.Deployer = provider.DeployerBerth
		}
	default:
		request, notices, err = deployer.Read(documents, o.Options)
	}
	more, _ := errors.AsType[document.Mistakes](err)
	return request, notices, append(mistakes, more...).Err()
}
