package tosca

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
)

// The limits of get_property and concat, which can be mutually recursive.
const (
	maxSteps  = 2_000_000
	maxConcat = 4096
)

// input is a parameter of the template.
type input struct {
	name       string
	definition *document.Node
	value      *document.Node
	checked    bool
}

func (r *reader) readInputs(section *document.Node, given map[string]string) {
	r.inputs = map[string]*input{}
	for _, f := range r.entries(section, "inputs") {
		in := &input{name: f.Key, definition: f.Value, value: f.Value.Get("value")}
		if in.value.IsNull() {
			in.value = f.Value.Get("default")
		}
		r.inputs[f.Key] = in
	}
	for _, name := range sortedKeys(given) {
		at := document.Position{File: "--input " + name}
		in := r.inputs[name]
		if in == nil {
			r.Add(at, "the template has no such input%s", hint(r, name, r.inputs))
			continue
		}
		in.value = &document.Node{Kind: document.String, Text: given[name], At: at}
		if strings.IndexAny(given[name], "[{") == 0 && r.Text(in.definition.Get("type"), "type") != "string" {
			if documents, _ := document.Parse(at.File, []byte(given[name]), &r.Mistakes); len(documents) > 0 {
				in.value = documents[0]
				escapeKeys(in.value, map[*document.Node]bool{})
			}
		}
	}
}

var functions = []string{
	"get_input", "get_property", "concat",
	"get_attribute", "get_operation_output", "get_nodes_of_type", "get_artifact", "token", "join",
}

func isCall(n *document.Node) bool {
	if n == nil || len(n.Fields) != 1 {
		return false
	}
	name := n.Fields[0].Key
	return slices.Contains(functions, name) || strings.HasPrefix(name, "$") && !strings.HasPrefix(name, "$$")
}

// evaluate gives the value of a function, and any other value as it is. self is
// the node that SELF means. The result is nil after a mistake, or for an optional input with no value.
func (r *reader) evaluate(value *document.Node, self *node) *document.Node {
	return r.evaluateAt(value, self, 0)
}

func (r *reader) evaluateAt(value *document.Node, self *node, depth int) *document.Node {
	if !isCall(value) {
		return value
	}
	r.steps++
	if r.steps > maxSteps {
		return nil
	}
	if depth == document.MaxDepth || r.steps == maxSteps {
		r.steps = maxSteps
		r.Add(value.At, "functions go round in a circle here, or past the limit of %d levels and %d calls", document.MaxDepth, maxSteps)
		return nil
	}
	call := value.Fields[0]
	items := call.Value.Items
	if call.Value.Kind != document.List {
		items = []*document.Node{call.Value}
	}
	var arguments []string
	for _, item := range items {
		item = r.evaluateAt(item, self, depth+1)
		if item == nil {
			return nil
		}
		if call.Key == "$length" && len(items) == 1 {
			return document.NewString(strconv.Itoa(lengthOf(item)), value.At)
		}
		r.Text(item, "an argument of "+call.Key)
		arguments = append(arguments, item.Text)
	}
	switch {
	case call.Key == "concat" && len(strings.Join(arguments, "")) > maxConcat:
		r.Add(call.At, "concat gives over the limit of %d bytes", maxConcat)
	case call.Key == "concat":
		return &document.Node{Kind: document.String, Text: strings.Join(arguments, ""), At: value.At}
	case call.Key == "get_input" && len(arguments) > 0:
		return r.descend(r.evaluateAt(r.input(arguments[0], call.At), self, depth+1), arguments[1:], call.At)
	case call.Key == "get_property" && len(arguments) > 1:
		owner, found, path := r.property(self, arguments, call.At)
		return r.descend(r.evaluateAt(found, owner, depth+1), path, call.At)
	case arithmetic[call.Key] != nil && len(arguments) > 0:
		return r.calculate(call, arguments)
	default:
		r.Add(call.At, "placement depends on this value, but berth cannot work out %s here: use a plain value, get_input, get_property or concat", call.Key)
	}
	return nil
}

// arithmetic holds the functions of TOSCA 2.0 that counts are worked out with.
var arithmetic = map[string]func(a, b int64) int64{
	"$sum":        func(a, b int64) int64 { return a + b },
	"$difference": func(a, b int64) int64 { return a - b },
	"$product":    func(a, b int64) int64 { return a * b },
}

// calculate applies an arithmetic function to counts.
func (r *reader) calculate(call document.Field, arguments []string) *document.Node {
	result, err := parseCount(arguments[0])
	for _, argument := range arguments[1:] {
		n, errArgument := parseCount(argument)
		next, errResult := parseCount(strconv.FormatInt(arithmetic[call.Key](int64(result), int64(n)), 10))
		result, err = next, cmp.Or(err, errArgument, errResult)
	}
	if err != nil {
		r.Add(call.At, "%s: %v", call.Key, err)
		return nil
	}
	return document.NewString(strconv.FormatUint(result, 10), call.At)
}

func (r *reader) input(name string, at document.Position) *document.Node {
	in := r.inputs[name]
	switch {
	case in == nil:
		r.Add(at, "there is no input %s%s", name, hint(r, name, r.inputs))
		return nil
	case in.checked:
	case !in.value.IsNull():
		in.checked = true // its constraints may refer to it
		r.checkInput(in)
	case !isFalse(in.definition.Get("required")):
		r.Add(at, "input %s has no default, and placement depends on it: give --input %s=VALUE", name, name)
	}
	in.checked = true
	if in.value.IsNull() {
		return nil
	}
	return in.value
}

// checkInput validates an input's value against its constraints or validation, and those of its data type.
func (r *reader) checkInput(in *input) {
	if in.value.Kind == document.List || in.value.Kind == document.Map || isEmpty(in.value) {
		return
	}
	owner := "input " + in.name
	types, primitive := r.ancestry(dataTypes, r.Text(in.definition.Get("type"), owner+": type"), "")
	if _, err := parseSize(in.value.Text); primitive == "scalar" && err == nil {
		primitive = "scalar-unit.size" // in TOSCA 2.0 each profile defines its own
	}
	order := orderOf(primitive)
	definitions := []*document.Node{in.definition}
	for _, d := range types {
		definitions = append(definitions, d.body)
	}
	for _, definition := range definitions {
		r.validate(in, definition.Get("validation"), order)
		for _, c := range r.comparisons(definition.Get("constraints"), nil, owner) {
			holds, err := c.holds(strings.TrimSpace(in.value.Text), order)
			if err != nil {
				r.Add(in.value.At, "%s: %v", owner, err)
			} else if !holds {
				r.Add(in.value.At, "%s: %s is against its constraint %s", owner, in.value.Describe(), c)
			}
		}
	}
}

// property finds what get_property names: a node, perhaps a capability, a property, and a path within that.
func (r *reader) property(self *node, arguments []string, at document.Position) (*node, *document.Node, []string) {
	owner := r.byName[arguments[0]]
	if arguments[0] == "SELF" {
		owner = self
	}
	if owner == nil {
		r.Add(at, "get_property: berth cannot tell which node %s is: name a node, or SELF", arguments[0])
		return nil, nil, nil
	}
	// TOSCA 2.0 marks the steps of a path. In a requirement's filter, SOURCE is the node that has the requirement.
	if len(arguments) > 2 && arguments[1] == "SOURCE" {
		arguments = arguments[1:]
	}
	if len(arguments) > 3 && arguments[1] == "CAPABILITY" {
		arguments = arguments[1:]
	}
	if len(arguments) > 2 {
		if value := owner.capabilities[arguments[1]][arguments[2]]; value != nil {
			return owner, value, arguments[3:]
		}
	}
	value := owner.properties[arguments[1]]
	isOptional := func(d *definition) bool { return isFalse(d.body.Get("properties").Get(arguments[1]).Get("required")) }
	if value == nil && !slices.ContainsFunc(owner.lineage, isOptional) {
		r.Add(at, "get_property: node %s has no value for %s", owner.Name, strings.Join(arguments[1:], "."))
	}
	return owner, value, arguments[2:]
}

// descend follows keys and indexes into a value.
func (r *reader) descend(value *document.Node, path []string, at document.Position) *document.Node {
	for _, step := range path {
		if value == nil {
			break
		}
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(value.Items) {
			value = value.Items[i]
			continue
		}
		if len(value.Fields) == 1 && plainKey(value, value.Fields[0].Key) == step {
			value = value.Fields[0].Value
			continue
		}
		value = value.Get(step)
		if value == nil {
			r.Add(at, "the value has no entry %s", step)
		}
	}
	return value
}

// text evaluates a single value. It is empty if there is none.
func (r *reader) text(value *document.Node, self *node, what string) string {
	return r.Text(r.evaluate(value, self), what)
}

// words evaluates a list, or a text with commas.
func (r *reader) words(value *document.Node, self *node, what string) []string {
	var words []string
	for _, item := range document.OneOrMore(r.evaluate(value, self)) {
		for word := range strings.SplitSeq(r.text(item, self, what), ",") {
			word = strings.TrimSpace(word)
			if word != "" {
				words = append(words, word)
			}
		}
	}
	return words
}

// number evaluates a count, and reports whether there is one.
func (r *reader) number(value *document.Node, self *node, what string) (int, bool) {
	text := r.text(value, self, what)
	if text == "" {
		return 0, false
	}
	n, err := parseCount(text)
	if err != nil {
		r.Add(value.At, "%s: %v", what, err)
	}
	return int(n), err == nil
}

func isFalse(n *document.Node) bool {
	return n != nil && slices.Contains([]string{"false", "no", "off", "n", "0"}, strings.ToLower(strings.TrimSpace(n.Text)))
}
