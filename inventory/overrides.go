package inventory

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Overrides are what an operator has set on a machine. They outlive whatever
// its source reports. A nil field leaves the source's value.
type Overrides struct {
	Zone     *string   `json:"zone,omitzero"`
	Pool     *string   `json:"pool,omitzero"`
	Tags     *[]string `json:"tags,omitzero"`
	Spaces   *[]string `json:"spaces,omitzero"`
	Features *[]string `json:"features,omitzero"`
	Address  *string   `json:"address,omitzero"`
	SSHUser  *string   `json:"ssh-user,omitzero"`
	InUse    *string   `json:"in-use,omitzero"` // "" frees a machine that something else uses
	Cordoned *bool     `json:"cordoned,omitzero"`
}

// Apply returns the machine as the operator wants it seen.
func (o Overrides) Apply(m Machine) Machine {
	override(&m.Zone, o.Zone)
	override(&m.Pool, o.Pool)
	override(&m.Tags, o.Tags)
	override(&m.Spaces, o.Spaces)
	override(&m.Features, o.Features)
	override(&m.Address, o.Address)
	override(&m.SSHUser, o.SSHUser)
	override(&m.InUse, o.InUse)
	override(&m.Cordoned, o.Cordoned)
	return m
}

func override[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// Edit returns the overrides with some reset, by their keys in JSON, and others
// set. It also lists the keys that this changes.
func (o Overrides) Edit(set Overrides, reset []string) (edited Overrides, changed []string, err error) {
	edited = o
	fields, news := reflect.ValueOf(&edited).Elem(), reflect.ValueOf(set)
	var keys []string
	for i := range fields.NumField() {
		key, _, _ := strings.Cut(fields.Type().Field(i).Tag.Get("json"), ",")
		keys = append(keys, key)
		was := fields.Field(i).Interface()
		if !news.Field(i).IsNil() || slices.Contains(reset, key) {
			fields.Field(i).Set(news.Field(i))
		}
		if !reflect.DeepEqual(was, fields.Field(i).Interface()) {
			changed = append(changed, key)
		}
	}
	for _, key := range reset {
		if !slices.Contains(keys, key) {
			return o, nil, fmt.Errorf("cannot reset %q: the keys are %s", key, strings.Join(keys, ", "))
		}
	}
	return edited, changed, nil
}
