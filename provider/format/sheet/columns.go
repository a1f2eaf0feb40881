// Package sheet reads and writes a fleet as a table, with a row for each machine.
package sheet

import (
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/document/table"
	"github.com/berth-project/berth/inventory"
)

// cellKind says how the cells of a column are written.
type cellKind int

const (
	textCell   cellKind = iota
	reasonCell          // text whose presence means yes
	boolCell
	countCell
	sizeCell
	listCell
	disksCell
	gpusCell
	domainsCell // KIND=NAME, with commas between several
	jsonCell
)

// The keys that have a rule of their own.
const (
	keyName     = "name"
	keyAddress  = "address"
	keyRack     = "rack"
	keyStatus   = "status"
	keyDomains  = "domains"
	keyHardware = "hardware"
)

// field is a key of a fleet file that a column can hold.
type field struct {
	key     string
	parent  string // keyHardware, keyDomains, or empty for the machine's own
	index   int    // in Machine or Hardware
	kind    cellKind
	derived bool // berth writes it, and does not read it
}

// fields are derived from the types in inventory, so that a new field of a machine gets a column.
var fields = slices.Concat(fieldsOf[inventory.Machine](""), fieldsOf[inventory.Hardware](keyHardware))

func fieldsOf[T any](parent string) (list []field) {
	structure := reflect.TypeFor[T]()
	for _, f := range inventory.FieldsOf(structure) {
		if f.Key != keyHardware {
			list = append(list, field{f.Key, parent, f.Index, kindOf(structure.Field(f.Index).Type, f.Check), f.Derived})
		}
	}
	return list
}

func kindOf(t reflect.Type, check inventory.Check) cellKind {
	switch {
	case t == reflect.TypeFor[inventory.Size]():
		return sizeCell
	case t == reflect.TypeFor[[]inventory.Size]():
		return disksCell
	case t == reflect.TypeFor[[]inventory.GPU]():
		return gpusCell
	case t == reflect.TypeFor[inventory.Domains]():
		return domainsCell
	case check == inventory.CheckWord:
		return listCell
	case check == inventory.CheckReason:
		return reasonCell
	case t.Kind() == reflect.String:
		return textCell
	case t.Kind() == reflect.Bool:
		return boolCell
	case t.Kind() == reflect.Int || t.Kind() == reflect.Uint64:
		return countCell
	}
	return jsonCell
}

// synonyms are other headings for a key, folded. Of several in one header, the key itself is read, or else the first listed.
var synonyms = map[string][]string{
	keyName:     {"hostname", "machinename", "servername", "nodename", "devicename", "host", "server", "node", "machine", "device"},
	"arch":      {"architecture"},
	"cores":     {"logicalcpus", "threads", "vcpus", "cpucores"},
	"mem":       {"memory", "ram"},
	"root-disk": {"bootdisk", "osdisk"},
	"disks":     {"sparedisks", "datadisks"},
	"gpus":      {"gpu"},
	"zone":      {"availabilityzone", "az", "site"},
	"tags":      {"tag", "labels"},
	"base":      {"series"},
	keyAddress:  {"ipaddress", "ip", "fqdn"},
	"serial":    {"serialnumber", "serialno", "servicetag"},
	keyRack:     {"rackname"},
	keyStatus:   {"state"},
}

// vagueNames are the headings for keyName that could as well be a host in a plain list.
var vagueNames = []string{"host", "server", "node", "machine", "device"}

// column is what a heading stands for. One with no key is not read.
type column struct {
	field
	heading string
	unit    string // of bare sizes, such as G
	rank    int    // 0 for the key itself, and more for its synonyms
	used    bool   // whether any row has a value in it
}

var columnsByHeading = func() map[string]column {
	columns := map[string]column{}
	for _, f := range slices.Concat(fields, []field{{key: keyRack}, {key: keyStatus}}) {
		if f.derived {
			continue
		}
		for rank, heading := range slices.Concat([]string{Fold(f.key)}, synonyms[f.key]) {
			columns[heading] = column{field: f, rank: rank}
		}
	}
	return columns
}()

// Fold is the same for headings that differ only in letter case, spacing and punctuation.
func Fold(heading string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, strings.ToLower(heading))
}

var (
	headingWithUnit = lazy.Regexp(`^(.+?)(?:size)?(?:in)?([mgtp])(?:i?b)?$`)
	domainHeading   = lazy.Regexp(`(?i)^domains?[ .:_-]+(.+)$`)
)

func columnOf(heading string) column {
	folded := Fold(heading)
	c, known := columnsByHeading[folded]
	if !known {
		c = qualifiedColumn(heading, folded)
	}
	c.heading = heading
	return c
}

// Key gives the key of a fleet file that a heading stands for, or nothing.
func Key(heading string) string { return columnOf(heading).key }

// qualifiedColumn reads a heading such as "RAM (GB)" or "domains.power".
func qualifiedColumn(heading, folded string) column {
	if parts := headingWithUnit().FindStringSubmatch(folded); parts != nil {
		if c := columnsByHeading[parts[1]]; c.kind == sizeCell || c.kind == disksCell {
			c.unit = strings.ToUpper(parts[2])
			return c
		}
	}
	// "Domain name" is about DNS.
	if parts := domainHeading().FindStringSubmatch(heading); parts != nil && folded != "domainname" {
		if kind, err := inventory.ParseDomainKey(parts[1]); err == nil {
			return column{key: string(kind), parent: keyDomains}
		}
	}
	return column{}
}

// Find returns the table of machines in a text, or nil if it has no header with a column for their names.
func Find(name string, text []byte) *table.Table {
	return table.Find(name, text, func(header []string) int {
		known := map[field]bool{}
		named, vague := false, true
		for _, heading := range header {
			c := columnOf(heading)
			if c.key != "" {
				known[c.field] = true
			}
			if c.is(keyName) {
				named = true
				vague = vague && slices.Contains(vagueNames, Fold(heading))
			}
		}
		if !named || vague && len(known) == 1 {
			return 0
		}
		return len(known)
	})
}

// FindNameless returns the table in a text whose header has several of a fleet's columns, for when Find has found none.
func FindNameless(name string, text []byte) *table.Table {
	return table.Find(name, text, func(header []string) int {
		return len(slices.DeleteFunc(slices.Clone(header), func(heading string) bool { return Key(heading) == "" })) - 1
	})
}

func (f field) is(key string) bool { return f.key == key && f.parent == "" }

// unclearHeadings may mean a key, or something else.
var unclearHeadings = map[string]string{
	"cpu": "cores or cpu-model", "cpus": "cores or sockets", "cpucount": "cores or sockets", "os": "base",
	"disk": "root-disk or disks", "storage": "root-disk or disks", "user": "ssh-user", "networks": "spaces", "location": "zone or domains.location",
	"power": "domains.power", "row": "domains.row", "room": "domains.room", "chassis": "domains.chassis", "pdu": "domains.pdu", "switch": "domains.switch",
}

// hint suggests a key for a column that is not read, among those that the table lacks.
func hint(heading string, lacking []string) string {
	folded := Fold(heading)
	if meant := unclearHeadings[folded]; meant != "" {
		return " (did you mean " + meant + "?)"
	}
	if meant, near := spelling.Nearest(folded, lacking); near && meant[0] == folded[0] {
		return " (did you mean " + meant + "?)"
	}
	return ""
}
