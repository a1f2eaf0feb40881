package tosca

import (
	"bytes"
	"cmp"
	_ "embed" // for the definitions
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/format/internal/lazymap"
)

const writtenVersion = "tosca_simple_yaml_1_3"

// definitions are berth's own types. A template carries them, so that other tools can read it.
//
//go:embed definitions.yaml
var definitions string

// standardKeys are the constraints that the standard's capabilities can express.
var standardKeys = []constraints.Key{constraints.Arch, constraints.Cores, constraints.Mem, constraints.RootDisk}

type mapping = map[string]any

// template is a node, a relationship or a policy as it is written.
type template struct {
	Type         string    `json:"type"`
	Targets      []string  `json:"targets,omitempty"`
	Properties   any       `json:"properties,omitempty"`
	Capabilities mapping   `json:"capabilities,omitempty"`
	Requirements []mapping `json:"requirements,omitempty"`
}

type nodeProperties struct {
	ID          string            `json:"id,omitzero"`
	Base        inventory.Base    `json:"base,omitzero"`
	Constraints constraints.Value `json:"constraints,omitzero"`
	Bindings    map[string]string `json:"bindings,omitempty"`
	Storage     map[string]string `json:"storage,omitempty"`
}

type policyProperties struct {
	Spread       provider.Spread                          `json:"zone_spread,omitzero"`
	Spreads      map[inventory.DomainKind]provider.Spread `json:"spreads,omitempty"`
	ApartFrom    []string                                 `json:"apart_from,omitempty"`
	ContainersOn string                                   `json:"containers_on,omitzero"`
	Allowance    provider.Allowance                       `json:"max_unavailable,omitzero"`
	Multiple     int                                      `json:"zone_multiple,omitzero"`
	Profiles     []string                                 `json:"lxd_profiles,omitempty"`
}

type topology struct {
	nodes    map[string]template
	order    []string // of the nodes
	policies []map[string]template
}

// Write writes a model as a template that gives an empty model the same hosts,
// containers and units. Charms, options and relations are left out.
func Write(w io.Writer, model *provider.Model) error {
	if model.Kubernetes {
		return errors.New("cannot write a Kubernetes model as TOSCA: its units have no hosts")
	}
	t := topology{nodes: map[string]template{}}
	inModel := make(map[string]bool, len(model.Applications))
	for i := range model.Applications {
		t.nodes[model.Applications[i].Name] = template{}
		inModel[model.Applications[i].Name] = true
	}
	nodeOf := t.addHosts(model)
	placed := bundle.Placements(model)
	for i := range model.Applications {
		app := model.Applications[i].WithoutStalePolicies(inModel)
		t.addApplication(&app, placed[app.Name], nodeOf)
	}
	return t.write(w)
}

// write encodes one entry at a time, since the YAML encoder holds on to all that it has been given.
func (t *topology) write(w io.Writer) error {
	var out, entry bytes.Buffer
	var failure error
	add := func(v any) {
		entry.Reset()
		failure = cmp.Or(failure, document.WriteYAML(&entry, v))
		for line := range bytes.Lines(entry.Bytes()) {
			out.WriteString("    ")
			out.Write(line)
		}
	}
	fmt.Fprintf(&out, "%s: %s\n\n%s\ntopology_template:\n  node_templates:\n", keyVersion, writtenVersion, definitions)
	for _, name := range t.order {
		add(map[string]template{name: t.nodes[name]})
	}
	if len(t.policies) > 0 {
		out.WriteString("  policies:\n")
	}
	for i := range t.policies {
		add(t.policies[i : i+1])
	}
	if failure != nil {
		return failure
	}
	_, err := out.WriteTo(w)
	return err
}

// addHosts returns the name of each host's node, by its id.
func (t *topology) addHosts(model *provider.Model) map[string]string {
	appConstraints := make(map[string]constraints.Value, len(model.Applications))
	for _, app := range model.Applications {
		appConstraints[app.Name] = app.Constraints
	}
	unitsOn := map[string][]*provider.Unit{}
	for i := range model.Units {
		unitsOn[model.Units[i].Host] = append(unitsOn[model.Units[i].Host], &model.Units[i])
	}
	nodeOf := make(map[string]string, len(model.Hosts))
	for i := range model.Hosts {
		host := &model.Hosts[i]
		own := host.Constraints
		standard := constraints.Value{}
		for _, unit := range unitsOn[host.ID] {
			// A clash is for placement to report, when the template is read.
			if wanted := appConstraints[unit.Application()]; unit.OwnsHost {
				own, _ = intersect(own, wanted.Terms()...)
			} else if unit.Container == "" {
				standard, _ = intersect(standard, standardTerms(wanted)...)
			}
		}
		standard, _ = intersect(standard, standardTerms(own)...)
		name := "host-" + host.ID
		for _, taken := t.nodes[name]; taken; _, taken = t.nodes[name] {
			name += "-host"
		}
		properties := nodeProperties{ID: host.ID, Constraints: own}
		node := template{Type: typeHost, Properties: &properties, Capabilities: capabilitiesFor(standard, host.Base, &properties)}
		nodeOf[host.ID] = name
		t.nodes[name] = node
		t.order = append(t.order, name)
		t.addPolicy(name, policyProperties{Profiles: host.Profiles})
	}
	return nodeOf
}

func standardTerms(v constraints.Value) (terms []constraints.Term) {
	for _, key := range standardKeys {
		if term, _ := v.Get(key); !term.Empty() {
			terms = append(terms, term)
		}
	}
	return terms
}

// capabilitiesFor expresses a host's constraints as standard capabilities. A base that would not round-trip through them goes in properties.
func capabilitiesFor(v constraints.Value, base inventory.Base, properties *nodeProperties) mapping {
	host, system := mapping{}, mapping{}
	for name, q := range quantities {
		switch term, _ := v.Get(q.minKey); {
		case term.Empty():
		case q.step == 1:
			host[name] = term.Number
		case term.Number%uint64(inventory.GiB) == 0:
			host[name] = strconv.FormatUint(term.Number/uint64(inventory.GiB), 10) + " GiB"
		default:
			host[name] = strconv.FormatUint(term.Number, 10) + " MiB"
		}
	}
	if arch := v.Words(constraints.Arch); arch != nil {
		system["architecture"] = arch[0]
	}
	name, version, _ := strings.Cut(string(base), "@")
	asked, err := constraints.Parse("os=" + name + " os-version=" + version)
	_, ownOS := properties.Constraints.Get(constraints.OS)
	_, ownVersion := properties.Constraints.Get(constraints.OSVersion)
	if _, again := extractBase(asked); err != nil || again != base || ownOS || ownVersion {
		properties.Base = base
	} else if base != "" {
		system["type"], system["distribution"], system["version"] = "linux", name, version
	}
	capabilities := mapping{}
	for name, values := range map[string]mapping{capabilityHost: host, capabilityOS: system} {
		if len(values) > 0 {
			capabilities[name] = mapping{"properties": values}
		}
	}
	return capabilities
}

func (t *topology) addApplication(app *provider.Application, placed bundle.Placement, nodeOf map[string]string) {
	properties := nodeProperties{Base: placed.Base, Constraints: app.Constraints, Bindings: app.Bindings}
	for name, storage := range app.Storage {
		lazymap.Set(&properties.Storage, name, storage.String())
	}
	node := template{Type: typeApplication, Properties: properties}
	for _, target := range placed.To {
		var on any = nodeOf[target.Name]
		if target.HasUnit {
			on = mapping{"node": target.Name, "relationship": template{Type: typePlacedOn, Properties: mapping{"unit": target.Unit}}}
		} else if target.Container != "" {
			on = mapping{"node": on, "relationship": template{Type: typePlacedOn, Properties: mapping{"container": target.Container}}}
		}
		node.Requirements = append(node.Requirements, mapping{"host": on})
	}
	if app.ContainersOn != "" && len(placed.To) == 0 {
		// Otherwise it would get one instance.
		node.Capabilities = mapping{capabilityScalable: mapping{"properties": mapping{"min_instances": 0, "default_instances": 0}}}
	}
	t.nodes[app.Name] = node
	t.order = append(t.order, app.Name)
	policy := policyProperties{Spread: app.Spread, Spreads: app.Spreads, Multiple: app.Multiple, ContainersOn: app.ContainersOn, Allowance: app.MaxUnavailable}
	for _, s := range app.ApartFrom {
		policy.ApartFrom = append(policy.ApartFrom, s.String())
	}
	if len(placed.To) > 0 {
		policy.Profiles = app.Profiles
	}
	t.addPolicy(app.Name, policy)
}

func (t *topology) addPolicy(target string, p policyProperties) {
	if p.Spread != "" || p.ContainersOn != "" || p.Allowance != "" || p.Multiple+len(p.Spreads)+len(p.ApartFrom)+len(p.Profiles) > 0 {
		t.policies = append(t.policies, map[string]template{target + "-placement": {Type: typeZones, Targets: []string{target}, Properties: p}})
	}
}
