// Package terraform writes a model as a configuration for Juju's Terraform provider. It needs no other provider, and no berth.
package terraform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/juju"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// jujuVersions are those of the provider that remove a machine's units before the machine, so that the order of a plan does not matter.
const jujuVersions = ">= 1.5.1"

// Source is what is exported.
type Source struct {
	Model *provider.Model
	// Machines are those of its hosts.
	Machines []inventory.Machine
	// Unplaced is set if no machines were chosen, so that Juju is to choose them by their constraints.
	Unplaced bool
	// Running, unless nil, lists the relations that Juju has, each with its provider first.
	Running []provider.Relation
}

// Export is a configuration.
type Export struct {
	// Text may hold secrets.
	Text []byte
	// KnownAs holds the instance id that Juju will report for each host that it does not have yet.
	KnownAs map[string]string
	// LeftOut says what the model has and the configuration lacks. Every plan of the configuration warns of these too.
	LeftOut []string
	Notices []string
	// Resources counts those that the configuration has, and Imports those of them that Juju has already.
	Resources, Imports int
}

// writer holds the state of one export.
type writer struct {
	Source
	Export
	// model is in Juju's terms, and lacks the applications that are left out.
	model      *provider.Model
	placements map[string]string
	// running holds the applications as Juju has them.
	running map[string]*provider.Application
	charms  map[string]charm

	// finished is the text of the resources so far, but for the open one. Tokens take a hundred times the memory of their text.
	finished []byte
	open     *hclwrite.File
	names    names
	usesSSH  bool
	// places holds the expression for the Juju id of each host and container, by its ID.
	places map[string]hclwrite.Tokens
	// applications holds the address of each application that has a resource.
	applications map[string]address
}

// Render writes a model's configuration. The error is document.Mistakes.
func Render(source Source) (*Export, error) {
	w := &writer{
		Source: source, running: jujumodel.ByName(source.Model.Deployment.Applications), charms: map[string]charm{},
		open: hclwrite.NewEmptyFile(), names: names{}, places: map[string]hclwrite.Tokens{}, applications: map[string]address{},
	}
	prepared := w.withoutUndeployable()
	// Each container is a machine of its own here, so virt-type can say for each whether it is a VM.
	for i := range prepared.Containers {
		prepared.Containers[i].Type = provider.LXD
	}
	if err := w.prepareUnplaced(prepared); err != nil {
		return nil, err
	}
	translation, err := juju.Translate(prepared, source.Machines, !source.Unplaced)
	if err != nil {
		return nil, err
	}
	w.model, w.placements, w.KnownAs = translation.Model, translation.Placements, translation.KnownAs
	w.Notices = append(w.Notices, translation.Notices...)
	w.writeHosts()
	w.writeContainers()
	w.writeApplications()
	w.writeIntegrations()
	w.Text = seal(slices.Concat(w.preamble(), w.finished, formatted(w.open)))
	return &w.Export, nil
}

func (w *writer) preamble() []byte {
	file := hclwrite.NewEmptyFile()
	top := file.Body()
	settings := appendBlock(top, "terraform")
	settings.SetAttributeValue("required_version", cty.StringVal(">= 1.6"))
	settings.AppendNewBlock("required_providers", nil).Body().SetAttributeValue("juju",
		cty.ObjectVal(map[string]cty.Value{"source": cty.StringVal("juju/juju"), "version": cty.StringVal(jujuVersions)}))
	variable := func(name, description string) {
		body := appendBlock(top, "variable", name)
		body.SetAttributeValue("description", cty.StringVal(description))
		body.SetAttributeRaw("type", reference("string"))
	}
	variable(modelVariable, "The UUID of Juju's model, as juju show-model gives it.")
	if w.usesSSH {
		variable(publicKeyVariable, "The path of the public key for the machines that Juju adds over SSH.")
		variable(privateKeyVariable, "The path of its private key.")
	}
	if len(w.LeftOut) > 0 {
		top.AppendNewline()
		comment(top, "The model has these, and this configuration does not. Delete each line once you have seen to it.")
		top.AppendNewBlock("locals", nil).Body().SetAttributeRaw("left_out", lines(texts(w.LeftOut)))
		assert := appendBlock(top, "check", "complete").AppendNewBlock("assert", nil).Body()
		assert.SetAttributeRaw("condition", expression("length(local.left_out) == 0"))
		assert.SetAttributeRaw("error_message", expression(`join("\n", concat(["Left out of this configuration:"], local.left_out))`))
	}
	return formatted(file)
}

// The variables of a configuration.
const (
	modelVariable      = "model_uuid"
	publicKeyVariable  = "ssh_public_key_file"
	privateKeyVariable = "ssh_private_key_file"
)

// resource ends the last resource, and starts another in Juju's model.
// importID, unless empty, is what follows the model's UUID in its id there.
func (w *writer) resource(at address, importID string) *hclwrite.Body {
	w.finished, w.open = append(w.finished, formatted(w.open)...), hclwrite.NewEmptyFile()
	w.Resources++
	if importID != "" {
		w.Imports++
		block := appendBlock(w.open.Body(), "import")
		block.SetAttributeRaw("to", at.reference())
		block.SetAttributeRaw("id", template("", reference("var", modelVariable), ":"+importID))
	}
	body := appendBlock(w.open.Body(), "resource", at.kind, at.name)
	body.SetAttributeRaw("model_uuid", reference("var", modelVariable))
	return body
}

func (w *writer) notice(format string, args ...any) {
	w.Notices = append(w.Notices, fmt.Sprintf(format, args...))
}

func (w *writer) leaveOut(format string, args ...any) {
	w.LeftOut = append(w.LeftOut, fmt.Sprintf(format, args...))
}

// noticeAbout records one notice that names some of a list, unless that is empty.
func (w *writer) noticeAbout(names []string, format string) {
	if len(names) > 0 {
		w.notice(format, jujumodel.ListNames(names))
	}
}

// leaveOutAll records one omission that names all of a list, unless that is empty.
func (w *writer) leaveOutAll(names []string, format string) {
	if len(names) > 0 {
		w.leaveOut(format, strings.Join(names, ", "))
	}
}
