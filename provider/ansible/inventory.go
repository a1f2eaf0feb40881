// Package ansible writes a model as an Ansible inventory.
package ansible

import (
	"cmp"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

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
	notInGroup = regexp.MustCompile(`\W`)
	// Ansible reads brackets in a host's name as a range, and a colon as a port.
	notInHost = regexp.MustCompile(`[^\w.-]`)
)

// names gives different things different names, though they may come out alike once tidied.
type names struct {
	of    map[string]string
	taken map[string]bool
}

func (n names) name(thing, tidy string) string {
	if n.of[thing] == "" {
		for n.taken[tidy] {
			tidy += "_"
		}
		n.of[thing], n.taken[tidy] = tidy, true
	}
	return n.of[thing]
}

// Write writes a YAML inventory with a group for each application and one,
// zone_NAME, for each zone. A unit's member is its container once that has an
// address, and until then the machine that it is on.
func Write(w io.Writer, model *provider.Model) error {
	all := &group{Hosts: map[string]map[string]any{}, Children: map[string]*group{}}
	named := names{map[string]string{}, map[string]bool{"all": true, "ungrouped": true}}
	join := func(kind, name, member string) {
		name = named.name(kind+" "+name, notInGroup.ReplaceAllString(kind+name, "_"))
		if all.Children[name] == nil {
			all.Children[name] = &group{Hosts: map[string]map[string]any{}}
		}
		all.Children[name].Hosts[member] = nil
	}
	members, zones := map[string]string{}, map[string]string{}
	add := func(id, name, zone string, instance provider.Instance) {
		member := named.name("host "+id, notInHost.ReplaceAllString(name, "-"))
		vars := map[string]any{}
		for key, value := range map[string]string{
			"ansible_host": cmp.Or(instance.Address, name), "ansible_user": instance.SSHUser, "berth_id": id, "berth_zone": zone,
		} {
			if value != "" {
				vars[key] = literal(value)
			}
		}
		if members[id], all.Hosts[member] = member, vars; zone != "" {
			join("zone_", zone, member)
		}
	}
	for _, h := range model.Hosts {
		zones[h.ID] = h.Zone
		add(h.ID, h.Machine, h.Zone, h.Instance)
	}
	for _, c := range model.Containers {
		if c.Address != "" {
			add(c.ID, cmp.Or(c.InstanceID, c.ID), zones[c.Host], c.Instance)
		}
	}
	for _, u := range model.Units {
		if member := cmp.Or(members[u.Container], members[u.Host]); member != "" {
			join("", u.Application(), member)
			units, _ := all.Hosts[member]["berth_units"].([]literal)
			all.Hosts[member]["berth_units"] = append(units, literal(u.Name))
		}
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	if err := encoder.Encode(map[string]*group{"all": all}); err != nil {
		return err
	}
	return encoder.Close()
}
