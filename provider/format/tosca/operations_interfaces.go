package tosca

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/internal/lazymap"
	"github.com/berth-project/berth/provider/runbook"
)

// knownInterface is one whose operations berth runs.
type knownInterface struct {
	name       string
	operations []string
}

var (
	standardInterface  = knownInterface{"Standard", runbook.NodeOperations}
	configureInterface = knownInterface{"Configure", runbook.RelationshipOperations}
)

func (k knownInterface) isCalled(name string) bool {
	return strings.EqualFold(name[strings.LastIndexAny(name, ".:")+1:], k.name)
}

// interfaceKeys are those of an interface that name no operation. Before 1.3, the operations stand among them.
var interfaceKeys = []string{"type", "derived_from", "version", "metadata", "description", "inputs", "operations", "notifications"}

// interfaceLayer is what one type, or the template, says of an interface.
type interfaceLayer struct {
	body *document.Node
	// inType is set where an input is defined, and not assigned.
	inType bool
	prefix string
}

// layersOf lists all that is said of one interface, the most general first.
func (o *operationsReader) layersOf(of owner, known knownInterface) (layers []interfaceLayer) {
	var holders []interfaceLayer
	for _, d := range slices.Backward(of.types()) {
		holders = append(holders, interfaceLayer{d.body, true, d.prefix})
	}
	for _, body := range of.bodies() {
		holders = append(holders, interfaceLayer{body: body})
	}
	matched := map[string]bool{}
	for _, holder := range holders {
		for _, f := range o.entries(holder.body.Get("interfaces"), of.String()+": interfaces") {
			types, beyond := o.ancestry(interfaceTypes, o.Text(f.Value.Get("type"), "type"), holder.prefix)
			isKnown := known.isCalled(f.Key) || known.isCalled(beyond) || slices.ContainsFunc(types, func(d *definition) bool { return known.isCalled(d.name) })
			if !isKnown && !matched[f.Key] {
				if !holder.inType && slices.ContainsFunc(o.operationsIn(f.Value), hasImplementation) {
					o.notice(f.At, "%s: berth runs only the %s interface here, and not %s", of, known.name, f.Key)
				}
				continue
			}
			if !matched[f.Key] {
				for _, d := range slices.Backward(types) {
					layers = append(layers, interfaceLayer{d.body, true, d.prefix})
				}
			}
			matched[f.Key] = true
			layers = append(layers, interfaceLayer{f.Value, holder.inType, holder.prefix})
		}
	}
	return layers
}

func (o *operationsReader) operationsIn(body *document.Node) []document.Field {
	if !o.countExpansion(body) {
		return nil
	}
	beside := slices.DeleteFunc(slices.Clone(o.Fields(body, "an interface")), func(f document.Field) bool { return slices.Contains(interfaceKeys, f.Key) })
	return append(beside, o.entries(body.Get("operations"), "operations")...)
}

func implementationOf(operation *document.Node) *document.Node {
	if operation != nil && operation.Kind == document.Map {
		return operation.Get("implementation")
	}
	return operation
}

func hasImplementation(f document.Field) bool { return !isEmpty(implementationOf(f.Value)) }

// operationDraft is an operation with its layers laid over each other.
type operationDraft struct {
	implementation *document.Node
	prefix         string
	inputs         map[string]*document.Node
	outputs        map[string]*document.Node
}

var operationKeys = []string{"description", "metadata", "implementation", "inputs", "outputs"}

func (o *operationsReader) readInterface(of owner, known knownInterface) (operations map[string]provider.Operation) {
	layers := o.layersOf(of, known)
	if len(layers) == 0 {
		return nil
	}
	drafts := map[string]*operationDraft{}
	for _, name := range known.operations {
		drafts[name] = &operationDraft{inputs: map[string]*document.Node{}, outputs: map[string]*document.Node{}}
	}
	for _, layer := range layers {
		for _, draft := range drafts {
			o.addInputs(draft, layer.body.Get("inputs"), layer.inType)
		}
		for _, f := range o.operationsIn(layer.body) {
			if draft := drafts[f.Key]; draft != nil {
				o.addLayer(draft, f, layer, of)
			} else if hasImplementation(f) {
				o.passOver(f, of, known)
			}
		}
	}
	for _, name := range known.operations {
		if drafts[name].implementation != nil {
			lazymap.Set(&operations, name, o.readOperation(of, name, drafts[name]))
		}
	}
	o.owners[of] = operations
	return operations
}

// passOver refuses what looks like a misspelling, since the node would be called ready without it.
func (o *operationsReader) passOver(f document.Field, of owner, known knownInterface) {
	if guess := spelling.Hint(f.Key, known.operations); guess != "" {
		o.Add(f.At, "%s: %s has no operation %s%s", of, known.name, f.Key, guess)
	} else {
		o.notice(f.At, "%s: berth does not run the operation %s", of, f.Key)
	}
}

func (o *operationsReader) addLayer(draft *operationDraft, f document.Field, layer interfaceLayer, of owner) {
	if hasImplementation(f) {
		draft.implementation, draft.prefix = implementationOf(f.Value), layer.prefix
	}
	if f.Value.IsNull() || f.Value.Kind != document.Map {
		return
	}
	o.checkKeys(f.Value, of.String()+": "+f.Key, operationKeys)
	o.addInputs(draft, f.Value.Get("inputs"), layer.inType)
	for _, output := range o.entries(f.Value.Get("outputs"), "outputs") {
		// TOSCA 2.0 defines an output in a type, and maps it under a key.
		if mapping := cmp.Or(output.Value.Get("mapping"), output.Value); !mapping.IsNull() && mapping.Kind == document.List {
			draft.outputs[output.Key] = mapping
		}
	}
}

func (o *operationsReader) addInputs(draft *operationDraft, section *document.Node, inType bool) {
	if !o.countExpansion(section) {
		return
	}
	for _, f := range o.entries(section, "inputs") {
		value := f.Value
		// Templates often write an assignment as if it were a definition.
		if isDefinition(value) && (inType || value.Get("type") != nil && valueOf(value) != nil) {
			value = valueOf(value)
		}
		if !value.IsNull() {
			draft.inputs[f.Key] = value
		}
	}
}

var definitionKeys = []string{
	"type", "description", "metadata", "required", "default", "value", "status", "constraints", "validation", "key_schema", "entry_schema",
}

// isDefinition reports whether a value has the form of a parameter's definition.
func isDefinition(value *document.Node) bool {
	return value != nil && len(value.Fields) > 0 &&
		!slices.ContainsFunc(value.Fields, func(f document.Field) bool { return !slices.Contains(definitionKeys, f.Key) })
}

func valueOf(definition *document.Node) *document.Node {
	return cmp.Or(definition.Get("value"), definition.Get("default"))
}

func (o *operationsReader) readOperation(of owner, name string, draft *operationDraft) provider.Operation {
	what := of.String() + ": " + name
	operation := provider.Operation{Files: map[string]string{}, OnTarget: runbook.RunsOnTarget(name)}
	primary, dependencies := draft.implementation, (*document.Node)(nil)
	if details := draft.implementation; details.Kind == document.Map && details.Get("file") == nil && !isCall(details) {
		o.checkKeys(details, what+": implementation", []string{"primary", "dependencies", "timeout", "operation_host"})
		primary, dependencies = cmp.Or(details.Get("primary"), &document.Node{At: details.At}), details.Get("dependencies")
		seconds, _ := o.number(details.Get("timeout"), of.node, what+": timeout")
		operation.Timeout = provider.Duration(seconds)
		o.readOperationHost(&operation, details.Get("operation_host"), of, what)
	}
	o.readFiles(&operation, of, primary, dependencies, draft.prefix, what)
	for _, input := range sortedKeys(draft.inputs) {
		c := compiler{operationsReader: o, what: what + ": input " + input, operationFiles: operation.Files}
		if expression := c.encode(draft.inputs[input], of); expression != nil {
			lazymap.Set(&operation.Inputs, input, expression)
		}
	}
	for _, output := range sortedKeys(draft.outputs) {
		operation.Outputs = append(operation.Outputs, output)
		operation.Sets = append(operation.Sets, o.readAssignment(output, draft.outputs[output], of, what))
	}
	return operation
}

func (o *operationsReader) readOperationHost(operation *provider.Operation, written *document.Node, of owner, what string) {
	switch host := o.Text(written, what+": operation_host"); {
	case host == "", of.link == nil && (host == runbook.Self || host == keywordHost):
	case of.link != nil && (host == runbook.Source || host == runbook.Target):
		operation.OnTarget = host == runbook.Target
	case host == "ORCHESTRATOR":
		o.Add(written.At, "%s: berth runs operations on hosts, and not on the operator's machine: leave operation_host out", what)
	default:
		o.Add(written.At, "%s: operation_host is SELF or HOST for a node, and SOURCE or TARGET for a relationship", what)
	}
}

func (o *operationsReader) readAssignment(output string, mapping *document.Node, of owner, what string) provider.Assignment {
	var words []string
	for _, item := range mapping.Items {
		words = append(words, o.Text(item, what+": output "+output))
	}
	if len(words) > 2 && words[0] == runbook.Self && (words[1] == runbook.Source || words[1] == runbook.Target) {
		words = words[1:] // as TOSCA 2.0 writes it
	}
	isEnd := len(words) > 0 && of.link != nil && (words[0] == runbook.Source || words[0] == runbook.Target)
	if len(words) != 2 || words[0] != runbook.Self && !isEnd {
		o.Add(mapping.At, "%s: output %s must map to a whole attribute, such as [SELF, name]", what, output)
		return provider.Assignment{}
	}
	return provider.Assignment{Output: output, Of: words[0], Attribute: words[1]}
}
