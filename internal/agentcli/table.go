package agentcli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/berth-project/berth/inventory"
)

// writeMachineTable prints a row for each thing that is known of a machine.
func writeMachineTable(w io.Writer, m inventory.Machine) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row(table, "name", m.Name)
	row(table, "arch", m.Arch)
	row(table, "platform", m.Platform)
	row(table, "hypervisor", m.Hypervisor)
	row(table, "base", m.Base)
	row(table, "zone", m.Zone)
	row(table, "cores", m.Cores)
	row(table, "physical-cores", m.PhysicalCores)
	row(table, "sockets", m.Sockets)
	row(table, "mem", m.Mem)
	row(table, "mem-source", m.MemSource)
	row(table, "mem-usable", inventory.Size(m.MemUsableKiB/1024))
	row(table, "root-disk", m.RootDisk)
	row(table, "disks", listed(m.Disks))
	for _, nic := range m.NICs {
		text := nic.Name + " " + nic.MAC
		if nic.SpeedMbps > 0 {
			text += fmt.Sprintf(" %d Mb/s", nic.SpeedMbps)
		}
		row(table, "nic", strings.TrimSpace(text))
	}
	for _, gpu := range m.GPUs {
		row(table, "gpu", strings.TrimRight(gpu.Address+" "+gpu.Vendor+":"+gpu.Device, " :"))
	}
	row(table, "features", listed(m.Features))
	row(table, "in-use", m.InUse)
	return table.Flush()
}

func row[T comparable](w io.Writer, label string, value T) {
	var unknown T
	if value != unknown {
		fmt.Fprintf(w, "%s\t%v\n", label, value)
	}
}

func listed[T any](items []T) string {
	if items != nil && len(items) == 0 {
		return "none"
	}
	return strings.Trim(fmt.Sprint(items), "[]")
}
