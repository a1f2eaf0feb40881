//go:build integration

package cloud

import (
	"encoding/json/v2"
	"strings"

	"go.yaml.in/yaml/v3"
)

type object = map[string]any

func (m *Model) describe(machine *Machine) object {
	name, channel, _ := strings.Cut(machine.Base, "@")
	o := object{
		"base": object{"name": name, "channel": channel}, "constraints": machine.Constraints, "containers": object{},
		"instance-id": "pending", "juju-status": object{"current": "pending"}, "machine-status": object{"current": "allocating"},
	}
	machine.PendingPolls--
	switch {
	case machine.PendingPolls >= 0:
	case machine.Failure != "":
		o["juju-status"] = object{"current": "down"}
		o["machine-status"] = object{"current": "provisioning error", "message": machine.Failure}
	default:
		o["juju-status"], o["machine-status"] = object{"current": "started"}, object{"current": "running"}
		if machine.Disconnected {
			o["juju-status"] = object{"current": "down", "message": "agent is not communicating with the server"}
		}
		o["instance-id"], o["hardware"] = machine.InstanceID, "arch=amd64 cores=8 mem=65000M"
		if name := m.Nodes[machine.InstanceID]; name != "" {
			o["display-name"], o["hostname"] = name, name
		}
	}
	return o
}

func (m *Model) status(format string) (string, error) {
	machines, applications, offers := object{}, object{}, object{}
	for id, machine := range m.Machines {
		if !strings.Contains(id, "/") {
			machines[id] = m.describe(machine)
		}
	}
	for id, machine := range m.Machines {
		if host, _, inContainer := strings.Cut(id, "/"); inContainer {
			machines[host].(object)["containers"].(object)[id] = m.describe(machine)
		}
	}
	for name, app := range m.Applications {
		units := object{}
		relations := map[string][]object{}
		for unit, id := range app.Units {
			units[unit] = object{"machine": id}
		}
		for _, ends := range m.Relations {
			for i, end := range ends {
				other, _, _ := strings.Cut(ends[1-i], ":")
				if endpoint, ours := strings.CutPrefix(end, name+":"); ours {
					relations[endpoint] = append(relations[endpoint], object{"related-application": other})
				}
			}
		}
		applications[name] = object{
			"charm": app.Charm, "charm-origin": "charmhub", "charm-name": app.Charm, "charm-channel": app.Channel, "charm-rev": 12,
			"endpoint-bindings": object{"": "alpha"}, "relations": relations, "units": units,
		}
		if system, channel, known := strings.Cut(app.Base, "@"); known {
			applications[name].(object)["base"] = object{"name": system, "channel": channel}
		}
		for offer, spec := range app.Offers {
			endpoints := object{}
			for _, endpoint := range spec.Endpoints {
				endpoints[endpoint] = object{"role": "provider"}
			}
			offers[offer] = object{"application": name, "endpoints": endpoints}
		}
	}
	version := "3.6.9"
	if m.Juju4 {
		version = "4.0.5"
	}
	status := object{
		"model":    object{"name": m.Name, "controller": Controller, "type": "iaas", "version": version},
		"machines": machines, "applications": applications, "offers": offers,
	}
	if format == "json" {
		text, err := json.Marshal(status)
		return string(text), err
	}
	text, err := yaml.Marshal(status)
	return string(text), err
}
