// Package constraints reads and writes Juju's constraints, and berth's additions to them.
package constraints

import (
	"slices"
	"strings"
)

// Key names a constraint.
type Key string

// The keys that choose machines.
const (
	Arch     Key = "arch"
	Cores    Key = "cores"
	Mem      Key = "mem"
	RootDisk Key = "root-disk"
	Tags     Key = "tags"
	Spaces   Key = "spaces"
	Zones    Key = "zones"
	Features Key = "features"
	Pool     Key = "pool"
	Platform Key = "platform"
	Name     Key = "maas-name"
)

// The keys that berth reads and keeps, but that choose no machine.
const (
	CPUPower         Key = "cpu-power"
	RootDiskSource   Key = "root-disk-source"
	Container        Key = "container"
	VirtType         Key = "virt-type"
	InstanceType     Key = "instance-type"
	InstanceRole     Key = "instance-role"
	AllocatePublicIP Key = "allocate-public-ip"
	ImageID          Key = "image-id"
	IPFamily         Key = "ip-family"
	SchedulerHints   Key = "os-scheduler-hints"
)

// VirtualMachine is the VirtType that asks for a VM instead of a container.
const VirtualMachine = "virtual-machine"

// Term is one key=value word. With neither Number nor Words it asks for
// nothing, and cancels what the key would inherit.
type Term struct {
	Key    Key
	Number uint64   // a count, or a size in MiB
	Words  []string // a list, or one name; a leading ^ forbids
}

// Empty reports whether the term asks for nothing.
func (t Term) Empty() bool { return t.Number == 0 && len(t.Words) == 0 }

func (t Term) String() string {
	value := strings.ReplaceAll(strings.Join(t.Words, ","), " ", `\ `)
	if t.Number != 0 {
		value = t.Key.Format(t.Number)
	}
	return string(t.Key) + "=" + value
}

// Value is a set of constraints, with each key at most once. It is immutable,
// and the zero Value asks for nothing.
type Value struct {
	terms []Term // in the order of the grammar
}

// Terms lists the constraints in a fixed order. The caller must not change them.
func (v Value) Terms() []Term { return v.terms }

// IsZero reports whether no key is set.
func (v Value) IsZero() bool { return len(v.terms) == 0 }

// Get returns the term for a key, and whether the key is set at all.
func (v Value) Get(key Key) (Term, bool) {
	for _, t := range v.terms {
		if t.Key == key {
			return t, true
		}
	}
	return Term{Key: key}, false
}

// Words returns the list or name given for a key.
func (v Value) Words(key Key) []string {
	t, _ := v.Get(key)
	return t.Words
}

// With returns v with a term added or replaced.
func (v Value) With(term Term) Value {
	terms := v.Without(term.Key).terms
	terms = append(terms, term)
	slices.SortFunc(terms, func(a, b Term) int { return position(a.Key) - position(b.Key) })
	return Value{terms}
}

// Without returns v with some keys unset.
func (v Value) Without(keys ...Key) Value {
	var terms []Term
	for _, t := range v.terms {
		if !slices.Contains(keys, t.Key) {
			terms = append(terms, t)
		}
	}
	return Value{terms}
}

// Inherit fills the keys that v leaves unset from wider.
func (v Value) Inherit(wider Value) Value {
	for _, t := range wider.terms {
		if _, set := v.Get(t.Key); !set {
			v = v.With(t)
		}
	}
	return v
}

// Equal reports whether both have the same terms, with lists in the same order.
func (v Value) Equal(other Value) bool {
	return slices.EqualFunc(v.terms, other.terms, func(a, b Term) bool {
		return a.Key == b.Key && a.Number == b.Number && slices.Equal(a.Words, b.Words)
	})
}

// String gives the canonical spelling, which Parse reads back.
func (v Value) String() string {
	words := make([]string, len(v.terms))
	for i, t := range v.terms {
		words[i] = t.String()
	}
	return strings.Join(words, " ")
}

// MarshalText implements encoding.TextMarshaler.
func (v Value) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *Value) UnmarshalText(text []byte) (err error) {
	*v, err = Parse(string(text))
	return err
}
