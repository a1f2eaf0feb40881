package tosca

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/constraints"
)

// The capabilities that affect placement.
const (
	capabilityHost     = "host"
	capabilityOS       = "os"
	capabilityScalable = "scalable"
)

var (
	standardCapabilities = []string{
		capabilityHost, capabilityOS, capabilityScalable, "endpoint", "binding", "feature",
		"data_endpoint", "admin_endpoint", "app_endpoint", "database_endpoint", "link", "attachment", "client", "storage_endpoint",
	}
	machineProperties = []string{"num_cpus", "mem_size", "disk_size", "architecture", "type", "distribution", "version", "availability_zone"}
	// gpuProperties are from the INDIGO dialect.
	gpuProperties = []string{"num_gpus", "gpu_vendor", "gpu_model"}
	// vendorPattern finds the properties that vendors add to say which machine they want.
	vendorPattern = lazy.Regexp(`(?i)flavou?r|instance_type|zone|region|[cg]pu|mem(ory|_|$)|(^|_)ram(_|$)|disk|numa|huge|affinity|placement`)
)

// capabilitiesOf gives the properties of each of a node's capabilities, with the defaults of all the types involved.
func (r *reader) capabilitiesOf(n *node) map[string]properties {
	all := map[string]properties{}
	n.stated = map[string]properties{"": r.assigned(n.body, n.owner)}
	declared := slices.Clone(standardCapabilities)
	assigned := r.entries(n.body.Get("capabilities"), n.owner+": capabilities")
	for _, f := range assigned {
		owner := n.owner + ": capability " + f.Key
		r.checkKeys(f.Value, owner, []string{"properties", "attributes", "occurrences", "directives"})
		n.stated[f.Key] = r.assigned(f.Value, owner)
		all[f.Key] = maps.Clone(n.stated[f.Key])
	}
	for _, d := range n.lineage {
		for _, f := range r.entries(d.body.Get("capabilities"), "capabilities") {
			declared = append(declared, f.Key)
			if all[f.Key] == nil {
				all[f.Key] = properties{}
			}
			r.addDefaults(all[f.Key], f.Value.Get("properties"))
		}
	}
	for _, d := range n.lineage {
		for _, f := range r.entries(d.body.Get("capabilities"), "capabilities") {
			types, _ := r.ancestry(capabilityTypes, nameOrType(f.Value), d.prefix)
			for _, t := range types {
				r.addDefaults(all[f.Key], t.body.Get("properties"))
			}
		}
	}
	for _, f := range assigned {
		if !slices.Contains(declared, f.Key) {
			r.Add(f.At, "%s: its type has no capability %s%s", n.owner, f.Key, spelling.Hint(f.Key, declared))
		}
	}
	return all
}

// readCapabilities adds to a node's constraints what its own properties ask of its machine. Numbers there are minimums.
// A type's default that goes against what the template states, there or in a node_filter, is dropped.
func (r *reader) readCapabilities(n *node) {
	sections := map[string]properties{}
	for capability, values := range n.capabilities {
		if capability == capabilityHost || capability == capabilityOS || n.role == compute && capability != capabilityScalable {
			sections[capability] = values
		}
	}
	if n.role == compute {
		sections[""] = n.properties
	}
	var defaults []clause
	for _, capability := range sortedKeys(sections) {
		r.readGPUs(n, sections[capability])
		for _, name := range sortedKeys(sections[capability]) {
			switch c, asks := r.clauseOf(n, capability, r.propertyName(name), sections[capability][name]); {
			case !asks:
			case n.stated[capability][name] == nil:
				defaults = append(defaults, c)
			default:
				r.addComparison(&n.Constraints, n.owner, c.property, c.comparison)
			}
		}
	}
	stated := n.Constraints
	for _, c := range defaults {
		terms, _ := termsOf(c.property, c.comparison)
		if _, err := intersect(stated, terms...); err == nil {
			r.addComparison(&n.Constraints, n.owner, c.property, c.comparison)
		}
	}
}

// clauseOf reads one property of a node or of one of its capabilities, and reports whether it asks anything of the machine.
func (r *reader) clauseOf(n *node, capability, name string, written *document.Node) (clause, bool) {
	_, isQuantity := quantities[name]
	isStandard := capability == capabilityHost || capability == capabilityOS
	switch {
	case name == "image" && (capability == capabilityOS || capability == ""):
		if !isEmpty(written) {
			r.notice(written.At, "%s: its image chooses no machine, and berth does not install it", n.owner)
		}
		return clause{}, false
	case capability == capabilityHost && name == "name", capability == capabilityOS && name == "credential",
		!isStandard && !vendorPattern().MatchString(name), slices.Contains(gpuProperties, name):
		return clause{}, false
	}
	value := r.evaluate(written, n)
	isDefault := !slices.Contains(slices.Collect(maps.Values(n.stated[capability])), written)
	switch {
	case isEmpty(value):
	case slices.Contains(machineProperties, name):
		c := clause{name, comparison{equal, []string{r.Text(value, n.owner+": "+name)}, written.At}}
		if isQuantity {
			c.operator = greaterOrEqual
		}
		return c, c.values[0] != ""
	case capability == "" && value.Kind == document.Map && isDefault:
		r.notice(value.At, "%s: %s is only a table in its type, and has no say in which machine is chosen", n.owner, name)
	case name == "cpu_frequency" && isDefault:
		r.notice(value.At, "%s: %s is only its type's default, and has no say in which machine is chosen", n.owner, name)
	case !isFalse(value): // a vendor's default of no huge pages, say, asks for nothing
		r.rejectProperty(value.At, n.owner, name)
	}
	return clause{}, false
}

// readGPUs reads how many GPUs some properties ask for, and of which vendor and model.
func (r *reader) readGPUs(n *node, values properties) {
	asked := properties{}
	for name, value := range values {
		if name := r.propertyName(name); slices.Contains(gpuProperties, name) {
			asked[name] = r.evaluate(value, n)
		}
	}
	if isFalse(asked["num_gpus"]) {
		return
	}
	count, _ := r.number(asked["num_gpus"], n, n.owner+": num_gpus")
	words := []string{strconv.Itoa(max(count, 1))}
	for _, name := range []string{"gpu_vendor", "gpu_model"} {
		if !isEmpty(asked[name]) && !isFalse(asked[name]) {
			words = append(words, strings.Fields(r.Text(asked[name], n.owner+": "+name))...)
		}
	}
	if count == 0 && len(words) == 1 {
		return
	}
	term, err := parseTerm(constraints.GPUs, strings.Join(words, ":"))
	if err == nil {
		n.Constraints, err = intersect(n.Constraints, term)
	}
	if err != nil {
		r.Add(n.at, "%s: %v", n.owner, err)
	}
}

func (r *reader) rejectProperty(at document.Position, owner, name string) {
	r.Add(at, "%s: berth cannot choose a machine by %s%s: it knows %s",
		owner, name, spelling.Hint(name, machineProperties), strings.Join(machineProperties, ", "))
}

// readFilter adds what a node_filter asks to v.
func (r *reader) readFilter(v *constraints.Value, filter *document.Node, n *node) {
	owner := n.owner + ": node_filter"
	for _, c := range r.filterClauses(filter, n, owner) {
		switch {
		case !slices.ContainsFunc(c.values, func(value string) bool { return value != "" }):
		case slices.Contains(machineProperties, c.property):
			r.addComparison(v, owner, c.property, c.comparison)
		default:
			r.rejectProperty(c.at, owner, c.property)
		}
	}
}

// filterClauses reads a node_filter, which is a condition in TOSCA 2.0, and before that has lists of properties.
func (r *reader) filterClauses(filter *document.Node, n *node, owner string) (clauses []clause) {
	if isCall(filter) {
		return r.clausesOf(filter, n, owner)
	}
	read := func(section *document.Node) {
		for _, f := range r.entries(section, owner+": properties") {
			for _, c := range r.comparisons(f.Value, n, owner+": "+f.Key) {
				clauses = append(clauses, clause{r.propertyName(f.Key), c})
			}
		}
	}
	r.checkKeys(filter, owner, []string{"properties", "capabilities"})
	read(filter.Get("properties"))
	for _, f := range r.entries(filter.Get("capabilities"), owner+": capabilities") {
		r.checkKeys(f.Value, owner+": capability "+f.Key, []string{"properties"})
		read(f.Value.Get("properties"))
	}
	return clauses
}

// addComparison adds to v a comparison on one of the machineProperties.
func (r *reader) addComparison(v *constraints.Value, owner, property string, c comparison) {
	terms, err := termsOf(property, c)
	if err == nil {
		*v, err = intersect(*v, terms...)
	}
	if err != nil {
		r.Add(c.at, "%s: %s: %v", owner, property, err)
		return
	}
	if size, _ := parseSize(c.values[0]); property == "mem_size" && size%mebibyte != 0 && (c.operator == equal || c.operator == validValues) {
		r.notice(c.at, "%s: %s is decimal, and machines have their memory in GiB, so few will have exactly that", owner, c.values[0])
	}
}

func termsOf(property string, c comparison) ([]constraints.Term, error) {
	if q, ok := quantities[property]; ok {
		return q.terms(c)
	}
	if slices.Contains(c.values, "") {
		return nil, errors.New("a value is missing")
	}
	var term constraints.Term
	var err error
	switch property {
	case "architecture":
		term, err = choiceTerm(constraints.Arch, c)
	case "distribution":
		term, err = choiceTerm(constraints.OS, c)
	case "availability_zone":
		term, err = choiceTerm(constraints.Zones, c)
	case "version":
		if base, err := inventory.ParseBase(c.values[0]); err == nil && len(c.values) == 1 {
			_, version, _ := strings.Cut(string(base), "@") // of a series, such as jammy
			c.values = []string{version}
		}
		term, err = versionTerm(c)
	default:
		if term, err = choiceTerm(constraints.OS, c); err == nil && !slices.Contains(term.Words, "linux") {
			err = errors.New("berth places Linux machines only, not " + strings.Join(c.values, " or "))
		}
		return nil, err
	}
	return []constraints.Term{term}, err
}
