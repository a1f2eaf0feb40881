package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/juju"
	"github.com/berth-project/berth/provider/format/terraform"
)

// terraformInput is what only an export for Terraform takes.
type terraformInput struct {
	flags *pflag.FlagSet
	// file, unless empty, is a bundle to export in place of a model.
	file      string
	topology  topologyFlags
	relations string
}

func addTerraformInput(cmd *cobra.Command) *terraformInput {
	in := &terraformInput{flags: cmd.Flags()}
	in.flags.StringArrayVar(&in.topology.overlays, "overlay", nil, "for terraform, merge the overlay in `FILE` into the bundle (repeatable)")
	in.flags.StringVar(&in.topology.target, "target", "", "for terraform, read the target called `NAME` from a juju-deployer file")
	in.flags.StringVar(&in.relations, "relations", "", "for terraform, import the relations in `FILE`, the table that juju status --relations prints")
	return in
}

// read takes the command's arguments, and refuses what the form has no use for.
func (in *terraformInput) read(form string, args []string) error {
	if len(args) > 0 {
		in.file = args[0]
	}
	switch forFile := in.flags.Changed("overlay") || in.flags.Changed("target"); {
	case form != "terraform" && (in.file != "" || forFile || in.relations != ""):
		return command.Usage("a FILE, --overlay, --target and --relations are only for --as terraform")
	case in.file == "" && forFile:
		return command.Usage("--overlay and --target need a FILE")
	case in.file != "" && in.relations != "":
		return command.Usage("--relations is for a model that Juju runs, and not for a FILE")
	}
	return nil
}

// exportTerraform writes a configuration. If that is a model's and goes to a file, it hands the hosts over.
func (a *app) exportTerraform(ctx context.Context, p provider.Provider, in *terraformInput, out string) error {
	plan, source, err := a.terraformSource(ctx, p, in)
	if err != nil {
		return err
	}
	export, err := terraform.Render(source)
	if err != nil {
		return err
	}
	a.notify(export.Notices...)
	for _, omission := range export.LeftOut {
		a.notify("left out: " + omission)
	}
	if out == "" || out == "-" {
		if len(export.KnownAs) > 0 {
			a.notify("this changes nothing in berth; with --out it also marks the hosts as handed over, so that berth leaves them to Juju")
		}
		_, err := a.Out.Write(export.Text)
		return err
	}
	path := out
	if filepath.Ext(out) != ".tf" {
		path = filepath.Join(out, "main.tf")
	}
	if err := a.confirmReplacing(ctx, path, export); err != nil {
		return err
	}
	undo, err := makePrivateFolder(filepath.Dir(path))
	if err != nil {
		return err
	}
	// Hand over first, so that a configuration never exists for hosts that berth still manages.
	if !source.Unplaced {
		_, err = p.HandOver(ctx, provider.HandOverRequest{Model: a.model, Revision: plan.Basis.Revision, KnownAs: export.KnownAs})
	}
	if err == nil {
		err = a.writeFile(path, func(w io.Writer) error {
			_, err := w.Write(export.Text)
			return err
		})
	}
	if err != nil {
		undo()
		return err
	}
	result := terraformResult{path, export.Resources, export.Imports, export.LeftOut}
	return a.print(result, result.draw)
}

// terraformResult is what an export to a file prints.
type terraformResult struct {
	File      string   `json:"file"`
	Resources int      `json:"resources"`
	Imports   int      `json:"imports"`
	LeftOut   []string `json:"left-out"`
}

func (r terraformResult) draw(printer *view.Printer) {
	printer.Line("Wrote %s: %s, %d of them to import.", r.File, view.Count(r.Resources, "resource"), r.Imports)
	if len(r.LeftOut) > 0 {
		printer.Line("It is not the whole model: left_out, at its top, lists %s.", view.Count(len(r.LeftOut), "omission"))
	}
	printer.Line("Next, in its folder: tofu init && tofu plan -var model_uuid=UUID")
}

func (a *app) terraformSource(ctx context.Context, p provider.Provider, in *terraformInput) (plan *provider.Plan, source terraform.Source, err error) {
	if in.file != "" {
		plan, err = a.layOutAlone(ctx, p, in)
	} else {
		plan, err = a.wholeStatus(ctx, p)
	}
	if err != nil {
		return nil, source, err
	}
	source = terraform.Source{Model: &plan.Model, Unplaced: in.file != ""}
	if source.Unplaced {
		return plan, source, nil
	}
	a.notifyUnlessWell(plan)
	if source.Machines, err = machinesOf(ctx, p, &plan.Model); err == nil && in.relations != "" {
		source.Running, err = juju.ReadRelationsTable(in.relations)
	}
	return plan, source, err
}

// layOutAlone lays a bundle out as if there were no models.
func (a *app) layOutAlone(ctx context.Context, p provider.Provider, in *terraformInput) (*provider.Plan, error) {
	request, notices, err := in.topology.read(ctx, in.file)
	a.notify(notices...)
	if err != nil {
		return nil, err
	}
	request.Model = rand.Text()
	plan, err := p.Needs(ctx, *request)
	if err == nil && len(plan.Hosts) > 0 {
		a.notify(append(plan.Notices, "Juju will choose the machines by their constraints; for berth to choose them, reserve the bundle and export its model")...)
	}
	return plan, err
}

// confirmReplacing refuses to replace a file that anyone has edited, and asks before it drops a resource of an earlier export.
func (a *app) confirmReplacing(ctx context.Context, path string, export *terraform.Export) error {
	earlier, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	dropped, err := export.Dropped(earlier)
	if err != nil {
		return fmt.Errorf("%s is left alone, as %w: give another --out", path, err)
	}
	if len(dropped) == 0 {
		return nil
	}
	a.notify(fmt.Sprintf("this export lacks %s, so the next apply will destroy what that made, with any units and their storage", spelling.Some(dropped, 10, 11)))
	return a.confirm(ctx, "Replace "+path+"?")
}
