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

// modelBase is what a machine gets if no base is asked for.
const modelBase = "ubuntu@24.04"

// ErrDisconnected means that a change was made, and the connection then lost.
var ErrDisconnected = errors.New("disconnected")

// Model is a Juju model on a MAAS.
type Model struct {
	Name         string
	Nodes        map[string]string // MAAS's host names, by system id
	Machines     map[string]*Machine
	Applications map[string]*Application
	Relations    [][2]string
	Sequence     map[string]int
	Juju4        bool // otherwise it is 3.6
	Constraints  string
	Consumed     map[string]string // the URLs of other models' offers, by their names here
	Charms       map[string]Charm  // any other charm exists, and takes every base and option
	SSHBases     map[string]string // by address; any other host runs the model's default base
	// AuthorizedKeys holds the file whose key add-machine left in a host's authorized_keys, by address.
	AuthorizedKeys map[string]string
	DryRuns        int

	// Swap gives another system id than the one asked for, once.
	Swap map[string]string
	// Misplace names an application whose next unit lands on the host, and not in the container that was asked for.
	Misplace string
	// KillAfter, unless 0, is how many changes are made before the caller is killed.
	KillAfter int
	Log       []string // the changes
}

// Charm is what Charmhub knows of a charm.
type Charm struct {
	Missing bool
	Base    string   // the only one that it supports, if set
	Options []string `json:",omitzero"` // the only ones that it has, if set
}

// Machine is a machine or a container.
type Machine struct {
	InstanceID, Base, Constraints, Failure string
	PendingPolls                           int // how many more statuses show it as pending
	Disks                                  bool
	Disconnected                           bool // its agent has started, and no longer reaches the controller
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
	Revision    *int              `yaml:"revision,omitempty"`
	Trust       bool              `yaml:"trust,omitempty"`
	Resources   map[string]any    `yaml:"resources,omitempty"`
	Offers      map[string]Offer  `yaml:"offers,omitempty"`
	Scale       int               `yaml:"scale,omitempty"`
	Arch        string            `yaml:"-"` // of the charm
	Count       int               `yaml:"num_units,omitempty"`
	To          []string          `yaml:"to,omitempty"`
	Units       map[string]string `yaml:"-"` // the machine of each
}

func (m *Model) next(sequence string) string {
	m.Sequence[sequence]++
	return strconv.Itoa(m.Sequence[sequence] - 1)
}

func (m *Model) changed(format string, args ...any) error {
	m.Log = append(m.Log, fmt.Sprintf(format, args...))
	if len(m.Log) == m.KillAfter {
		return ErrDisconnected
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
		if host, inContainer := strings.CutPrefix(args[0], "lxd:"); inContainer && m.Machines[host] != nil {
			id := m.addContainer(host, "lxd", flags["--base"], flags["--constraints"])
			m.Machines[id].PendingPolls = 1
			return "created container " + id + "\n", errors.Join(m.checkConstraints(flags["--constraints"]), m.changed("add-machine %s", args[0]))
		}
		id, err := m.addMachine(args[0], flags["--base"], flags["--constraints"])
		if err != nil {
			return "", err
		}
		// With a private key, Juju logs in with it and writes authorized_keys anew, from the public key or else its default ones.
		if _, host, overSSH := strings.Cut(args[0], "@"); overSSH && flags["--private-key"] != "" {
			m.AuthorizedKeys[host] = flags["--public-key"]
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
		return "", m.deploy(args[0], flags)
	case "model-constraints":
		return m.Constraints + "\n", nil
	case "set-model-constraints":
		m.Constraints = strings.Join(args, " ")
		return "", errors.Join(m.checkConstraints(m.Constraints), m.changed("set-model-constraints"))
	case "offer":
		return "", m.offerCommand(args)
	case "grant":
		return "", m.grant(args[0], args[1], args[2])
	case "consume":
		m.Consumed[args[1]] = args[0]
		return "", nil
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
		return "", errors.Join(m.checkConstraints(app.Constraints), m.changed("set-constraints %s", args[0]))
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
	machine := &Machine{Base: cmp.Or(base, modelBase), Constraints: constraints}
	inUse := func() bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(m.Machines)), func(o *Machine) bool { return o.InstanceID == machine.InstanceID })
	}
	if _, host, overSSH := strings.Cut(placement, "@"); overSSH && strings.HasPrefix(placement, "ssh:") {
		machine.InstanceID = "manual:" + host
		machine.Base = cmp.Or(m.SSHBases[host], modelBase)
		if inUse() {
			return "", errors.New("machine is already provisioned")
		}
	} else {
		asked := strings.TrimPrefix(placement, "system-id=")
		machine.InstanceID = cmp.Or(m.Swap[asked], asked)
		machine.PendingPolls = 2
		delete(m.Swap, asked)
		if m.Nodes[machine.InstanceID] == "" || inUse() {
			machine.InstanceID = ""
			machine.Failure = "failed to acquire node: No available machine matches constraints: [('system_id', ['" + asked + "'])]\n(resolved to: none)"
		}
	}
	id := m.next("machine")
	m.Machines[id] = machine
	return id, m.checkConstraints(constraints)
}

// Namespace is the end of the model's UUID, which Juju puts in the names of its containers.
const Namespace = "3f2a1c"

func (m *Model) addContainer(host, kind, base, constraints string) string {
	id := host + "/" + kind + "/" + m.next(host+"/"+kind)
	m.Machines[id] = &Machine{InstanceID: "juju-" + Namespace + "-" + strings.ReplaceAll(id, "/", "-"), Base: cmp.Or(base, modelBase), Constraints: constraints}
	return id
}

func (m *Model) addUnit(name, to string) (err error) {
	app := m.Applications[name]
	needsDisks := slices.ContainsFunc(slices.Collect(maps.Values(app.Storage)), func(s string) bool { return strings.HasPrefix(s, "maas") })
	if m.Misplace == name {
		m.Misplace = ""
		to, _, _ = strings.Cut(strings.TrimPrefix(to, "lxd:"), "/")
	}
	kind, id, inContainer := strings.Cut(to, ":")
	switch {
	case to == "" || strings.HasPrefix(to, "system-id="):
		if id, err = m.addMachine(to, app.Base, app.Constraints); err != nil {
			return err
		}
		m.Machines[id].Disks = needsDisks
	case needsDisks:
		return errors.New(`"maas" storage provider does not support dynamic storage`)
	case inContainer && (kind == "lxd" || kind == "kvm" && !m.Juju4) && m.Machines[id] != nil:
		id = m.addContainer(id, kind, app.Base, app.Constraints)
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
		if _, remote := m.Consumed[name]; !remote && m.Applications[name] == nil {
			return fmt.Errorf("application %q not found", name)
		}
		if !explicit {
			ends[i] += ":juju-info"
		}
	}
	slices.Sort(ends[:])
	if slices.Contains(m.Relations, ends) {
		return errExists
	}
	m.Relations = append(m.Relations, ends)
	return m.changed("relate %s %s", ends[0], ends[1])
}

var errExists = errors.New("cannot add relation (already exists)")
