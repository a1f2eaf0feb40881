package deployer

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
)

var placementPattern = regexp.MustCompile(`^(?:((?i:lx[cd]|kvm)) *: *)?([\w][\w.-]*)(?: *= *(\S+))?$`)

// place rewrites a service's to as a bundle's.
func (t *translation) place(f *document.Field) {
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
		list.Items = append(list.Items, t.target(f.Key, i, entry))
	}
	if len(entries) < units {
		// Nothing is repeated here, and a bundle repeats its last entry.
		t.notice(to.At, "service %s has more units than to entries: as in juju-deployer, each of the last %d gets a new host", f.Key, units-len(entries))
		list.Items = append(list.Items, document.NewString(provider.NewHost, to.At))
	}
	f.Value = document.With(f.Value, "to", list)
}

// target rewrites the entry for one unit. What only a bundle can say is left as it is.
func (t *translation) target(service string, unit int, entry *document.Node) *document.Node {
	written := strings.TrimSpace(entry.Text)
	if len(entry.Fields) == 1 {
		written = entry.Fields[0].Key + ":" + entry.Fields[0].Value.Text // lxc: nodes=2, with a space
	}
	parts := placementPattern.FindStringSubmatch(written)
	if parts == nil {
		return entry
	}
	container, name, value := strings.ToLower(parts[1]), parts[2], parts[3]
	target := provider.Target{Container: provider.ContainerType(strings.Replace(container, "lxc", "lxd", 1)), Name: name}
	units, isService := t.units[name]
	switch directive := strings.ToLower(name); {
	case value != "" && (directive == "zone" || directive == "maas"):
		if container != "" {
			t.notice(entry.At, "service %s: as in juju-deployer, %s puts the unit on the machine itself, in no container", service, written)
		}
		if target = (provider.Target{Zone: value}); directive == "maas" {
			hostname, _, _ := strings.Cut(value, ".")
			target = provider.Target{Name: t.declare(hostname, "maas-name="+hostname, entry.At)}
		}
	case value != "" || isService && !t.declared[name]:
		var err error
		if target.Unit, err = strconv.Atoi(cmp.Or(value, strconv.Itoa(unit))); err != nil || target.Unit < 0 {
			t.Add(entry.At, "service %s: %q is not a placement: write SERVICE, SERVICE=N, maas=HOST or zone=NAME, alone or after lxc: or kvm:", service, written)
			target = provider.Target{}
		} else if target.HasUnit = true; isService && units > 0 && target.Unit >= units {
			t.notice(entry.At, "service %s: %s has no unit %d, so as in juju-deployer unit %d gets a new host and no container", service, name, target.Unit, unit)
			target = provider.Target{}
		}
	case name == "0" && !t.declared[name]:
		t.notice(entry.At, "machine 0 was Juju's bootstrap node; here it is a host like any other, unless --map-machines names its machine")
		t.declare(name, "", entry.At)
	}
	return document.NewString(target.String(), entry.At)
}

// declare adds a machine that the target implies, and returns its key.
func (t *translation) declare(key, constraints string, at document.Position) string {
	if _, isService := t.units[key]; isService {
		key += "-host"
	}
	if !t.declared[key] {
		body := &document.Node{Kind: document.Map, At: at, Fields: []document.Field{{Key: "constraints", Value: document.NewString(constraints, at), At: at}}}
		t.declared[key], t.machines = true, append(t.machines, document.Field{Key: key, Value: body, At: at})
	}
	return key
}
