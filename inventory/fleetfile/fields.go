package fleetfile

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
)

// schema is the keys of a struct. They come from its JSON tags, so that the
// types in inventory are the only definition of the file.
type schema struct {
	keys  []string       // by field
	index map[string]int // by key, as written and as keyOf gives it
}

func schemaOf[T any]() schema {
	s := schema{index: map[string]int{}}
	for field := range reflect.TypeFor[T]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		s.index[key], s.index[keyOf(key)] = len(s.keys), len(s.keys)
		s.keys = append(s.keys, key)
	}
	return s
}

var (
	machineSchema  = schemaOf[inventory.Machine]()
	nicSchema      = schemaOf[inventory.NIC]()
	gpuSchema      = schemaOf[inventory.GPU]()
	lxdSchema      = schemaOf[inventory.LXD]()
	capacitySchema = schemaOf[inventory.Capacity]()

	separators = strings.NewReplacer("-", "", "_", "", " ", "")
)

// keyOf is the same for root-disk, root_disk and RootDisk.
func keyOf(key string) string { return strings.ToLower(separators.Replace(key)) }

// otherWords are what other tools call a machine's fields. Their units differ, so they earn only a hint.
var otherWords = map[string]string{
	"hostname": "name", "host": "name", "architecture": "arch",
	"cpu": "cores", "cpus": "cores", "vcpus": "cores", "cpucores": "cores", "cpucount": "cores",
	"memory": "mem", "ram": "mem", "disk": "root-disk or disks", "storage": "root-disk or disks",
	"az": "zone", "availabilityzone": "zone", "tagnames": "tags", "labels": "tags", "networks": "spaces",
	"series": "base", "os": "base", "ip": "address", "ipaddress": "address", "fqdn": "address",
	"user": "ssh-user", "systemid": "instance-id",
}

func (s schema) hint(field document.Field) string {
	if meant, ok := otherWords[keyOf(field.Key)]; ok && len(s.keys) == len(machineSchema.keys) {
		return " (did you mean " + meant + "?)"
	}
	if hint := spelling.Hint(field.Key, s.keys); hint != "" {
		return hint
	}
	if field.Value.IsNull() {
		return " (put a space after a colon, and a list in [ ])"
	}
	return " (the keys are " + strings.Join(s.keys, ", ") + ")"
}

// fieldReader reads values as people type them.
type fieldReader struct{ document.Mistakes }

func decodeMachine(node *document.Node, m *inventory.Machine) document.Mistakes {
	var r fieldReader
	r.object(node, "a machine", machineSchema, m)
	tidy(m)
	return r.Mistakes
}

func (r *fieldReader) object(node *document.Node, what string, s schema, target any) {
	value := reflect.ValueOf(target).Elem()
	var seen uint64
	for _, field := range r.Fields(node, what) {
		i, known := s.index[field.Key]
		if !known {
			i, known = s.index[keyOf(field.Key)]
		}
		switch {
		case !known:
			r.Add(field.At, "unknown key %.60q%s", field.Key, s.hint(field))
		case seen&(1<<i) != 0:
			r.Add(field.At, "%s is given twice, here as %.60q", s.keys[i], field.Key)
		default:
			seen |= 1 << i
			r.value(field.Value, s.keys[i], value.Field(i).Addr().Interface())
		}
	}
}

func (r *fieldReader) value(node *document.Node, key string, target any) {
	if node.IsNull() {
		return
	}
	switch target := target.(type) {
	case *string:
		*target = r.Text(node, key)
		// A reason that reads "false" would keep the machine out of every plan.
		if (key == "in-use" || key == "unavailable") && node.Kind == document.Bool && !scalar(r, node, key, parseBool) {
			*target = ""
		}
	case *bool:
		*target = scalar(r, node, key, parseBool)
	case *int:
		*target = int(scalar(r, node, key, parseCount))
	case *uint64:
		*target = scalar(r, node, key, parseCount)
	case *inventory.Size:
		*target = scalar(r, node, key, inventory.ParseSize)
	case *inventory.Arch:
		*target = scalar(r, node, key, inventory.ParseArch)
	case *inventory.Base:
		*target = scalar(r, node, key, inventory.ParseBase)
	case *inventory.Platform:
		*target = scalar(r, node, key, inventory.ParsePlatform)
	case *[]string:
		*target = list[string](r, node, key)
	case *[]inventory.Size:
		*target = list[inventory.Size](r, node, key)
	case *[]inventory.NIC:
		*target = list[inventory.NIC](r, node, key)
	case *[]inventory.GPU:
		*target = list[inventory.GPU](r, node, key)
	case *inventory.NIC:
		r.object(node, "each of "+key, nicSchema, target)
	case *inventory.GPU:
		r.object(node, "each of "+key, gpuSchema, target)
	case **inventory.LXD:
		*target = new(inventory.LXD)
		r.object(node, key, lxdSchema, *target)
	case **inventory.Capacity:
		*target = new(inventory.Capacity)
		r.object(node, key, capacitySchema, *target)
	default:
		panic(fmt.Sprintf("fleetfile: no reader for %s, a %T", key, target))
	}
}

// scalar parses a single value. A blank one is unknown.
func scalar[T any](r *fieldReader, node *document.Node, key string, parse func(string) (T, error)) (value T) {
	text := r.Text(node, key)
	if len(text) > inventory.MaxNameLength {
		r.Add(node.At, "%s is over the limit of %d bytes", key, inventory.MaxNameLength)
	} else if text != "" {
		var err error
		if value, err = parse(text); err != nil {
			r.Add(node.At, "%s: %v", key, err)
		}
	}
	return value
}

// list reads a list, or a single value with commas between its entries.
func list[T any](r *fieldReader, node *document.Node, key string) []T {
	var items []*document.Node
	if node.Kind == document.List || node.Kind == document.Map {
		items = r.Items(node, key)
	} else {
		for _, text := range strings.SplitN(node.Text, ",", inventory.MaxListLength+1) {
			if strings.TrimSpace(text) != "" {
				items = append(items, &document.Node{Kind: document.String, Text: text, At: node.At})
			}
		}
		if key != "disks" && key != "warnings" && strings.ContainsAny(strings.TrimSpace(node.Text), " ;|") && len(items) == 1 {
			r.Add(node.At, "%s: put commas between the entries of %s, or [ ] around it if it is one", key, node.Describe())
		}
	}
	values := make([]T, len(items))
	for i, item := range items {
		r.value(item, key, &values[i])
	}
	return values
}

func parseCount(text string) (uint64, error) {
	// Spreadsheets and scripts write 16 as 16.0.
	n, err := strconv.ParseUint(strings.TrimSuffix(text, ".0"), 10, 64)
	if err != nil || n > math.MaxInt {
		return 0, fmt.Errorf("%q is not a whole number of 0 or more", text)
	}
	return n, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on", "1":
		return true, nil
	case "false", "no", "n", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is not true or false", text)
}
