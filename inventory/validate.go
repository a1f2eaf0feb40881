package inventory

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
)

// The limits of a fleet and of one machine.
const (
	MaxMachines   = 250_000
	MaxZones      = 10_000
	MaxCores      = 65_536 // also of physical cores and sockets
	MaxMem        = PiB
	MaxListLength = 4096 // of disks, tags, spaces, features, NICs, GPUs and warnings
	MaxNameLength = 255  // in bytes: of a name, zone, tag, address and the like
	MaxNoteLength = 4096 // in bytes: of a warning or a reason
)

// ErrTooManyMachines is for readers that stop as soon as a fleet passes MaxMachines.
var ErrTooManyMachines = fmt.Errorf("the fleet is over the limit of %d machines", MaxMachines)

// NameKey is equal for two names of the same machine: host names have no letter case.
func NameKey(name string) string { return strings.ToLower(name) }

// Validate checks what every machine must satisfy, whichever way it arrives.
// Its error is a document.Mistakes.
func Validate(machines []Machine) error {
	return ValidateAt(machines, func(int) document.Position { return document.Position{} }).Err()
}

// ValidateAt is Validate for machines that came from a file. It calls at,
// with a machine's index, only when it has a mistake to place.
func ValidateAt(machines []Machine, at func(int) document.Position) document.Mistakes {
	var mistakes document.Mistakes
	if len(machines) > MaxMachines {
		mistakes.Add(at(MaxMachines), "%v", ErrTooManyMachines)
		return mistakes
	}
	firstWithName := make(map[string]int, len(machines))
	zones, kinds := map[string]bool{}, map[DomainKind]bool{}
	checker := newMachineChecker()
	for i := range machines {
		m := &machines[i]
		zones[m.Zone] = true
		if len(zones) > MaxZones {
			mistakes.Add(at(i), "the fleet is over the limit of %d zones", MaxZones)
			return mistakes
		}
		found := checker.check(m)
		if m.Domains != nil && len(*found) == 0 {
			for kind := range m.Domains {
				kinds[kind] = true
			}
			if len(kinds) > MaxDomainKinds {
				mistakes.Add(at(i), "the fleet is over the limit of %d kinds of domain", MaxDomainKinds)
				return mistakes
			}
		}
		key := NameKey(m.Name)
		if first, taken := firstWithName[key]; !taken {
			firstWithName[key] = i
		} else if key != "" {
			found.add("the name is also that of %s", describeEntry(first, at(first)))
		}
		for _, problem := range *found {
			mistakes.Add(at(i), "%s: %s", m.Label(i), problem)
		}
	}
	return mistakes
}

// Label names the machine in a message, by its index in a list if it has no name.
func (m *Machine) Label(index int) string {
	if m.Name == "" {
		return "machine number " + strconv.Itoa(index+1)
	}
	return fmt.Sprintf("machine %.*q", MaxNameLength, m.Name)
}

func describeEntry(index int, at document.Position) string {
	entry := "machine number " + strconv.Itoa(index+1)
	if at.Line > 0 {
		entry += ", on line " + strconv.Itoa(at.Line)
	}
	return entry
}

// machineChecker validates machines one at a time. It copies each into one buffer, whose fields
// it has looked up beforehand: a reflective lookup for each machine would cost more than the checks.
type machineChecker struct {
	buffer Machine
	values []reflect.Value // the fields of buffer
	found  problems
}

func newMachineChecker() *machineChecker {
	c := &machineChecker{values: make([]reflect.Value, len(machineFields))}
	for i := range c.values {
		c.values[i] = reflect.ValueOf(&c.buffer).Elem().Field(i)
	}
	return c
}

// check returns the machine's problems, which the next call overwrites.
func (c *machineChecker) check(m *Machine) *problems {
	c.buffer = *m
	c.found = c.found[:0]
	if strings.TrimSpace(m.Name) == "" {
		c.found.add("it has no name")
	}
	for i, value := range c.values {
		field := &machineFields[i]
		field.validate(&c.found, field.Key, value)
	}
	if m.CordonReason != "" && !m.Cordoned {
		c.found.add("it has a cordon-reason, but is not cordoned: add cordoned: true")
	}
	if details := len(m.Hardware.OrZero().DiskDetails); details > 0 && details != len(m.Disks) {
		c.found.add("disk-details has %d entries and disks has %d, but they describe the same disks", details, len(m.Disks))
	}
	return &c.found
}
