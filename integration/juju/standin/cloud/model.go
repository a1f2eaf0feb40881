//go:build integration

// Package cloud is the state and the rules of the stand-in for juju.
package cloud

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Controller is the name of the one controller.
const Controller = "maas-1"

// ErrCut means that a change was made, and the connection then lost.
var ErrCut = errors.New("cut off")

// Model is a Juju model on a MAAS.
type Model struct {
	Name         string
	Nodes        map[string]string // MAAS's host names, by system id
	Machines     map[string]*Machine
	Applications map[string]*Application
	Relations    [][2]string
	Sequence     map[string]int

	// Swap gives another system id than the one asked for, once.
	Swap map[string]string
	// CutAfter, unless 0, is how many changes are made before the caller is killed.
	CutAfter int
	Log      []string // the changes
}

// Machine is a machine or a container.
type Machine struct {
	InstanceID, Base, Constraints, Failure string
	Looks                                  int // how many more statuses show it as pending
	Disks                                  bool
}

// Application is a deployed charm, with the keys that a bundle has for it.
type Application struct {
	Charm       string            `yaml:"charm"`
	Channel     string            `yaml:"channel,omitempty"`
	Base        string            `yaml:"base,omitempty"`
	Constraints string            `yaml:"constraints,omitempty"`
	Options     map[string]any    `yaml:"options,omitempty"`
	Storage     map[string]string `yaml:"storage,omitempty"`
	Annotations map[string]string `yaml:"annotations,omitempty"`
	Count       int               `yaml:"num_units,omitempty"`
	To          []string          `yaml:"to,omitempty"`
	Units       map[string]string `yaml:"-"` // the machine of each
}

func (m *Model) next(sequence string) string {
	m.Sequence[sequence]++
	return strconv.Itoa(m.Sequence[sequence] - 1)
}

func (m *Model) changed(format string, args ...any) error {
	if m.Log = append(m.Log, fmt.Sprintf(format, args...)); len(m.Log) == m.CutAfter {
		return ErrCut
	}
	return nil
}

// Do carries out a command, and returns what Juju would print.
func (m *Model) Do(verb string, args []string, flags map[string]string) (string, error) {
	switch verb {
	case "status":
		return m.status(flags["--format"])
	case "export-bundle":
		return m.export()
	case "add-machine":
		id, err := m.addMachine(args[0], flags["--base"], flags["--constraints"])
		if err != nil {
			return "", err
		}
		return "created machine " + id + "\n", m.changed("add-machine %s", args[0])
	case "remove-machine":
		within := func(id string) bool { return strings.HasPrefix(id+"/", args[0]+"/") }
		maps.DeleteFunc(m.Machines, func(id string, _ *Machine) bool { return within(id) })
		for _, app := range m.Applications {
			maps.DeleteFunc(app.Units, func(_, id string) bool { return within(id) })
		}
		return "", m.changed("remove-machine %s", args[0])
	case "deploy":
		return "", m.deploy(args[0], flags["--map-machines"])
	case "relate":
		return "", m.relate([2]string(args))
	}
	app := m.Applications[args[0]]
	switch {
	case app == nil:
		return "", fmt.Errorf("application %q not found", args[0])
	case verb == "add-unit":
		return "", m.addUnit(args[0], flags["--to"])
	case verb == "set-constraints":
		app.Constraints = strings.Join(args[1:], " ")
		return "", errors.Join(checkConstraints(app.Constraints), m.changed("set-constraints %s", args[0]))
	case verb == "config":
		var options map[string]map[string]any
		if err := readYAML(flags["--file"], &options); err != nil {
			return "", err
		}
		maps.Copy(app.Options, options[args[0]])
		return "", m.changed("config %s %v", args[0], slices.Sorted(maps.Keys(options[args[0]])))
	}
	return "", fmt.Errorf("%q is not a juju command", verb)
}

func readYAML(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return yaml.Unmarshal(text, into)
}

func (m *Model) addMachine(placement, base, constraints string) (string, error) {
	machine := &Machine{Base: cmp.Or(base, "ubuntu@24.04"), Constraints: constraints}
	inUse := func() bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(m.Machines)), func(o *Machine) bool { return o.InstanceID == machine.InstanceID })
	}
	if _, host, overSSH := strings.Cut(placement, "@"); overSSH && strings.HasPrefix(placement, "ssh:") {
		if machine.InstanceID = "manual:" + host; inUse() {
			return "", errors.New("machine is already provisioned")
		}
	} else {
		asked := strings.TrimPrefix(placement, "system-id=")
		machine.InstanceID, machine.Looks = cmp.Or(m.Swap[asked], asked), 2
		if delete(m.Swap, asked); m.Nodes[machine.InstanceID] == "" || inUse() {
			machine.InstanceID = ""
			machine.Failure = "failed to acquire node: No available machine matches constraints: [('system_id', ['" + asked + "'])]\n(resolved to: none)"
		}
	}
	id := m.next("machine")
	m.Machines[id] = machine
	return id, checkConstraints(constraints)
}

func (m *Model) addUnit(name, to string) (err error) {
	app := m.Applications[name]
	needsDisks := slices.ContainsFunc(slices.Collect(maps.Values(app.Storage)), func(s string) bool { return strings.HasPrefix(s, "maas") })
	kind, id, inContainer := strings.Cut(to, ":")
	switch {
	case to == "" || strings.HasPrefix(to, "system-id="):
		if id, err = m.addMachine(to, app.Base, app.Constraints); err != nil {
			return err
		}
		m.Machines[id].Disks = needsDisks
	case needsDisks:
		return errors.New(`"maas" storage provider does not support dynamic storage`)
	case inContainer && kind == "lxd" && m.Machines[id] != nil:
		id += "/lxd/" + m.next(id+"/lxd")
		m.Machines[id] = &Machine{InstanceID: "juju-" + strings.ReplaceAll(id, "/", "-"), Base: cmp.Or(app.Base, "ubuntu@24.04")}
	case m.Machines[to] == nil:
		return fmt.Errorf("machine %s not found", to)
	case app.Base != "" && m.Machines[to].Base != app.Base:
		return errors.New("base does not match")
	default:
		id = to
	}
	app.Units[name+"/"+m.next(name)] = id
	return m.changed("add-unit %s", name)
}

func (m *Model) relate(ends [2]string) error {
	for i, end := range ends {
		name, _, explicit := strings.Cut(end, ":")
		if m.Applications[name] == nil {
			return fmt.Errorf("application %q not found", name)
		}
		if !explicit {
			ends[i] += ":juju-info"
		}
	}
	if slices.Sort(ends[:]); slices.Contains(m.Relations, ends) {
		return errExists
	}
	m.Relations = append(m.Relations, ends)
	return m.changed("relate %s %s", ends[0], ends[1])
}

var errExists = errors.New("cannot add relation (already exists)")
