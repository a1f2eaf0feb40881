package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/document/table"
	"github.com/berth-project/berth/inventory"
)

// MaxEntries limits the entries in all the lists of a table, with 12x4T counted as 12, to bound memory use.
const MaxEntries = 4_000_000

// emptyList is the cell for a list with no entries. An empty cell means unknown.
const emptyList = "none"

// row translates the cells of one row into the mapping that a fleet file would have for the machine.
type row struct {
	at                     document.Position
	own, hardware, domains []document.Field
	status                 string
	problems               []string
	entries                *int // of the whole table
}

func (r *row) node() *document.Node {
	for _, part := range []document.Field{r.field(keyHardware, r.mapping(r.hardware)), r.field(keyDomains, r.mapping(r.domains))} {
		if len(part.Value.Fields) > 0 {
			r.own = append(r.own, part)
		}
	}
	return r.mapping(r.own)
}

func (r *row) field(key string, value *document.Node) document.Field {
	return document.Field{Key: key, Value: value, At: r.at}
}

func (r *row) mapping(fields []document.Field) *document.Node {
	return &document.Node{Kind: document.Map, Fields: fields, At: r.at}
}

func (r *row) text(text string) *document.Node { return document.NewString(text, r.at) }

func (r *row) add(c *column, cell string) {
	if c.key == "" {
		return
	}
	value, err := r.value(c, cell)
	switch {
	case err != nil:
		r.problems = append(r.problems, fmt.Sprintf("%s: %v", c.key, err))
	case value == nil:
	case c.is(keyStatus):
		r.status = value.Text
	case c.kind == domainsCell:
		r.domains = append(r.domains, value.Fields...)
	case c.parent == keyDomains:
		r.domains = append(r.domains, r.field(c.key, value))
	case c.parent == keyHardware:
		r.hardware = append(r.hardware, r.field(c.key, value))
	default:
		r.own = append(r.own, r.field(c.key, value))
	}
}

// value returns nil for a cell that says nothing.
func (r *row) value(c *column, cell string) (*document.Node, error) {
	text, err := table.Text(cell)
	switch {
	case err != nil:
		return nil, err
	case c.kind == textCell || c.kind == reasonCell:
		return r.textValue(c, text, table.IsLiteral(cell))
	case strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{"):
		return r.flowValue(text)
	}
	switch c.kind {
	case countCell:
		n, err := table.Number(text)
		return r.text(strconv.FormatFloat(n, 'f', -1, 64)), err
	case sizeCell:
		size, err := parseSize(text, c)
		return r.text(size), err
	case listCell:
		return r.words(text), nil
	case disksCell:
		return r.devices(text, func(entry string) (*document.Node, error) { return r.disk(entry, c) })
	case gpusCell:
		return r.gpus(text)
	case domainsCell:
		return r.domainList(text)
	case jsonCell:
		return nil, fmt.Errorf("%.60q is not JSON, as in a fleet file: to leave the column out, call it x-%s", text, c.key)
	}
	return r.text(text), nil
}

func (r *row) textValue(c *column, text string, literal bool) (*document.Node, error) {
	switch {
	case literal:
	case c.kind == reasonCell && meansNo(text):
		return nil, nil
	case c.is(keyAddress):
		if prefix, err := netip.ParsePrefix(text); err == nil {
			text = prefix.Addr().String()
		}
		fallthrough
	default:
		return r.text(text), table.CheckNotRounded(text)
	}
	return r.text(text), nil
}

func meansNo(text string) bool {
	return slices.Contains([]string{"false", "no", "n", "off", "0", emptyList}, strings.ToLower(text))
}

// flowValue reads a cell in JSON, or in YAML's flow style.
func (r *row) flowValue(text string) (*document.Node, error) {
	*r.entries += 1 + strings.Count(text, ",")
	var mistakes document.Mistakes
	documents, _ := document.Parse(r.at.File, []byte(text), &mistakes)
	switch {
	case len(mistakes) > 0:
		return nil, errors.New(mistakes[0].Message)
	case len(documents) != 1 || documents[0].Anchored:
		return nil, fmt.Errorf("%.60q must be one value, with no anchors", text)
	}
	moveTo(documents[0], r.at)
	return documents[0], nil
}

func moveTo(n *document.Node, at document.Position) {
	n.At = at
	for _, item := range n.Items {
		moveTo(item, at)
	}
	for i := range n.Fields {
		n.Fields[i].At = at
		moveTo(n.Fields[i].Value, at)
	}
}

var listSeparators = strings.NewReplacer(";", ",", "|", ",", "\n", ",")

// words gives a list as the one string with commas that a fleet file may have.
func (r *row) words(text string) *document.Node {
	if strings.EqualFold(text, emptyList) {
		return &document.Node{Kind: document.List, At: r.at}
	}
	text = listSeparators.Replace(text)
	*r.entries += 1 + strings.Count(text, ",")
	return r.text(text)
}

func (r *row) domainList(text string) (*document.Node, error) {
	domains, err := inventory.ParseDomains(listSeparators.Replace(text))
	node := r.mapping(nil)
	for _, kind := range domains.Kinds() {
		node.Fields = append(node.Fields, r.field(string(kind), r.text(domains[kind])))
	}
	return node, err
}

var sizeParts = lazy.Regexp(`(?i)^(.*\d)[\s\x{a0}\x{202f}]*(?:([MGTP])(?:i?[Bo]|i)?)?$`)

// parseSize gives a size as a fleet file writes it. A bare number needs a unit in the heading, since
// the MiB of a fleet file are not what anyone means by 64 in a spreadsheet.
func parseSize(text string, c *column) (string, error) {
	parts := sizeParts().FindStringSubmatch(text)
	if parts == nil {
		return "", fmt.Errorf("%.60q is not a size: write a number with M, G, T or P, such as 1.5G", text)
	}
	n, err := table.Number(parts[1])
	unit := cmp.Or(parts[2], c.unit)
	if err == nil && unit == "" && n != 0 {
		err = fmt.Errorf("%.60q has no unit: add one, as in %.60sG, or put it in the heading, as in \"%s (GB)\"", text, text, c.key)
	}
	return strconv.FormatFloat(n, 'f', -1, 64) + unit, err
}

var (
	// A comma between two digits may be a decimal one, so it does not separate.
	deviceSeparator = lazy.Regexp(`[;|+\n]|(\D),|,(\D|$)`)
	repeated        = lazy.Regexp(`^(\d{1,9}) ?[xX×*] ?(.+)$`)
	diskWithKind    = lazy.Regexp(`(?i)^(.+?)[ :]+(hdd|ssd|nvme|bcache|raid)$`)
)

// devices reads a list whose entries may have a count, as in "2x4T, 1T".
func (r *row) devices(text string, read func(entry string) (*document.Node, error)) (*document.Node, error) {
	list := &document.Node{Kind: document.List, At: r.at}
	if text == "0" || strings.EqualFold(text, emptyList) {
		return list, nil
	}
	for entry := range strings.Lines(deviceSeparator().ReplaceAllString(text, "$1\n$2")) {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		count := 1
		if parts := repeated().FindStringSubmatch(entry); parts != nil {
			count, _ = strconv.Atoi(parts[1])
			entry = parts[2]
		}
		if len(list.Items)+count > inventory.MaxListLength {
			return nil, fmt.Errorf("the list is over the limit of %d entries", inventory.MaxListLength)
		}
		item, err := read(entry)
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, slices.Repeat([]*document.Node{item}, count)...)
		*r.entries += count
	}
	return list, nil
}

func (r *row) disk(entry string, c *column) (*document.Node, error) {
	kind := ""
	if parts := diskWithKind().FindStringSubmatch(entry); parts != nil {
		entry, kind = parts[1], parts[2]
	}
	if strings.Contains(entry, ",") && strings.Trim(entry, "0123456789,.") == "" {
		return nil, fmt.Errorf("%.60q may be one size or several: give each its unit, as in 1.5T, 4T", entry)
	}
	size, err := parseSize(entry, c)
	if kind == "" {
		return r.text(size), err
	}
	return r.mapping([]document.Field{r.field("size", r.text(size)), r.field("kind", r.text(kind))}), err
}

// gpus reads their models, or only their number.
func (r *row) gpus(text string) (*document.Node, error) {
	if meansNo(text) {
		return nil, nil
	}
	if _, err := strconv.ParseUint(text, 10, 16); err == nil {
		return r.devices(text+"x?", func(string) (*document.Node, error) { return r.mapping(nil), nil })
	}
	return r.devices(text, func(model string) (*document.Node, error) {
		return r.mapping([]document.Field{r.field("model", r.text(model))}), nil
	})
}
