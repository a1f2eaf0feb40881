package fleetfile

import (
	"reflect"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
)

// describedDisk is an entry of disks that is a mapping instead of a size.
type describedDisk struct {
	Size inventory.Size     `json:"size" check:"disk"`
	Name string             `json:"name" check:"name"`
	Kind inventory.DiskKind `json:"kind" check:"disk-kind"`
	Tags []string           `json:"tags" check:"word"`
}

// disksReader reads a list of sizes and mappings. It leaves the mappings' details for addDiskDetails,
// since they belong under the key hardware, which may come later.
func disksReader(readSizes readFunc) readFunc {
	entry := schemaOf(reflect.TypeFor[describedDisk]())
	isMapping := func(item *document.Node) bool { return item.Kind == document.Map }
	return func(r *fieldReader, node *document.Node, target reflect.Value) {
		if !slices.ContainsFunc(node.Items, isMapping) {
			readSizes(r, node, target)
			return
		}
		for _, item := range node.Items {
			var disk describedDisk
			if isMapping(item) {
				r.readObject(item, "each of disks", entry, reflect.ValueOf(&disk).Elem())
			} else {
				disk.Size = scalar(r, item, "disks", inventory.ParseSize)
			}
			r.disks = append(r.disks, inventory.Disk{Size: disk.Size, Name: disk.Name, Kind: disk.Kind, Tags: disk.Tags})
		}
	}
}

// addDiskDetails gives a machine the disks that disksReader has left.
func (r *fieldReader) addDiskDetails(m *inventory.Machine, at document.Position) {
	if r.disks == nil {
		return
	}
	if len(m.Hardware.OrZero().DiskDetails) > 0 {
		r.Add(at, "describe its disks under disks or under disk-details, not both")
	}
	m.SetSpareDisks(r.disks)
	r.disks = nil
}

// readCPUFlags reads a list, or a text with spaces or commas.
func readCPUFlags(r *fieldReader, node *document.Node, target reflect.Value) {
	var words []string
	for _, item := range document.OneOrMore(node) {
		words = append(words, r.Text(item, "cpu-flags"))
	}
	flags := target.Addr().Interface().(*inventory.CPUFlags)
	r.AddError(node.At, flags.UnmarshalText([]byte(strings.Join(words, " "))))
}

// hasExactKinds reports whether each disk's kind is spelt as berth compares it.
func hasExactKinds(m *inventory.Machine) bool {
	return !slices.ContainsFunc(m.Hardware.OrZero().DiskDetails, func(d inventory.DiskDetail) bool {
		kind, _ := inventory.ParseDiskKind(string(d.Kind))
		return kind != d.Kind
	})
}
