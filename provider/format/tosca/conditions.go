package tosca

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/berth-project/berth/document"
)

// A condition is TOSCA 2.0's form of a constraint: a call that gives true or false.

// mirrored gives the operator that holds with the operands swapped, and negated the one that holds when it does not.
var (
	mirrored = map[string]string{
		equal: equal, greaterThan: lessThan, lessThan: greaterThan, greaterOrEqual: lessOrEqual, lessOrEqual: greaterOrEqual,
	}
	negated = map[string]string{
		greaterThan: lessOrEqual, lessThan: greaterOrEqual, greaterOrEqual: lessThan, lessOrEqual: greaterThan,
	}
)

// callOf returns a call's function, without its $, and its arguments. The name is empty if n is no call.
func callOf(n *document.Node) (string, []*document.Node) {
	if !isCall(n) {
		return "", nil
	}
	return strings.TrimPrefix(n.Fields[0].Key, "$"), document.OneOrMore(n.Fields[0].Value)
}

// clause is a comparison of one of a machine's properties.
type clause struct {
	property string
	comparison
}

// clausesOf converts a node_filter's condition to clauses that must all hold.
func (r *reader) clausesOf(condition *document.Node, self *node, owner string) []clause {
	name, arguments := callOf(condition)
	if slices.Contains(operators, name) && len(arguments) == 2 {
		return r.compared(name, arguments[0], arguments[1], self, owner)
	}
	before := len(r.Mistakes)
	var inner []clause
	var ends []int // of each argument's clauses in inner
	if name == "and" || name == "or" || name == "not" {
		for _, argument := range arguments {
			inner = append(inner, r.clausesOf(argument, self, owner)...)
			ends = append(ends, len(inner))
		}
	}
	eachHasOne := len(inner) > 0 && len(inner) == len(arguments) && len(slices.Compact(ends)) == len(inner) && ends[0] == 1
	switch {
	case name == "and" || name == "or" && len(arguments) == 1 || len(r.Mistakes) > before:
		return inner
	case name == "not" && eachHasOne && len(inner) == 1 && negated[inner[0].operator] != "":
		inner[0].operator = negated[inner[0].operator]
		return inner
	case name == "or" && eachHasOne && isChoice(inner):
		choice := clause{inner[0].property, comparison{operator: validValues, at: condition.At}}
		for _, c := range inner {
			choice.values = append(choice.values, c.values...)
		}
		return []clause{choice}
	}
	r.Add(condition.At, "%s: berth cannot choose a machine by this condition: it takes comparisons of a property, "+
		"$and, $or among the values of one property, and $not of a bound", owner)
	return nil
}

// isChoice reports whether each clause names values of the same property.
func isChoice(clauses []clause) bool {
	return !slices.ContainsFunc(clauses, func(c clause) bool {
		return c.property != clauses[0].property || c.operator != equal && c.operator != validValues
	})
}

// compared reads the comparison of a machine's property, on either side, with a value.
func (r *reader) compared(operator string, left, right *document.Node, self *node, owner string) []clause {
	if filteredProperty(left) == "" && mirrored[operator] != "" {
		operator, left, right = mirrored[operator], right, left
	}
	property := r.propertyName(filteredProperty(left))
	if property == "" {
		r.Add(left.At, "%s: $%s must compare a property of SELF with a value", owner, operator)
		return nil
	}
	var clauses []clause
	for _, c := range r.comparisons(mappingOf(left.At, operator, right), self, owner+": "+property) {
		clauses = append(clauses, clause{property, c})
	}
	return clauses
}

// filteredProperty returns the property of the candidate that a call in a node_filter reads, if it reads one.
// SELF is the candidate or, in a requirement, the relationship to it, whose SOURCE is the node that has the requirement.
func filteredProperty(call *document.Node) string {
	name, path := callOf(call)
	reads := name == "get_property" || name == "get_attribute" || name == "available_allocation"
	if !reads || len(path) < 2 || path[0].Text != "SELF" || path[1].Text == "SOURCE" || path[1].Text == "RELATIONSHIP" {
		return ""
	}
	return path[len(path)-1].Text
}

// validation checks a value against a condition in which $value stands for it.
type validation struct {
	*reader
	value *document.Node
	order order
	// unknown is a part of the condition that berth cannot work out, such as a function of the template's own.
	unknown *document.Node
	err     error
}

func (v *validation) holds(condition *document.Node) bool {
	name, arguments := callOf(condition)
	switch name {
	case "and", "or", "xor", "not":
		held := 0
		for _, argument := range arguments {
			if v.holds(argument) {
				held++
			}
		}
		return map[string]bool{"and": held == len(arguments), "or": held > 0, "xor": held == 1, "not": held == 0}[name]
	}
	if len(arguments) != 2 {
		v.unknown = condition
		return false
	}
	left, compare := v.operand(arguments[0])
	right, compareRight := v.operand(arguments[1])
	if compare == nil {
		compare = compareRight
	}
	if compare == nil {
		compare = v.order
	}
	switch name {
	case "has_prefix":
		return strings.HasPrefix(left.Text, right.Text)
	case "has_suffix":
		return strings.HasSuffix(left.Text, right.Text)
	case "contains":
		return strings.Contains(left.Text, right.Text)
	case "matches":
		matches, err := regexp.MatchString(right.Text, left.Text)
		if err != nil {
			v.unknown = condition
		}
		return matches
	}
	if !slices.Contains(operators, name) {
		v.unknown = condition
		return false
	}
	return !slices.ContainsFunc(v.comparisons(mappingOf(condition.At, name, right), nil, "validation"), func(c comparison) bool {
		holds, err := c.holds(strings.TrimSpace(left.Text), compare)
		v.err = cmp.Or(v.err, err)
		return !holds
	})
}

// operand gives the value of an argument, with its order if that is not the validated value's.
func (v *validation) operand(argument *document.Node) (*document.Node, order) {
	switch name, arguments := callOf(argument); {
	case name == "":
		return argument, nil
	case name == "value" && len(arguments) == 0:
		return v.value, nil
	case name == "length" && len(arguments) == 1:
		of, _ := v.operand(arguments[0])
		return document.NewString(strconv.Itoa(lengthOf(of)), argument.At), orderOf("integer")
	}
	v.unknown = argument
	return document.NewString("", argument.At), nil
}

func lengthOf(n *document.Node) int {
	return utf8.RuneCountInString(n.Text) + len(n.Items) + len(n.Fields)
}

// validate holds an input's value to a condition.
func (r *reader) validate(in *input, condition *document.Node, compare order) {
	if condition.IsNull() {
		return
	}
	v := validation{reader: r, value: in.value, order: compare}
	switch holds := v.holds(condition); {
	case v.unknown != nil:
		r.notice(v.unknown.At, "input %s is not checked: berth cannot work out its validation", in.name)
	case v.err != nil:
		r.Add(in.value.At, "input %s: %v", in.name, v.err)
	case !holds:
		r.Add(in.value.At, "input %s: %s is against its validation at %s", in.name, in.value.Describe(), condition.At)
	}
}
