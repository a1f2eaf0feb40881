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
	InUse    *string   `json:"in-use,omitzero"` // in an edit, "" frees the machine; see Record.Edit
	Cordoned *bool     `json:"cordoned,omitzero"`
	// CordonReason goes when the cordon does.
	CordonReason *string `json:"cordon-reason,omitzero"`

	// Domains replace the reported ones kind by kind, and an empty name makes one unknown. In an edit, they join the earlier ones.
	Domains *Domains `json:"domains,omitzero"`

	// Hardware is nil if none is corrected. An edit sets and resets each of its keys on its own.
	Hardware *HardwareOverrides `json:"hardware,omitzero"`

	// Add and Remove amend lists, whose other words go on following the source. In an edit, they join the earlier ones.
	Add    *Labels `json:"add,omitzero"`
	Remove *Labels `json:"remove,omitzero"`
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
	override(&m.CordonReason, o.CordonReason)
	if o.Cordoned != nil && !*o.Cordoned {
		m.CordonReason = ""
	}
	m.Domains = o.applyDomains(m.Domains)
	o.Hardware.apply(&m)
	add, remove := o.Add.orZero(), o.Remove.orZero()
	m.Tags = amend(m.Tags, add.Tags, remove.Tags)
	m.Spaces = amend(m.Spaces, add.Spaces, remove.Spaces)
	m.Features = amend(m.Features, add.Features, remove.Features)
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
	if set.Cordoned != nil && !*set.Cordoned || slices.Contains(reset, "cordoned") {
		reset = append(slices.Clip(reset), "cordon-reason")
	}
	var amended []string
	if edited.Add, edited.Remove, amended, err = o.editLabels(set, reset); err != nil {
		return o, nil, err
	}
	if edited.Domains, changed, reset, err = o.editDomains(set, reset); err != nil {
		return o, nil, err
	}
	var keys []string
	editFields := func(fields, news reflect.Value) {
		for i := range fields.NumField() {
			field := fields.Field(i)
			switch field.Interface().(type) {
			case *Labels, *Domains, *HardwareOverrides:
				continue
			}
			key, _, _ := strings.Cut(fields.Type().Field(i).Tag.Get("json"), ",")
			keys = append(keys, key)
			was := field.Interface()
			if !news.Field(i).IsNil() || slices.Contains(reset, key) {
				field.Set(news.Field(i))
			}
			if !reflect.DeepEqual(was, field.Interface()) || slices.Contains(amended, key) {
				changed = append(changed, key)
			}
		}
	}
	editFields(reflect.ValueOf(&edited).Elem(), reflect.ValueOf(set))
	if o.Hardware != nil || set.Hardware != nil || len(reset) > 0 {
		hardware := o.Hardware.orZero()
		editFields(reflect.ValueOf(&hardware).Elem(), reflect.ValueOf(set.Hardware.orZero()))
		edited.Hardware = hardware.OrNil()
	}
	for _, key := range reset {
		if !slices.Contains(keys, key) {
			return o, nil, fmt.Errorf("cannot reset %q: the keys are %s, domains and domains.KIND", key, strings.Join(keys, ", "))
		}
	}
	return edited, changed, nil
}

// keys lists, by their names in JSON, the overrides that are set.
func (o Overrides) keys() []string {
	if o == (Overrides{}) {
		return nil
	}
	_, keys, _ := Overrides{}.Edit(o, nil)
	return keys
}
