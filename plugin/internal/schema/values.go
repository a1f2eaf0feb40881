package schema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// ClosedSet is a string type with a fixed list of values, which a later version may add to.
type ClosedSet struct {
	name string
	// parse returns a value's canonical spelling, or fails if this program does not know the value.
	parse func(string) (string, error)
}

// closedSets holds the closed sets that a request can use, by Go type. Their names are part of the protocol.
var closedSets = map[reflect.Type]*ClosedSet{
	reflect.TypeFor[provider.Spread]():        closedSet("zone-spread", provider.ParseSpread),
	reflect.TypeFor[provider.Deployer]():      closedSet("deployer", oneOf(provider.DeployerJuju, provider.DeployerBerth)),
	reflect.TypeFor[provider.ContainerType](): closedSet("container-type", oneOf(provider.LXD, provider.KVM)),
	reflect.TypeFor[provider.Erase]():         closedSet("erase", provider.ParseErase),
	reflect.TypeFor[inventory.Arch]():         closedSet("architecture", inventory.ParseArch),
	reflect.TypeFor[inventory.Platform]():     closedSet("platform", inventory.ParsePlatform),
	reflect.TypeFor[constraints.Key]():        closedSet("constraint", parseKey),
}

func closedSet[T ~string](name string, parse func(string) (T, error)) *ClosedSet {
	return &ClosedSet{name, func(text string) (string, error) {
		value, err := parse(text)
		return string(value), err
	}}
}

var errUnknownValue = errors.New("unknown value")

func oneOf[T ~string](values ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		if !slices.Contains(values, T(text)) {
			return "", errUnknownValue
		}
		return T(text), nil
	}
}

func parseKey(text string) (constraints.Key, error) {
	value, err := constraints.Parse(text + "=")
	if err != nil || len(value.Terms()) != 1 {
		return "", errUnknownValue
	}
	return value.Terms()[0].Key, nil
}

// ClosedSetOf returns nil for a type that is not a closed set.
func ClosedSetOf(t reflect.Type) *ClosedSet { return closedSets[t] }

// Value describes one of the set's values, which this program need not know.
func (s *ClosedSet) Value(value string) Feature {
	if canonical, err := s.parse(value); err == nil {
		value = canonical
	}
	return Feature{ID: s.name + "=" + value, Name: fmt.Sprintf("the %s %q", s.name, value)}
}

// ConstraintValues calls use with each key in some constraints, and with each of their words that is from a closed set.
func ConstraintValues(v constraints.Value, use func(set *ClosedSet, value string)) {
	for _, term := range v.Terms() {
		use(closedSets[reflect.TypeFor[constraints.Key]()], string(term.Key))
		var set *ClosedSet
		switch term.Key {
		case constraints.Arch, constraints.ArchIn:
			set = closedSets[reflect.TypeFor[inventory.Arch]()]
		case constraints.Platform:
			set = closedSets[reflect.TypeFor[inventory.Platform]()]
		default:
			continue
		}
		for _, word := range term.Words {
			use(set, word)
		}
	}
}

func knownValue(name, value string) bool {
	for _, set := range closedSets {
		if set.name == name {
			_, err := set.parse(value)
			return err == nil
		}
	}
	return false
}
