package inventory

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// maxListed bounds the entries of one list, and the keys, that a difference names.
const maxListed = 8

// leadingKeys come first in a difference: a change in them decides what may be placed where.
var leadingKeys = []string{"cordoned", "cordon-reason", "uses", "unavailable", "zone", "domains", "pool", "tags", "spaces"}

// comparedFields leaves out those that berth works out, and those that another field has in words.
var comparedFields = func() []Field {
	fields := slices.DeleteFunc(slices.Clone(machineFields), func(field Field) bool {
		return field.Derived || slices.Contains([]string{"name", "in-use", "outage"}, field.Key)
	})
	position := func(field Field) int {
		if at := slices.Index(leadingKeys, field.Key); at >= 0 {
			return at
		}
		return len(leadingKeys)
	}
	slices.SortStableFunc(fields, func(a, b Field) int { return position(a) - position(b) })
	return fields
}()

// Difference says briefly how a record has changed, with the old values and the new. It is empty if a person would see no change.
func Difference(was, now Record) string {
	before, after := was.Reconcile(), now.Reconcile()
	if parts := differences(before, after); len(parts) > 0 {
		return strings.Join(parts, "; ")
	}
	var parts []string
	for _, report := range now.Reports {
		earlier, known := was.Report(report.SourceName())
		if !known {
			parts = append(parts, "now reported by "+report.SourceName()+" too")
		} else if hidden := differences(standalone(earlier), standalone(report)); len(hidden) > 0 {
			parts = append(parts, fmt.Sprintf("no effect, since something outweighs the report of %s (%s)", report.SourceName(), strings.Join(hidden, "; ")))
		}
	}
	for _, report := range was.Reports {
		if _, stays := now.Report(report.SourceName()); !stays {
			parts = append(parts, "no longer reported by "+report.SourceName())
		}
	}
	if before.Custody != after.Custody {
		parts = append(parts, fmt.Sprintf("custody: %s -> %s", cmp.Or(before.Custody, "none"), cmp.Or(after.Custody, "none")))
	}
	return strings.Join(parts, "; ")
}

func differences(was, now Machine) (parts []string) {
	was.Source, now.Source = was.SourceName(), now.SourceName()
	before, after := reflect.ValueOf(&was).Elem(), reflect.ValueOf(&now).Elem()
	var learnt []string
	for _, field := range comparedFields {
		from, to := before.Field(field.Index), after.Field(field.Index)
		if from.IsZero() && to.IsZero() || reflect.DeepEqual(from.Interface(), to.Interface()) {
			continue
		}
		// A first probe fills in a dozen fields, and nobody needs their values here.
		if from.IsZero() && field.SelfReported && !slices.Contains(leadingKeys, field.Key) && field.Key != "features" && field.Key != "address" {
			learnt = append(learnt, field.Key)
		} else if part := describeChange(field.Key, from.Interface(), to.Interface()); part != "" {
			parts = append(parts, part)
		}
	}
	if len(learnt) > 0 {
		parts = append(parts, "now known: "+listed(learnt, ", "))
	}
	return parts
}

func describeChange(key string, from, to any) string {
	switch from := from.(type) {
	case bool:
		if from {
			return "no longer " + key
		}
		return key
	case []Use:
		return describeUses(from, to.([]Use))
	case []string:
		return describeWords(key, from, to.([]string))
	case Domains:
		return describeDomains(from, to.(Domains))
	case *Hardware:
		return describeHardware(from.OrZero(), to.(*Hardware).OrZero())
	case []NIC:
		return cmp.Or(describeWords(key, cardNames(from), cardNames(to.([]NIC))), key+" changed")
	}
	was, now := valueWords(from), valueWords(to)
	if was == now {
		return key + " changed"
	}
	return key + ": " + was + " -> " + now
}

func describeDomains(from, to Domains) string {
	var parts []string
	for _, kind := range from.Over(to).Kinds() {
		if from[kind] != to[kind] {
			parts = append(parts, describeChange(string(kind), from[kind], to[kind]))
		}
	}
	return strings.Join(parts, "; ")
}

var hardwareFields = FieldsOf(reflect.TypeFor[Hardware]())

func describeHardware(from, to Hardware) string {
	var parts []string
	for _, field := range hardwareFields {
		was := reflect.ValueOf(from).Field(field.Index).Interface()
		now := reflect.ValueOf(to).Field(field.Index).Interface()
		if reflect.DeepEqual(was, now) || field.Key == "inspection" {
			continue
		}
		switch was.(type) {
		case string, int:
			parts = append(parts, describeChange(field.Key, was, now))
		default: // too long for a line
			parts = append(parts, field.Key+" changed")
		}
	}
	return strings.Join(parts, "; ")
}

func describeUses(from, to []Use) string {
	var parts []string
	for _, use := range from {
		if !use.among(to) {
			parts = append(parts, "no longer in use: "+use.Words())
		}
	}
	for _, use := range to {
		if !slices.ContainsFunc(from, func(u Use) bool { return u.same(use) && u.Text == use.Text }) {
			parts = append(parts, "in use: "+use.Words())
		}
	}
	return strings.Join(parts, "; ")
}

// describeWords names every word that goes, however many, since it may be recorded nowhere else.
func describeWords(key string, from, to []string) string {
	var parts []string
	if dropped := amend(from, nil, to); len(dropped) > 0 {
		parts = append(parts, "dropped "+strings.Join(dropped, ","))
	}
	if added := amend(to, nil, from); len(added) > 0 {
		parts = append(parts, "added "+listed(added, ","))
	}
	switch {
	case len(parts) > 0:
		return key + ": " + strings.Join(parts, ", ")
	case key != "tags" && from == nil && to != nil:
		return key + ": unknown -> none"
	case key != "tags" && from != nil && to == nil:
		return key + ": none -> unknown"
	}
	return ""
}

func cardNames(nics []NIC) (names []string) {
	for _, nic := range nics {
		names = append(names, cmp.Or(nic.MAC, nic.Name))
	}
	return names
}

func valueWords(value any) string {
	if reflect.ValueOf(value).IsZero() {
		return "none"
	}
	switch value := value.(type) {
	case []GPU:
		return fmt.Sprint(len(value))
	case *Allocation:
		return cmp.Or(value.User, "another user")
	case *Install:
		return value.String()
	case *LXD:
		return cmp.Or(value.Version, "installed")
	case *Capacity:
		return fmt.Sprintf("%d cores, %s memory, %s disk", value.Cores, value.Mem, value.Disk)
	}
	return fmt.Sprint(value)
}

func listed(words []string, separator string) string {
	if len(words) <= maxListed {
		return strings.Join(words, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(words[:maxListed], separator), len(words)-maxListed)
}
