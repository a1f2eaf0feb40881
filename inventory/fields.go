package inventory

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Field is what the struct tags of Machine, or of one of its parts, say about a field.
type Field struct {
	// Key is the field's name in JSON and in fleet files.
	Key string
	// Index is its position in the struct, for reflect.Value.Field.
	Index int
	// SelfReported is set on the fields of Machine that its own agent or probe may fill in.
	SelfReported bool
	// Derived is set on those that berth works out.
	Derived bool
	// Check applies to the value, or to each entry of a list.
	Check Check
	// Parse, if set, gives the one spelling of a text that has several.
	Parse func(string) (string, error)

	validate validator
}

// machineFields is built as the program starts, so a field with a missing or wrong tag fails every test at once.
var machineFields = FieldsOf(reflect.TypeFor[Machine]())

// FieldsOf describes the fields of Machine, or of a struct that it holds, in the order of
// their declaration. It panics if one lacks a tag.
func FieldsOf(structure reflect.Type) []Field {
	var fields []Field
	for declared := range structure.Fields() {
		field, err := readField(declared, structure == reflect.TypeFor[Machine]())
		if err != nil {
			panic(fmt.Sprintf("field %s of %s: %v", declared.Name, structure, err))
		}
		fields = append(fields, field)
	}
	return fields
}

func readField(declared reflect.StructField, needsReporter bool) (Field, error) {
	key, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
	if key == "" || key == "-" {
		return Field{}, errors.New("it needs a name in its json tag")
	}
	reporter := declared.Tag.Get("from")
	if needsReporter && reporter != "self" && reporter != "source" && reporter != "berth" {
		return Field{}, errors.New(`it needs the tag from:"self", from:"source" or from:"berth"`)
	}
	check := Check(declared.Tag.Get("check"))
	rule, known := ruleFor(check)
	if !known {
		return Field{}, fmt.Errorf("its check tag is %q, which ruleFor does not list", check)
	}
	checked, validate := declared.Type, rule.validate
	if checked.Kind() == reflect.Slice {
		checked, validate = checked.Elem(), eachEntry(validate)
	}
	if !rule.fits(checked) {
		return Field{}, fmt.Errorf("the check %q does not fit a %s", check, checked)
	}
	return Field{
		Key: key, Index: declared.Index[0], SelfReported: reporter == "self", Derived: reporter == "berth",
		Check: check, Parse: rule.parse, validate: validate,
	}, nil
}

// SelfReported keeps only what a machine may say of itself. Every other field is for sources and operators to say.
func (m Machine) SelfReported() Machine {
	value := reflect.ValueOf(&m).Elem()
	for _, field := range machineFields {
		if !field.SelfReported {
			value.Field(field.Index).SetZero()
		}
	}
	return m
}

var derivedFields = slices.DeleteFunc(slices.Clone(machineFields), func(field Field) bool { return !field.Derived })

// ClearDerived makes a machine that berth has listed a plain report again.
func (m *Machine) ClearDerived() {
	value := reflect.ValueOf(m).Elem()
	for i := range derivedFields {
		value.Field(derivedFields[i].Index).SetZero()
	}
	if slices.ContainsFunc(m.Uses, func(u Use) bool { return u.Accepted }) {
		m.Uses = unaccepted(m.Uses)
	}
}

var parsedFields = slices.DeleteFunc(slices.Clone(machineFields), func(field Field) bool { return field.Parse == nil })

// Normalize rewrites the machine's architecture, base, platform and domains the way berth
// compares them. The error names each one that it could not read and left as it was.
func (m *Machine) Normalize() error {
	var failures []error
	machine := reflect.ValueOf(m).Elem()
	for i := range parsedFields {
		field := &parsedFields[i]
		value := machine.Field(field.Index)
		if value.String() == "" {
			continue
		}
		text, err := field.Parse(value.String())
		if err != nil {
			failures = append(failures, err)
		} else if text != value.String() {
			value.SetString(text)
		}
	}
	if m.Domains != nil {
		var err error
		m.Domains, err = m.Domains.Normalized()
		if err != nil {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
