package tosca

import (
	"cmp"
	_ "embed" // for the built-in types
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
)

// The sections that define types.
const (
	nodeTypes         = "node_types"
	capabilityTypes   = "capability_types"
	relationshipTypes = "relationship_types"
	policyTypes       = "policy_types"
	interfaceTypes    = "interface_types"
	artifactTypes     = "artifact_types"
	dataTypes         = "data_types"
)

var typeSections = []string{nodeTypes, capabilityTypes, relationshipTypes, policyTypes, interfaceTypes, artifactTypes, dataTypes}

// The types that mean something to berth.
const (
	typeCompute     = "tosca.nodes.Abstract.Compute"
	typeSoftware    = "tosca.nodes.SoftwareComponent"
	typeVolume      = "tosca.nodes.BlockStorage"
	typeHost        = "berth.nodes.Host"
	typeApplication = "berth.nodes.Application"

	typeHostedOn   = "tosca.relationships.HostedOn"
	typeAttachesTo = "tosca.relationships.AttachesTo"
	typePlacedOn   = "berth.relationships.PlacedOn"

	typePlacement       = "tosca.policies.Placement"
	typeScaling         = "tosca.policies.Scaling"
	typeColocate        = "tosca.policies.Placement.Colocate"
	typeAntilocate      = "tosca.policies.Placement.Antilocate"
	typeTacker          = "tosca.policies.tacker.Placement"
	typeNFVAffinity     = "tosca.policies.nfv.AffinityRule"
	typeNFVAntiAffinity = "tosca.policies.nfv.AntiAffinityRule"
	typeZones           = "berth.policies.Placement"
)

// builtIn gives the parent of each type that needs no import, by section.
var builtIn = map[string]map[string]string{
	nodeTypes: {
		"tosca.nodes.Root": "", typeCompute: "", "tosca.nodes.Compute": typeCompute, typeHost: "tosca.nodes.Compute",
		typeSoftware: "", "tosca.nodes.WebServer": typeSoftware, "tosca.nodes.DBMS": typeSoftware,
		"tosca.nodes.Container.Runtime": typeSoftware, typeApplication: "",
		"tosca.nodes.WebApplication": "", "tosca.nodes.Database": "", "tosca.nodes.Container.Application": "",
		"tosca.nodes.Abstract.Storage": "", typeVolume: "", "tosca.nodes.Storage.BlockStorage": typeVolume,
		"tosca.nodes.ObjectStorage": "", "tosca.nodes.Storage.ObjectStorage": "", "tosca.nodes.LoadBalancer": "",
		"tosca.nodes.network.Network": "", "tosca.nodes.network.Port": "", "tosca.nodes.network.FloatingIP": "",
	},
	relationshipTypes: {typeHostedOn: "", typeAttachesTo: "", typePlacedOn: typeHostedOn},
	policyTypes: {
		"tosca.policies.Root": "", "tosca.policies.Update": "", "tosca.policies.Performance": "",
		typePlacement: "", typeColocate: typePlacement, typeAntilocate: typePlacement, typeTacker: typePlacement, typeZones: typePlacement,
		typeNFVAffinity: typePlacement, typeNFVAntiAffinity: typePlacement,
		typeScaling: "", "tosca.policies.tacker.Scaling": typeScaling,
	},
}

//go:embed builtin.yaml
var builtInText []byte

// optionalTypes are those that need no import, but that a file may define in its own way.
var optionalTypes = sync.OnceValue(func() map[typeKey]*definition {
	documents, _ := document.Parse("berth's built-in types", builtInText, new(document.Mistakes))
	types := map[typeKey]*definition{}
	for _, section := range documents[0].Fields {
		for _, f := range section.Value.Fields {
			types[typeKey{section.Key, f.Key}] = &definition{name: f.Key, body: f.Value}
		}
	}
	return types
})

// hostedBy gives the type of node that each standard type of software must be hosted on.
var hostedBy = map[string]string{
	typeSoftware: "tosca.nodes.Compute", "tosca.nodes.WebApplication": "tosca.nodes.WebServer",
	"tosca.nodes.Database": "tosca.nodes.DBMS", "tosca.nodes.Container.Application": "tosca.nodes.Container.Runtime",
}

// namespaces are what the short name of a built-in type leaves out.
var namespaces = map[string][]string{
	nodeTypes:         {"tosca.nodes.", "tosca.nodes.network.", "tosca.nodes.Storage."},
	relationshipTypes: {"tosca.relationships."},
	policyTypes:       {"tosca.policies."},
}

type typeKey struct{ section, name string }

// definition is one type. A built-in one has no body. The positions in a body say which document its files start at.
type definition struct {
	name string
	body *document.Node
	// prefix is the namespace of its file, in which the names that it uses are looked up first.
	prefix string
	// others are the later definitions of this name. One that differs is a mistake if the type is used.
	others []*document.Node

	// document is the file that defines it, unless berth does.
	document *document.Node
	// standsFor is the built-in type that a type of TOSCA 2.0 is taken for.
	standsFor string
}

// lineage is a type and then its ancestors.
type lineage []*definition

func (l lineage) is(name string) bool {
	return slices.ContainsFunc(l, func(d *definition) bool { return d.name == name })
}

// nameOrType reads a reference to a type: its name alone, or a mapping that has it under type.
func nameOrType(body *document.Node) string { return cmp.Or(body.Get("type"), body).Text }

// lookUp finds a type by its full, short or tosca: name. A file may define the
// built-in types again, as the standard's own files do, but cannot change them.
func (r *reader) lookUp(section, name, prefix string) *definition {
	if _, known := builtIn[section][name]; known {
		return &definition{name: name}
	}
	// tosca-parser puts a dot after a namespace's prefix.
	for _, full := range []string{prefix + name, name, strings.Replace(name, ".", ":", 1)} {
		if d := r.types[typeKey{section, full}]; d != nil {
			return r.agreed(d)
		}
	}
	short := strings.TrimPrefix(name, "tosca:")
	for _, simple := range r.simplePrefixes {
		if rest, found := strings.CutPrefix(prefix+name, simple); found && !strings.Contains(rest, ":") {
			short = rest
		}
	}
	for _, namespace := range slices.Concat([]string{""}, namespaces[section]) {
		if _, known := builtIn[section][namespace+short]; known {
			return &definition{name: namespace + short}
		}
		if d := optionalTypes()[typeKey{section, namespace + short}]; d != nil {
			return d
		}
	}
	if d := r.unprefixed[typeKey{section, name}]; d != nil {
		return r.agreed(d)
	}
	return nil
}

// agreed returns a definition, once it has checked that the others of its name say the same.
func (r *reader) agreed(d *definition) *definition {
	for _, other := range d.others {
		if string(other.JSON()) != string(d.body.JSON()) {
			r.Add(other.At, "type %s is defined in another way at %s", d.name, d.body.At)
		}
	}
	d.others = nil
	return d
}

// ancestry follows derived_from as far as it can. missing is the name at which it had to stop, if any.
func (r *reader) ancestry(section, name, prefix string) (l lineage, missing string) {
	standsFor := ""
	for name != "" {
		d := r.lookUp(section, name, prefix)
		if d == nil {
			return l, name
		}
		if l.is(d.name) || len(l) == document.MaxDepth {
			r.Add(l[0].body.At, "type %s is derived from itself, or through over %d others", l[0].name, document.MaxDepth)
			break
		}
		l = append(l, d)
		name = builtIn[section][d.name]
		prefix = d.prefix
		if d.body != nil {
			name = r.Text(d.body.Get("derived_from"), "derived_from")
		}
		standsFor = cmp.Or(standsFor, d.standsFor)
		if name == "" && !l.is(standsFor) {
			name, standsFor = standsFor, ""
		}
	}
	return l, ""
}

// typeOf returns the lineage of a node or policy. An unknown ancestor is a mistake, since it might affect placement.
func (r *reader) typeOf(section string, entry document.Field, owner string) lineage {
	written := entry.Value.Get("type")
	name := r.Text(written, owner+": type")
	if name == "" {
		r.Add(entry.At, "%s has no type", owner)
		return nil
	}
	l, missing := r.ancestry(section, name, "")
	if missing != "" {
		r.Add(written.At, "%s: type %s is neither standard nor defined here or in an import%s", owner, missing, r.typeHint(section, missing))
	}
	return l
}

func (r *reader) typeHint(section, name string) string {
	if len(r.Mistakes) > maxHints {
		return ""
	}
	known := maps.Clone(builtIn[section])
	for _, types := range []map[typeKey]*definition{r.types, optionalTypes()} {
		for key := range types {
			if key.section == section {
				known[key.name] = ""
			}
		}
	}
	return spelling.Hint(name, sortedKeys(known))
}
