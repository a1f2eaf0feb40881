// Package world is the Juju model behind the stand-in for Juju's Terraform provider. It is kept in a file, which tests fill and read.
package world

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Variable names the file.
const Variable = "JUJU_STANDIN_WORLD"

// World is one model, and what its cloud has.
type World struct {
	UUID       string
	Kubernetes bool
	// Hardware holds the machines that can be added, by system id or address.
	Hardware map[string]Hardware
	// Subordinates names the applications whose charms are subordinate.
	Subordinates []string

	Machines     map[string]*Machine
	Applications map[string]*Application
	// Relations have the provider first, and both ends as APPLICATION:ENDPOINT.
	Relations [][2]string
	// Remotes holds the URL of each offer that is consumed, and Offers the application of each that is made, by name.
	Remotes, Offers map[string]string
	// Next holds the next number of each sequence. Juju never uses one twice.
	Next map[string]int
	// Destroyed lists what has been removed, in order.
	Destroyed []string
}

// Hardware is a machine outside Juju. One that has a Base runs already, and only SSH can add it.
type Hardware struct{ Arch, Base string }

// Machine is a machine or a container.
type Machine struct {
	Instance, Base, Constraints string
	Annotations                 map[string]string
}

// Application is an application with its units.
type Application struct {
	Charm, Channel, Base, Constraints string
	Revision                          int64
	Trust                             bool
	Config, Bindings                  map[string]string
	// Exposure, unless nil, holds its endpoints, spaces and CIDRs.
	Exposure *[3]string
	// Units holds each unit's machine, by the unit's name.
	Units map[string]string
}

// Load reads a world.
func Load(path string) (*World, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	w := new(World)
	return w, json.Unmarshal(text, w)
}

// Save writes a world.
func (w *World) Save(path string) error {
	text, err := json.Marshal(w)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

func (w *World) next(prefix string) string {
	w.Next[prefix]++
	return prefix + strconv.Itoa(w.Next[prefix]-1)
}

// AddMachine adds a machine by a placement directive: empty, system-id=ID, ssh:ADDRESS or lxd:MACHINE.
func (w *World) AddMachine(placement string, m Machine) (string, error) {
	prefix := ""
	if host, isContainer := strings.CutPrefix(placement, "lxd:"); isContainer {
		if w.Machines[host] == nil {
			return "", fmt.Errorf("machine %s not found", host)
		}
		prefix = host + "/lxd/"
	} else if placement != "" {
		address, overSSH := strings.CutPrefix(placement, "ssh:")
		m.Instance = strings.TrimPrefix(address, "system-id=")
		hardware, known := w.Hardware[m.Instance]
		taken := slices.ContainsFunc(slices.Collect(maps.Values(w.Machines)), func(other *Machine) bool { return other.Instance == m.Instance })
		if !known || taken || overSSH != (hardware.Base != "") || !overSSH && !strings.Contains(m.Constraints+" ", "arch="+hardware.Arch+" ") {
			return "", fmt.Errorf("no available machine matches %s with %q", placement, m.Constraints)
		}
		if overSSH {
			m.Base = hardware.Base
		}
	}
	if m.Base == "" {
		m.Base = DefaultBase
	}
	id := w.next(prefix)
	w.Machines[id] = &m
	return id, nil
}

// DefaultBase is the model's.
const DefaultBase = "ubuntu@24.04"

// RemoveMachine removes a machine's units, as the provider does, and then the machine.
func (w *World) RemoveMachine(id string) error {
	for other := range w.Machines {
		if strings.HasPrefix(other, id+"/") {
			return fmt.Errorf("machine %s is hosting container %s", id, other)
		}
	}
	for _, app := range w.Applications {
		w.RemoveUnits(app, func(machine string) bool { return machine == id })
	}
	delete(w.Machines, id)
	w.Destroyed = append(w.Destroyed, "machine "+id)
	return nil
}

// AddUnit adds a unit on a machine. With none, Juju takes a new one.
func (w *World) AddUnit(name, machine string) (err error) {
	app := w.Applications[name]
	switch m := w.Machines[machine]; {
	case slices.Contains(w.Subordinates, name):
		return fmt.Errorf("cannot add a unit of the subordinate %s", name)
	case w.Kubernetes && machine == "":
	case machine == "":
		machine, err = w.AddMachine("", Machine{Base: app.Base})
	case m == nil:
		return fmt.Errorf("machine %s not found", machine)
	case m.Base != app.Base:
		return fmt.Errorf("cannot add a unit of %s to machine %s: its base is %s, not %s", name, machine, m.Base, app.Base)
	}
	app.Units[w.next(name+"/")] = machine
	return err
}

// RemoveUnits removes an application's units on the machines that on accepts.
func (w *World) RemoveUnits(app *Application, on func(machine string) bool) {
	for _, unit := range slices.Sorted(maps.Keys(app.Units)) {
		if on(app.Units[unit]) {
			delete(app.Units, unit)
			w.Destroyed = append(w.Destroyed, "unit "+unit)
		}
	}
}

// RemoveApplication removes an application with its units and relations.
func (w *World) RemoveApplication(name string) {
	w.RemoveUnits(w.Applications[name], func(string) bool { return true })
	w.Relations = slices.DeleteFunc(w.Relations, func(r [2]string) bool { return strings.HasPrefix(r[0], name+":") || strings.HasPrefix(r[1], name+":") })
	delete(w.Applications, name)
	w.Destroyed = append(w.Destroyed, "application "+name)
}
