// Package ansible writes a model as an Ansible inventory.
package ansible

import (
	"cmp"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

type group struct {
	Hosts    map[string]map[string]any `yaml:"hosts,omitempty"`
	Children map[string]*group         `yaml:"children,omitempty"`
}

// literal is text that Ansible must not read as a template.
type literal string

func (l literal) MarshalYAML() (any, error) {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: string(l), Style: yaml.DoubleQuotedStyle}
	if strings.Contains(string(l), "{") {
		node.Tag = "!unsafe"
	}
	return node, nil
}

var (
	invalidInGroup = lazy.Regexp(`\W`)
	// Ansible reads brackets in a host's name as a range, and a colon as a port.
	invalidInHost = lazy.Regexp(`[^\w.-]`)
)

// nameSet assigns unique names, even to things whose names are equal once sanitized.
type nameSet struct {
	byKey map[string]string
	taken map[string]bool
}

func (n nameSet) assign(key, name string) string {
	if n.byKey[key] == "" {
		for n.taken[name] {
			name += "_"
		}
		n.byKey[key] = name
		n.taken[name] = true
	}
	return n.byKey[key]
}

// The groups of the hosts and containers that a playbook must not count on.
const (
	DownGroup  = "berth_down"
	TakenGroup = "berth_taken"
)

// Write writes a YAML inventory with a group for each application and for each
// failure domain, such as zone_az1, rack_az1_r1 or power_feed_a. A unit is represented by its container once that
// has an address, and until then by its host. What is down or taken is in
// DownGroup or TakenGroup, and in no other.
func Write(w io.Writer, model *provider.Model) error {
	all := &group{Hosts: map[string]map[string]any{}, Children: map[string]*group{}}
	names := nameSet{byKey: map[string]string{}, taken: map[string]bool{"all": true, "ungrouped": true, DownGroup: true, TakenGroup: true}}
	child := func(name string) *group {
		if all.Children[name] == nil {
			all.Children[name] = &group{Hosts: map[string]map[string]any{}}
		}
		return all.Children[name]
	}
	lost := map[string]bool{}
	addToGroup := func(kind, name, member string) {
		// A group stays even if it has lost all its members, since playbooks name it.
		g := child(names.assign(kind+" "+name, invalidInGroup().ReplaceAllString(kind+name, "_")))
		if !lost[member] {
			g.Hosts[member] = nil
		}
	}
	members := map[string]string{}
	spellings := map[inventory.Domain]inventory.Domain{} // the first of each domain, since case does not count
	addHost := func(id, name string, host *provider.Host, instance provider.Instance) {
		member := names.assign("host "+id, invalidInHost().ReplaceAllString(name, "-"))
		vars := map[string]any{}
		for key, value := range map[string]string{
			"ansible_host": cmp.Or(instance.Address, name), "ansible_user": instance.SSHUser, "berth_id": id, "berth_zone": host.Zone,
			"berth_reason": cmp.Or(instance.Taken, instance.Down),
		} {
			if value != "" {
				vars[key] = literal(value)
			}
		}
		members[id] = member
		all.Hosts[member] = vars
		lost[member] = instance.Taken != "" || instance.Down != ""
		if instance.Taken != "" {
			child(TakenGroup).Hosts[member] = nil
		} else if instance.Down != "" {
			child(DownGroup).Hosts[member] = nil
		}
		if host.Zone != "" {
			addToGroup("zone_", host.Zone, member)
		}
		domains := map[inventory.DomainKind]literal{}
		for _, domain := range host.KnownDomains() {
			domain = cmp.Or(spellings[domain.Key()], domain)
			spellings[domain.Key()] = domain
			domains[domain.Kind] = literal(domain.Name)
			addToGroup(string(domain.Kind)+"_", domain.Path(), member)
		}
		if len(domains) > 0 {
			vars["berth_domains"] = domains
		}
	}
	hosts := map[string]provider.Host{}
	for _, h := range model.Hosts {
		hosts[h.ID] = h
		addHost(h.ID, h.Machine, &h, h.Instance)
	}
	for _, c := range model.Containers {
		if c.Address != "" {
			c.Taken = hosts[c.Host].Taken
			addHost(c.ID, cmp.Or(c.InstanceID, c.ID), new(hosts[c.Host]), c.Instance)
		}
	}
	for _, u := range model.Units {
		if member := cmp.Or(members[u.Container], members[u.Host]); member != "" {
			addToGroup("", u.Application(), member)
			units, _ := all.Hosts[member]["berth_units"].([]literal)
			all.Hosts[member]["berth_units"] = append(units, literal(u.Name))
		}
	}
	return writeInventory(w, all)
}

func writeInventory(w io.Writer, all *group) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	if err := encoder.Encode(map[string]*group{"all": all}); err != nil {
		return err
	}
	return encoder.Close()
}
