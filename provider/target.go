package provider

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
)

// ContainerType is the kind of a container on a host. As in Juju, a KVM virtual machine counts as one.
type ContainerType string

// The container types.
const (
	LXD ContainerType = "lxd"
	KVM ContainerType = "kvm"
)

// Target says where a unit goes: one entry of a bundle's to. The zero Target is a new host.
type Target struct {
	// Container, if set, puts the unit in a new container on the host.
	Container ContainerType
	// Name is a host's key or an application. Empty means a new host.
	Name string
	// Unit is which of the application's units, if HasUnit.
	Unit    int
	HasUnit bool
	// Zone is where the new host must be.
	Zone string
	At   document.Position
}

var (
	targetPattern = lazy.Regexp(`^(?:((?i:lx[cd]|kvm)) *: *)?(?:(?i:zone) *[:=] *([^,=^]+)|([\w][\w.-]*)(?: */ *(\d{1,9}))?)$`)
	namePattern   = lazy.Regexp(`^[A-Za-z0-9][\w.-]*$`)
)

// ValidName reports whether name will do for a model, an application or a host.
func ValidName(name string) bool {
	return len(name) <= inventory.MaxNameLength && namePattern().MatchString(name)
}

// ParseTarget reads an entry of to: new, HOST, APP, APP/N or zone:NAME, each
// of which may follow lxd: or kvm:. The old lxc: is taken as lxd:.
func ParseTarget(text string) (Target, error) {
	parts := targetPattern().FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return Target{}, fmt.Errorf("%q is not a placement: write new, MACHINE, APP, APP/N or zone:NAME, with lxd: or kvm: before it for a guest", text)
	}
	t := Target{Container: ContainerType(strings.ToLower(parts[1])), Zone: parts[2], Name: parts[3]}
	if t.Container == "lxc" {
		t.Container = LXD
	}
	if unit, err := strconv.Atoi(parts[4]); err == nil {
		t.Unit, t.HasUnit = unit, true
	} else if strings.EqualFold(t.Name, "new") {
		t.Name = ""
	}
	return t, nil
}

func (t Target) String() string {
	text := t.Name
	switch {
	case t.Zone != "":
		text = "zone:" + t.Zone
	case t.Name == "":
		text = "new"
	case t.HasUnit:
		text += "/" + strconv.Itoa(t.Unit)
	}
	if t.Container != "" {
		return string(t.Container) + ":" + text
	}
	return text
}
