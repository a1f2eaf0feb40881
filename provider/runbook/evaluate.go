package runbook

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/provider"
)

// A value is a string, a []any or a map[string]any of values, or nil for none. Numbers and truth values stay text.

// TextOf gives a value as one text: a list or a map as JSON.
func TextOf(value any) string {
	if text, isText := value.(string); isText || value == nil {
		return text
	}
	// Every string in a value came from JSON, so this cannot fail.
	text, _ := json.Marshal(value, json.Deterministic(true))
	return string(text)
}

// Inputs are the values that a step runs with.
type Inputs struct {
	Values map[string]any
	// Private maps each text that must not be shown to the name of the input that it is, or is a part of.
	Private map[string]string
}

// Inputs works out a step's. dir is where its files will be. An input that has no value is left out.
func (v *View) Inputs(s *provider.Step, dir string) (Inputs, error) {
	inputs := Inputs{Values: map[string]any{}, Private: map[string]string{}}
	expressions := v.Operation(s).Inputs
	for _, name := range slices.Sorted(maps.Keys(expressions)) {
		e := evaluator{View: v, near: []provider.NodeInstance{s.Of, s.Target}, dir: dir}
		e.hide = func(value any) { eachText(value, func(text string) { inputs.Private[text] = name }) }
		expression, err := Decode(expressions[name])
		var value any
		if err == nil {
			value, err = e.evaluate(expression)
		}
		if err != nil {
			return inputs, fmt.Errorf("input %s: %w", name, err)
		}
		if value != nil {
			e.hide(value)
			inputs.Values[name] = value
		}
	}
	return inputs, nil
}

func eachText(value any, visit func(string)) {
	switch value := value.(type) {
	case string:
		visit(value)
	case []any:
		for _, item := range value {
			eachText(item, visit)
		}
	case map[string]any:
		for _, item := range value {
			eachText(item, visit)
		}
	}
}

// StepDigest covers the files and the inputs that a step would run with now. It is empty if those are not yet known.
func (v *View) StepDigest(s *provider.Step) string {
	inputs, err := v.Inputs(s, "")
	if err != nil {
		return ""
	}
	return Digest([]any{v.Operation(s).Files, inputs.Values})
}

// Outdated lists the setup steps that are done, and would now run with other files or inputs than they did.
func (v *View) Outdated() (steps []provider.Step) {
	for _, record := range v.Records() {
		if record.Status != provider.StepDone || isTeardown(record.Operation) || !v.HasSubject(&record) || v.Operation(&record).File == "" {
			continue
		}
		record = v.updated(record)
		if digest := v.StepDigest(&record); digest != "" && digest != record.Digest {
			steps = append(steps, record)
		}
	}
	return steps
}

// Outputs works out the template's outputs, and says why for each that has no value.
// One that reads a node with several instances is a list, with a value for each.
func (v *View) Outputs() (values map[string]any, problems []error) {
	values = map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(v.Book.Outputs)) {
		value, err := v.output(v.Book.Outputs[name])
		if err != nil {
			problems = append(problems, fmt.Errorf("output %s: %w", name, err))
		} else if value != nil {
			values[name] = value
		}
	}
	return values, problems
}

func (v *View) output(encoded provider.Expression) (any, error) {
	expression, err := Decode(encoded)
	if err != nil {
		return nil, err
	}
	e := evaluator{View: v, hide: func(any) {}}
	for _, ref := range expression.References() {
		if instances := v.instances[ref.Node]; ref.Instance == "" && len(instances) > 1 {
			return collect(instances, func(i provider.NodeInstance) (any, error) {
				e.near = []provider.NodeInstance{i}
				return e.evaluate(expression)
			})
		}
	}
	return e.evaluate(expression)
}

func collect[T any](items []T, valueOf func(T) (any, error)) ([]any, error) {
	values := make([]any, len(items))
	for i, item := range items {
		var err error
		if values[i], err = valueOf(item); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// evaluator works out expressions for one step.
type evaluator struct {
	*View
	// near are the step's own instances, by which a node's name comes to mean one instance.
	near []provider.NodeInstance
	dir  string
	hide func(value any)
}

// evaluate gives errors that quote no value, since any may be a secret.
func (e *evaluator) evaluate(x Expr) (any, error) {
	if x.Function == Attribute {
		value, err := e.attribute(x)
		e.hide(value)
		return value, err
	}
	args, err := collect(x.Args, e.evaluate)
	if err != nil {
		return nil, err
	}
	switch x.Function {
	case Literal:
		return x.Text, nil
	case Artifact:
		return path.Join(e.dir, x.Text), nil
	case Input:
		e.hide(args[0])
		return args[0], nil
	case List:
		return args, nil
	case Map:
		entries := map[string]any{}
		for i, key := range x.Keys {
			entries[key] = args[i]
		}
		return entries, nil
	case Concat:
		return join(args, ""), nil
	case Join:
		if items, isList := args[0].([]any); isList {
			return join(items, TextOf(args[1])), nil
		}
		return nil, errors.New("join takes a list")
	case Token:
		return token(TextOf(args[0]), TextOf(args[1]), TextOf(args[2]))
	case Entry:
		return entry(args[0], args[1:])
	}
	return nil, nil
}

func join(items []any, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = TextOf(item)
	}
	return strings.Join(texts, separator)
}

func token(text, separators, index string) (any, error) {
	parts := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })
	i, err := strconv.Atoi(index)
	if err != nil || i < 0 || i >= len(parts) {
		return nil, fmt.Errorf("token: the text has %d parts, counted from 0, and the index is not among them", len(parts))
	}
	return parts[i], nil
}

func entry(value any, keys []any) (any, error) {
	for _, key := range keys {
		found := false
		switch within := value.(type) {
		case nil:
			return nil, nil
		case map[string]any:
			value, found = within[TextOf(key)]
		case []any:
			if i, err := strconv.Atoi(TextOf(key)); err == nil && 0 <= i && i < len(within) {
				value, found = within[i], true
			}
		}
		if !found {
			return nil, fmt.Errorf("the value has no entry %s", TextOf(key))
		}
	}
	return value, nil
}

func (e *evaluator) attribute(x Expr) (any, error) {
	instances := e.instances[x.Ref.Node]
	switch x.Ref.Instance {
	case All:
		return collect(instances, func(i provider.NodeInstance) (any, error) { return e.attributeOf(i, x) })
	case "":
		instance, err := e.nearest(x.Ref.Node)
		if err != nil {
			return nil, err
		}
		return e.attributeOf(instance, x)
	}
	i, err := strconv.Atoi(x.Ref.Instance)
	if err != nil || i < 0 || i >= len(instances) {
		return nil, fmt.Errorf("node %s has %d instances, counted from 0, and so no instance %s", x.Ref.Node, len(instances), x.Ref.Instance)
	}
	return e.attributeOf(instances[i], x)
}

// nearest finds the step's own instance of a node, or else one on the same host, or else the first.
func (e *evaluator) nearest(node string) (provider.NodeInstance, error) {
	if at := slices.IndexFunc(e.near, func(i provider.NodeInstance) bool { return i.Node == node }); at >= 0 {
		return e.near[at], nil
	}
	for _, own := range e.near {
		if e.nodes[node] != nil && e.nodes[node].Kind == provider.HostNode && own.Host != "" && !e.Has(own) {
			// The end of a link that has gone took its host with it.
			return provider.NodeInstance{Node: node, Host: own.Host, Machine: own.Machine, Address: own.Address}, nil
		}
		if beside := e.onHost[nodeOnHost{node, own.Host}]; len(beside) > 0 {
			return beside[0], nil
		}
	}
	if len(e.instances[node]) == 0 {
		return provider.NodeInstance{}, fmt.Errorf("node %s has no instance", node)
	}
	return e.instances[node][0], nil
}

// AddressAttributes all give the address of an instance's host, or of its container.
var AddressAttributes = []string{"private_address", "public_address", "ip_address"}

// IDAttribute gives an instance's name.
const IDAttribute = "tosca_id"

func (e *evaluator) attributeOf(i provider.NodeInstance, x Expr) (any, error) {
	ref, on := x.Ref, subject{of: keyOf(i)}
	if ref.Requirement != "" {
		target, err := e.nearest(ref.Target)
		if err != nil {
			return nil, err
		}
		on.requirement, on.target = ref.Requirement, keyOf(target)
	}
	if value, set := e.assigned()[on][attributeKey(ref.Operation, ref.Name)]; set {
		return value, nil
	}
	isAddress := slices.Contains(AddressAttributes, ref.Name) && i.Host != "" && len(x.Args) == 0
	switch {
	case ref.Operation != "":
		return nil, fmt.Errorf("%s of %s has given no output %s", ref.Operation, InstanceName(i), ref.Name)
	case isAddress && i.Address == "":
		return nil, fmt.Errorf("berth knows no address of %s", cmp.Or(i.Container, i.Machine))
	case isAddress:
		return i.Address, nil
	case ref.Name == IDAttribute:
		return InstanceName(i), nil
	case len(x.Args) == 0:
		return nil, fmt.Errorf("no operation has set the attribute %s of %s", ref.Name, InstanceName(i))
	}
	inner := *e
	inner.near = append([]provider.NodeInstance{i}, e.near...)
	return inner.evaluate(x.Args[0])
}

// attributeKey keeps an operation's outputs apart from the attributes.
func attributeKey(operation, name string) string { return operation + " " + name }

// assigned gives what steps have set, where a later one wins.
func (v *View) assigned() map[subject]map[string]any {
	if v.attributes == nil {
		v.attributes = map[subject]map[string]any{}
		for _, record := range v.Records() {
			v.assign(&record)
		}
	}
	return v.attributes
}

func (v *View) assign(s *provider.Step) {
	on := subjectOf(s)
	set := func(of subject, key string, value any) {
		if v.attributes[of] == nil {
			v.attributes[of] = map[string]any{}
		}
		v.attributes[of][key] = value
	}
	sets := v.Operation(s).Sets
	for name, encoded := range s.Outputs {
		var value any
		if json.Unmarshal(encoded, &value) != nil {
			continue
		}
		set(on, attributeKey(s.Operation, name), value)
		if len(sets) == 0 {
			set(on, attributeKey("", name), value)
		}
		for _, a := range sets {
			if a.Output == name {
				set(map[string]subject{Self: on, Source: {of: on.of}, Target: {of: on.target}}[a.Of], attributeKey("", a.Attribute), value)
			}
		}
	}
}
