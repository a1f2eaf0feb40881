package tosca

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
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
		"data_endpoint", "admin_endpoint", "app_endpoint", "database_endpoint",
	}
	machineProperties = []string{"num_cpus", "mem_size", "disk_size", "architecture", "type", "distribution", "version", "availability_zone"}
	// vendorPattern finds the properties that vendors add to say which machine they want.
	vendorPattern = regexp.MustCompile(`(?i)flavou?r|instance_type|zone|region|[cg]pu|mem(ory|_|$)|(^|_)ram(_|$)|disk|numa|huge|affinity|placement`)
)

// capabilitiesOf gives the properties of each of a node's capabilities, with the defaults of all the types involved.
func (r *reader) capabilitiesOf(n *node) map[string]properties {
	all := map[string]properties{}
	declared := slices.Clone(standardCapabilities)
	assigned := r.entries(n.body.Get("capabilities"), n.owner+": capabilities")
	for _, f := range assigned {
		owner := n.owner + ": capability " + f.Key
		r.checkKeys(f.Value, owner, []string{"properties", "attributes", "occurrences"})
		all[f.Key] = r.assigned(f.Value, owner)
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
			name := f.Value.Text
			if written := f.Value.Get("type"); written != nil {
				name = written.Text
			}
			types, _ := r.ancestry(capabilityTypes, name, d.prefix)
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

// readCapabilities gathers what a node's own properties ask of its machine. Numbers there are minimums.
func (r *reader) readCapabilities(n *node) {
	read := func(capability string, values properties) {
		for _, name := range sortedKeys(values) {
			value := values[name]
			operator := equal
			_, isQuantity := quantities[name]
			isStandard := capability == capabilityHost || capability == capabilityOS
			switch {
			case isQuantity:
				operator = greaterOrEqual
			case capability == capabilityHost && name == "name", capability == capabilityOS && name == "credential":
				continue
			case !isStandard && !vendorPattern.MatchString(name):
				continue
			case !slices.Contains(machineProperties, name):
				// A vendor's default of no GPUs, say, asks for nothing.
				value = r.evaluate(value, n)
				if !value.IsNull() && !isFalse(value) {
					r.rejectProperty(value.At, n.owner, name)
				}
				continue
			}
			if text := r.text(value, n, n.owner+": "+name); text != "" {
				r.addComparison(&n.Constraints, n.owner, name, comparison{operator, []string{text}, value.At})
			}
		}
	}
	for _, capability := range sortedKeys(n.capabilities) {
		if capability == capabilityHost || capability == capabilityOS || n.role == compute && capability != capabilityScalable {
			read(capability, n.capabilities[capability])
		}
	}
	if n.role == compute {
		read("", n.properties)
	}
}

func (r *reader) rejectProperty(at document.Position, owner, name string) {
	r.Add(at, "%s: berth cannot choose a machine by %s%s: it knows %s",
		owner, name, spelling.Hint(name, machineProperties), strings.Join(machineProperties, ", "))
}

// readFilter adds what a node_filter asks to v.
func (r *reader) readFilter(v *constraints.Value, filter *document.Node, n *node) {
	owner := n.owner + ": node_filter"
	read := func(section *document.Node) {
		for _, f := range r.entries(section, owner+": properties") {
			if !slices.Contains(machineProperties, f.Key) {
				r.rejectProperty(f.At, owner, f.Key)
				continue
			}
			for _, c := range r.comparisons(f.Value, n, owner+": "+f.Key) {
				r.addComparison(v, owner, f.Key, c)
			}
		}
	}
	r.checkKeys(filter, owner, []string{"properties", "capabilities"})
	read(filter.Get("properties"))
	for _, f := range r.entries(filter.Get("capabilities"), owner+": capabilities") {
		r.checkKeys(f.Value, owner+": capability "+f.Key, []string{"properties"})
		read(f.Value.Get("properties"))
	}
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
