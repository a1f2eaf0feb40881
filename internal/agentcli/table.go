package agentcli

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/inventory"
)

// firstRows is the order of the table. A field that it lacks comes after these.
var firstRows = []string{
	"name", "arch", "platform", "hypervisor", "base", "zone", "cores", "physical-cores", "sockets",
	"mem", "mem-source", "mem-usable-kib", "root-disk", "disks", "nics", "gpus", "features", "hardware",
}

// writeMachineTable prints a row for each thing that is known of a machine.
func writeMachineTable(w io.Writer, m inventory.Machine) error {
	m.Warnings = nil // they have gone to standard error
	machine := reflect.ValueOf(m)
	fields := inventory.FieldsOf(machine.Type())
	slices.SortStableFunc(fields, func(a, b inventory.Field) int { return rowPosition(a) - rowPosition(b) })

	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, field := range fields {
		if value := machine.Field(field.Index); !value.IsZero() {
			writeField(table, &m, field.Key, value)
		}
	}
	return table.Flush()
}

func rowPosition(field inventory.Field) int {
	if position := slices.Index(firstRows, field.Key); position >= 0 {
		return position
	}
	return len(firstRows)
}

func writeField(table io.Writer, m *inventory.Machine, key string, value reflect.Value) {
	row := func(label string, value any) { fmt.Fprintf(table, "%s\t%s\n", label, command.Plain(fmt.Sprint(value))) }
	switch {
	case key == "mem-usable-kib":
		row("mem-usable", inventory.Size(value.Uint()/1024))
	case key == "hardware":
		for _, field := range inventory.FieldsOf(value.Type().Elem()) {
			if part := value.Elem().Field(field.Index); !part.IsZero() {
				writeField(table, m, field.Key, part)
			}
		}
	case key == "disk-details": // shown with the disks
	case key == "disks" && len(m.Hardware.OrZero().DiskDetails) > 0:
		for _, disk := range m.SpareDisks() {
			row("disk", joinKnown(disk.Name, disk.Size.String(), string(disk.Kind), strings.Join(disk.Tags, " ")))
		}
	case key == "nics":
		for _, nic := range m.NICs {
			row("nic", describeNIC(nic))
		}
	case key == "gpus":
		for _, gpu := range m.GPUs {
			row("gpu", joinKnown(gpu.Address, strings.TrimRight(gpu.Vendor+":"+gpu.Device, ":"), gpu.VendorName, gpu.Model))
		}
	case key == "huge-pages" && value.Len() > 0:
		for _, pool := range m.Hardware.HugePages {
			row(key, fmt.Sprintf("%s in pages of %d KiB", pool.Total, pool.PageKiB))
		}
	case value.Kind() != reflect.Slice:
		row(key, value.Interface())
	case value.Len() == 0:
		row(key, "none")
	default:
		row(key, strings.Trim(fmt.Sprint(value.Interface()), "[]"))
	}
}

func describeNIC(nic inventory.NIC) string {
	text := joinKnown(nic.Name, nic.MAC)
	if nic.SpeedMbps > 0 {
		text += fmt.Sprintf(" %d Mb/s", nic.SpeedMbps)
	}
	if nic.MaxVFs > 0 {
		text += fmt.Sprintf(" SR-IOV (%d VFs)", nic.MaxVFs)
	}
	return text
}

// joinKnown puts spaces between the parts that are not empty.
func joinKnown(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}
