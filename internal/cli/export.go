package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/ansible"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/format/tosca"
)

// exporter writes a model out. out is the value of --out.
type exporter func(ctx context.Context, p provider.Provider, out string) error

// exportFile makes the exporter of a form that is one file. ofLost says what the form does with a host that is down or taken.
func (a *app) exportFile(write func(io.Writer, *provider.Model) error, ofLost string) exporter {
	return func(ctx context.Context, p provider.Provider, out string) error {
		status, err := a.wholeStatus(ctx, p)
		if err != nil {
			return err
		}
		a.notifyUnlessWell(status)
		if view.HasLosses(status) {
			a.notify(ofLost)
		}
		return a.writeFile(out, func(w io.Writer) error { return write(w, &status.Model) })
	}
}

// notifyUnlessWell gives a model's verdict as notices, if something is wrong or berth cannot see.
func (a *app) notifyUnlessWell(status *provider.Plan) {
	if status.Verdict == nil {
		return
	}
	if !status.Verdict.OK {
		verdict := view.DescribeVerdict(status, view.Ago)
		a.notify(verdict.Headline)
		a.notify(verdict.Findings()...)
	}
	for _, e := range status.Verdict.Unreadable() {
		a.notify(view.DescribeEvidence(e, view.Ago))
	}
}

// writeBundle refuses an empty model, since neither berth nor Juju reads an empty bundle.
func writeBundle(w io.Writer, model *provider.Model) error {
	if len(model.Hosts)+len(model.Applications) == 0 {
		return fmt.Errorf("model %s has no hosts or applications to export", model.Name)
	}
	return bundle.Write(w, model)
}

// exportForms are the values of --as.
var exportForms = []string{"ansible", "bundle", "juju", "terraform", "tosca"}

func (a *app) exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write a model out for another tool",
		Long: "Write a model out as a bundle, an Ansible inventory or a TOSCA template, which changes nothing.\n" +
			"With --as juju and --out, it writes a script that gives Juju the planned machines, and marks them as handed over.\n" +
			"With --as terraform it writes a configuration for Juju's Terraform provider, which imports what Juju runs already, and with --out marks\n" +
			"the machines likewise. Given a bundle as FILE, it converts that and leaves the choice of machines to Juju.",
		Example: "  berth export --as bundle > model.yaml\n  berth export --as ansible --out inventory.yaml\n  berth export --as juju --out handover\n" +
			"  berth export --as terraform --out prod\n  berth export --as terraform bundle.yaml --out main.tf",
	}
	const unmarked = "the export has what is down or taken too, with no mark"
	grouped := fmt.Sprintf("hosts that are down or taken are only in the groups %s and %s; leave them out of a run on all with --limit '!%[1]s:!%[2]s'", ansible.DownGroup, ansible.TakenGroup)
	forTerraform := addTerraformInput(cmd)
	exporters := map[string]exporter{
		"bundle":  a.exportFile(writeBundle, unmarked),
		"ansible": a.exportFile(ansible.Write, grouped),
		"tosca":   a.exportFile(tosca.Write, unmarked),
		"juju":    a.exportJuju,
		"terraform": func(ctx context.Context, p provider.Provider, out string) error {
			return a.exportTerraform(ctx, p, forTerraform, out)
		},
	}
	forms := strings.Join(exportForms, ", ")
	as := cmd.Flags().String("as", "bundle", "write this `FORM`: "+forms)
	out := cmd.Flags().StringP("out", "o", "", "write to `PATH`, not to standard output; for juju a folder, and for terraform a folder or a .tf file")
	cmd.RunE = a.withProvider(func(ctx context.Context, p provider.Provider, args []string) error {
		export := exporters[strings.ToLower(*as)]
		if export == nil {
			return command.Usage("--as %q: use one of %s", *as, forms)
		}
		if err := forTerraform.read(strings.ToLower(*as), args); err != nil {
			return err
		}
		return export(ctx, p, *out)
	})
	return cmd
}
