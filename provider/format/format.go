// Package format reads a file that describes a deployment, in whichever
// format it is: a Juju bundle, a TOSCA template or a juju-deployer file.
package format

import (
	"errors"
	"fmt"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/format/deployer"
	"github.com/berth-project/berth/provider/format/tosca"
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
	// Options are for a juju-deployer file.
	deployer.Options
}

// OptionError is the error for an option that does not apply to the file's format.
type OptionError struct {
	Option string // overlay, input or target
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
	files, err := bundle.Load(path, o.Overlays...)
	if err != nil {
		return nil, nil, err
	}
	if len(files[0].Documents) == 0 {
		return bundle.ReadFiles(files)
	}
	format := Detect(files[0].Documents[0])
	switch {
	case len(o.Inputs) > 0 && format != TOSCA:
		return nil, nil, &OptionError{"input", files[0].Name, format}
	case o.Target != "" && format != JujuDeployer:
		return nil, nil, &OptionError{"target", files[0].Name, format}
	case len(o.Overlays) > 0 && format == TOSCA:
		return nil, nil, &OptionError{"overlay", files[0].Name, format}
	case format == Bundle:
		return bundle.ReadFiles(files)
	}
	return readOther(format, files, o)
}

func isBundleOverlay(root *document.Node) bool {
	hasApplications := root.Get("applications") != nil || root.Get("services") != nil
	return hasApplications && Detect(root) != JujuDeployer
}

// readOther reads a TOSCA template or a juju-deployer file.
func readOther(format Format, files []bundle.File, o Options) (request *provider.Request, notices []string, err error) {
	var documents []*document.Node
	var mistakes document.Mistakes
	broken := false
	for _, file := range files {
		documents = append(documents, file.Documents...)
		mistakes = append(mistakes, file.Mistakes...)
		broken = broken || file.Broken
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
		request, notices, err = tosca.Read(documents[0], o.Inputs)
		if request != nil {
			request.Deployer = provider.DeployerBerth
		}
	default:
		request, notices, err = deployer.Read(documents, o.Options)
	}
	more, _ := errors.AsType[document.Mistakes](err)
	return request, notices, append(mistakes, more...).Err()
}
