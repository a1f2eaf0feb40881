package agentcli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/agent/probe"
	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/inventory/fleetfile"
)

var machineWriters = map[string]func(io.Writer, inventory.Machine) error{
	"json": func(w io.Writer, m inventory.Machine) error {
		return document.WriteJSON(w, fleetfile.File{Machines: []inventory.Machine{m}})
	},
	"yaml": func(w io.Writer, m inventory.Machine) error {
		return document.WriteYAML(w, fleetfile.File{Machines: []inventory.Machine{m}})
	},
	"table": writeMachineTable,
}

type probeOptions struct {
	root, uname, zone, name, format string

	arch  inventory.Arch
	write func(io.Writer, inventory.Machine) error
}

func probeCommand() *cobra.Command {
	var o probeOptions
	cmd := &cobra.Command{
		Use:   "probe",
		Short: "Print this machine as a fleet file of one",
		Long: "Print this machine's hardware, platform and zone as a fleet file of one.\n" +
			"The probe changes nothing and makes no network call. What it cannot tell, it leaves out.",
		Example: "  berth-agent probe --zone az1 > node01.json\n  berth-agent probe --root ./capture --uname ppc64le --format table",
		PreRunE: func(*cobra.Command, []string) error { return o.check() },
		RunE:    command.Work(o.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.root, "root", "", "probe the copy of a machine's files in `DIR`, not this machine")
	flags.StringVar(&o.uname, "uname", "", "take the architecture from `MACHINE`, as uname -m prints it")
	flags.StringVar(&o.zone, "zone", "", "the machine's `ZONE` (default: $BERTH_ZONE, else cloud-init's)")
	flags.StringVar(&o.name, "name", "", "the machine's `NAME` (default: its host name)")
	flags.StringVar(&o.format, "format", "json", "print results in this `FORMAT`: json, yaml or table")
	return cmd
}

func (o *probeOptions) check() (err error) {
	o.write = machineWriters[strings.ToLower(o.format)]
	if o.write == nil {
		return fmt.Errorf("--format %q: use json, yaml or table", o.format)
	}
	if o.uname != "" {
		o.arch, err = inventory.ParseArch(o.uname)
		if err != nil {
			return fmt.Errorf("--uname: %w", err)
		}
	}
	return nil
}

func (o *probeOptions) run(cmd *cobra.Command, _ []string) error {
	system := probe.Live()
	if o.root != "" {
		copied, files, err := openCapture(o.root)
		if err != nil {
			return err
		}
		defer files.Close()
		system = copied
	}
	system.Arch = cmp.Or(o.arch, system.Arch)
	system.Name = strings.TrimSpace(o.name)
	system.Zone = strings.TrimSpace(cmp.Or(o.zone, os.Getenv("BERTH_ZONE")))

	machine := system.Probe()
	for _, warning := range machine.Warnings {
		cmd.PrintErrln("warning:", warning)
	}
	return o.write(cmd.OutOrStdout(), machine)
}

// openCapture returns the machine whose files were copied into a folder.
func openCapture(dir string) (probe.System, io.Closer, error) {
	path, err := filepath.Abs(dir)
	if err != nil {
		return probe.System{}, nil, fmt.Errorf("cannot name the machine in %s: %w", dir, err)
	}
	// Unlike os.DirFS, this follows no link out of the folder and into the live machine.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return probe.System{}, nil, fmt.Errorf("cannot probe --root: %w", err)
	}
	return probe.System{Root: root.FS(), DefaultName: strings.Trim(filepath.Base(path), "/")}, root, nil
}
