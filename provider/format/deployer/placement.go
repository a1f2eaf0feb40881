package deployer

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider"
)

var placementPattern = lazy.Regexp(`^(?:((?i:lx[cd]|kvm)) *: *)?([\w][\w.-]*)(?: *= *(\S+))?$`)

// translatePlacement rewrites a service's to in a bundle's syntax.
func (t *translator) translatePlacement(f *document.Field) {
	to := f.Value.Get("to")
	entries := document.OneOrMore(to)
	if len(entries) == 0 {
		return
	}
	units, counted := t.units[f.Key]
	if counted && len(entries) > units {
		t.notice(to.At, "service %s has %d units, so the last %d of its to entries do nothing", f.Key, units, len(entries)-units)
		entries = entries[:units]
	}
	list := &document.Node{Kind: document.List, At: to.At}
	for i, entry := range entries {
		list.Items = append(list.Items, t.translateTarget(f.Key, i, entry))
	}
	if len(entries) < units {
		// A bundle repeats its last entry for the remaining units, but juju-deployer gives them new machines.
		t.notice(to.At, "service %s has more units than to entries: as in juju-deployer, each of the last %d gets a new host", f.Key, units-len(entries))
		list.Items = append(list.Items, document.NewString(provider.NewHost, to.At))
	}
	f.Value = document.With(f.Value, "to", list)
}

// translateTarget rewrites the to entry of one unit. Syntax that only bundles have is left unchanged.
func (t *translator) translateTarget(service string, unit int, entry *document.Node) *document.Node {
	written := strings.TrimSpace(entry.Text)
	if len(entry.Fields) == 1 {
		written = entry.Fields[0].Key + ":" + entry.Fields[0].Value.Text // lxc: nodes=2, with a space
	}
	parts := placementPattern().FindStringSubmatch(written)
	if parts == nil {
		return entry
	}
	container := strings.ToLower(parts[1])
	name := parts[2]
	value := parts[3]
	target := provider.Target{Container: provider.ContainerType(strings.Replace(container, "lxc", "lxd", 1)), Name: name}
	units, isService := t.units[name]
	switch directive := strings.ToLower(name); {
	case value != "" && (directive == "zone" || directive == "maas"):
		if container != "" {
			t.notice(entry.At, "service %s: as in juju-deployer, %s puts the unit on the machine itself, in no container", service, written)
		}
		target = provider.Target{Zone: value}
		if directive == "maas" {
			hostname, _, _ := strings.Cut(value, ".")
			target = provider.Target{Name: t.declareMachine(hostname, "maas-name="+hostname, entry.At)}
		}
	case value != "" || isService && !t.declared[name]:
		index, err := strconv.Atoi(cmp.Or(value, strconv.Itoa(unit)))
		switch {
		case err != nil || index < 0:
			t.Add(entry.At, "service %s: %q is not a placement: write SERVICE, SERVICE=N, maas=HOST or zone=NAME, alone or after lxc: or kvm:", service, written)
			target = provider.Target{}
		case isService && units > 0 && index >= units:
			t.notice(entry.At, "service %s: %s has no unit %d, so as in juju-deployer unit %d gets a new host and no container", service, name, index, unit)
			target = provider.Target{}
		default:
			target.Unit, target.HasUnit = index, true
		}
	case name == "0" && !t.declared[name]:
		t.notice(entry.At, "machine 0 was Juju's bootstrap node; here it is a host like any other, unless --map-machines names its machine")
		t.declareMachine(name, "", entry.At)
	}
	return document.NewString(target.String(), entry.At)
}

// declareMachine adds a machine that a to entry implies, and returns its key.
func (t *translator) declareMachine(key, constraints string, at document.Position) string {
	if _, isService := t.units[key]; isService {
		key += "-host"
	}
	if !t.declared[key] {
		body := &document.Node{Kind: document.Map, At: at, Fields: []document.Field{{Key: "constraints", Value: document.NewString(constraints, at), At: at}}}
		t.declared[key] = true
		t.machines = append(t.machines, document.Field{Key: key, Value: body, At: at})
	}
	return key
}
