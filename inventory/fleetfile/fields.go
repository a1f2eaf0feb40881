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

// schema is how a struct is read. It is derived from the struct's tags, so that
// the types in inventory are the only definition of the file.
type schema struct {
	keys    []string       // by field, and then a machine's rack
	readers []readFunc     // by field
	index   map[string]int // by key, as written and as keyOf gives it
	// isMachine is false for a part of a machine, to which foreignKeys do not apply.
	isMachine bool
}

// maxFields is the width of the bit set in which readObject notes the keys that it has seen.
const maxFields = 64

func schemaOf(structure reflect.Type) *schema {
	if structure.NumField() >= maxFields {
		panic(fmt.Sprintf("fleetfile: %s has %d fields or more", structure, maxFields))
	}
	s := &schema{index: map[string]int{}, isMachine: structure == reflect.TypeFor[inventory.Machine]()}
	for _, field := range inventory.FieldsOf(structure) {
		s.index[field.Key] = field.Index
		s.index[keyOf(field.Key)] = field.Index
		s.keys = append(s.keys, field.Key)
		s.readers = append(s.readers, readerFor(field, structure.Field(field.Index).Type))
	}
	if s.isMachine {
		s.index["rack"] = len(s.keys)
		s.keys = append(s.keys, "rack")
	}
	return s
}

// machineSchema is built as the program starts, so a field of a type that has no reader fails every test at once.
var machineSchema = schemaOf(reflect.TypeFor[inventory.Machine]())

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// keyOf is the same for root-disk, root_disk and RootDisk.
func keyOf(key string) string { return strings.ToLower(separators.Replace(key)) }

// foreignKeys are what other tools call a machine's fields. Their units differ, so they are refused with a hint.
var foreignKeys = map[string]string{
	"hostname": "name", "host": "name", "architecture": "arch",
	"cpu": "cores", "cpus": "cores", "vcpus": "cores", "cpucores": "cores", "cpucount": "cores",
	"memory": "mem", "ram": "mem", "disk": "root-disk or disks", "storage": "root-disk or disks",
	"az": "zone", "availabilityzone": "zone", "tagnames": "tags", "labels": "tags", "networks": "spaces",
	"series": "base", "os": "base", "ip": "address", "ipaddress": "address", "fqdn": "address",
	"failuredomain": "zone or domains", "failuredomains": "domains", "power": "power under domains", "row": "row under domains",
	"room": "room under domains", "chassis": "chassis under domains", "pdu": "pdu under domains", "switch": "switch under domains",
	"user": "ssh-user", "systemid": "instance-id",
	"cpumodel": "cpu-model under hardware", "cpuflags": "cpu-flags under hardware", "serial": "serial under hardware",
	"numanodes": "numa-nodes under hardware", "hugepages": "huge-pages under hardware",
}

func (s *schema) hint(field document.Field) string {
	if meant, ok := foreignKeys[keyOf(field.Key)]; ok && s.isMachine {
		return " (did you mean " + meant + "?)"
	}
	if hint := spelling.Hint(field.Key, s.keys); hint != "" {
		return hint
	}
	if field.Value.IsNull() {
		return " (put a space after a colon, and a list in [ ])"
	}
	if s.isMachine {
		return " (the usual keys are name, arch, cores, mem, root-disk, disks, zone, rack, tags, spaces and address)"
	}
	return " (the keys are " + strings.Join(s.keys, ", ") + ")"
}

// fieldReader reads values as people type them.
type fieldReader struct {
	document.Mistakes
	disks []inventory.Disk // of the machine being read, if any is described by a mapping
	rack  string           // its own key rack, for which it has no field
}

// readFunc sets target from a node that is not null.
type readFunc func(r *fieldReader, node *document.Node, target reflect.Value)

func (r *fieldReader) readObject(node *document.Node, what string, s *schema, target reflect.Value) {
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
			if i == len(s.readers) {
				r.rack = r.Text(field.Value, "rack")
			} else if !field.Value.IsNull() {
				s.readers[i](r, field.Value, target.Field(i))
			}
		}
	}
}

// readerFor chooses how to read a value of type t, which is the field's own or that of its entries.
func readerFor(field inventory.Field, t reflect.Type) readFunc {
	key := field.Key
	switch t {
	case reflect.TypeFor[inventory.CPUFlags]():
		return readCPUFlags
	case reflect.TypeFor[inventory.Domains]():
		return readDomains
	case reflect.TypeFor[[]inventory.Size]():
		return disksReader(listReader(field, t))
	}
	switch t.Kind() {
	case reflect.String:
		return textReader(field)
	case reflect.Bool:
		return func(r *fieldReader, node *document.Node, target reflect.Value) {
			target.SetBool(scalar(r, node, key, parseBool))
		}
	case reflect.Int:
		return func(r *fieldReader, node *document.Node, target reflect.Value) {
			target.SetInt(int64(scalar(r, node, key, parseCount)))
		}
	case reflect.Int64: // may count bytes
		return func(r *fieldReader, node *document.Node, target reflect.Value) {
			target.SetInt(scalar(r, node, key, func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }))
		}
	case reflect.Map:
		return func(r *fieldReader, node *document.Node, target reflect.Value) {
			settings := map[string]string{}
			for _, setting := range r.Fields(node, key) {
				settings[setting.Key] = r.Text(setting.Value, setting.Key)
			}
			target.Set(reflect.ValueOf(settings))
		}
	case reflect.Uint64:
		if t == reflect.TypeFor[inventory.Size]() {
			return func(r *fieldReader, node *document.Node, target reflect.Value) {
				target.SetUint(uint64(scalar(r, node, key, inventory.ParseSize)))
			}
		}
		return func(r *fieldReader, node *document.Node, target reflect.Value) {
			target.SetUint(scalar(r, node, key, parseCount))
		}
	case reflect.Slice:
		return listReader(field, t)
	case reflect.Struct: // an entry of a list
		part, what := schemaOf(t), "each of "+key
		return func(r *fieldReader, node *document.Node, target reflect.Value) {
			r.readObject(node, what, part, target)
		}
	case reflect.Pointer:
		part := schemaOf(t.Elem())
		return func(r *fieldReader, node *document.Node, target reflect.Value) {
			target.Set(reflect.New(t.Elem()))
			r.readObject(node, key, part, target.Elem())
		}
	}
	panic(fmt.Sprintf("fleetfile: no reader for %s, a %s", key, t))
}

func textReader(field inventory.Field) readFunc {
	return func(r *fieldReader, node *document.Node, target reflect.Value) {
		switch {
		case field.Parse != nil:
			target.SetString(scalar(r, node, field.Key, field.Parse))
		case field.Check == inventory.CheckReason && node.Kind == document.Bool && !scalar(r, node, field.Key, parseBool):
			// A reason that reads "false" would keep the machine out of every plan, so it stays empty.
		default:
			target.SetString(r.Text(node, field.Key))
		}
	}
}

// listReader reads a list, or a single value with commas between its entries.
func listReader(field inventory.Field, t reflect.Type) readFunc {
	readEntry := readerFor(field, t.Elem())
	empty := reflect.MakeSlice(t, 0, 0)
	// A size or a sentence may hold a space. Elsewhere one most likely stands for a comma.
	spacesAllowed := t.Elem() == reflect.TypeFor[inventory.Size]() || field.Check == inventory.CheckNote
	return func(r *fieldReader, node *document.Node, target reflect.Value) {
		var items []*document.Node
		if node.Kind == document.List || node.Kind == document.Map {
			items = r.Items(node, field.Key)
		} else {
			items = splitAtCommas(node)
			if !spacesAllowed && len(items) == 1 && strings.ContainsAny(strings.TrimSpace(node.Text), " ;|") {
				r.Add(node.At, "%s: put commas between the entries of %s, or [ ] around it if it is one", field.Key, node.Describe())
			}
		}
		target.Set(empty) // an empty list means none, and nil unknown
		target.Grow(len(items))
		target.SetLen(len(items))
		for i, item := range items {
			if !item.IsNull() {
				readEntry(r, item, target.Index(i))
			}
		}
	}
}

func splitAtCommas(node *document.Node) []*document.Node {
	var items []*document.Node
	for _, text := range strings.SplitN(node.Text, ",", inventory.MaxListLength+1) {
		if strings.TrimSpace(text) != "" {
			items = append(items, &document.Node{Kind: document.String, Text: text, At: node.At})
		}
	}
	return items
}

// scalar parses a single value. A blank one is unknown.
func scalar[T any](r *fieldReader, node *document.Node, key string, parse func(string) (T, error)) (value T) {
	text := r.Text(node, key)
	if len(text) > inventory.MaxNameLength {
		r.Add(node.At, "%s is over the limit of %d bytes", key, inventory.MaxNameLength)
	} else if text != "" {
		var err error
		value, err = parse(text)
		if err != nil {
			r.Add(node.At, "%s: %v", key, err)
		}
	}
	return value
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
