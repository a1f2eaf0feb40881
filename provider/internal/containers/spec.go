package containers

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
)

// Specs turns a model's hosts and containers into the LXD instances that they are.
type Specs struct {
	model                *provider.Model
	sshKeys              []string
	hostConstraints      map[string]constraints.Value
	containerConstraints map[string]constraints.Value
	containers           map[string][]*provider.Container // by host
}

// NewSpecs indexes a model. sshKeys go into each instance that is made from a spec.
func NewSpecs(model *provider.Model, sshKeys []string) *Specs {
	return &Specs{model, sshKeys, model.HostConstraints(), model.ContainerConstraints(), byHost(model)}
}

// Host is the spec of a host from an LXD source.
func (s *Specs) Host(h *provider.Host) lxdstate.InstanceSpec {
	instance := h.Instance
	if h.Guest == nil {
		instance.AddProfiles(s.model.Settings.Profiles)
		return lxdstate.InstanceSpec{Name: h.InstanceID, Goal: lxdstate.Keep, Profiles: instance.Profiles}
	}
	if h.Guest.Type == provider.LXD {
		for _, c := range s.containers[h.ID] {
			instance.AddProfiles(profiles.ForNested(c.Profiles))
		}
	}
	spec := s.owned(h.Machine, "host "+h.ID, &instance, s.hostConstraints[h.ID])
	spec.VM, spec.Member = h.Guest.Type == provider.KVM, h.Guest.Member
	spec.Cores, spec.Mem, spec.RootDisk = h.Guest.Cores, h.Guest.Mem, h.Guest.RootDisk
	return spec
}

// container is the spec of one that berth makes, once it has its InstanceID.
func (s *Specs) container(c *provider.Container) lxdstate.InstanceSpec {
	asked := s.containerConstraints[c.ID]
	number := func(key constraints.Key) uint64 {
		term, _ := asked.Get(key)
		return term.Number
	}
	spec := s.owned(c.InstanceID, "container "+c.ID, &c.Instance, asked)
	spec.VM, spec.Cores = c.IsVM(asked), int(number(constraints.Cores))
	spec.Mem, spec.RootDisk = inventory.Size(number(constraints.Mem)), inventory.Size(number(constraints.RootDisk))
	return spec
}

// owned is what all the instances that berth makes have in common.
func (s *Specs) owned(name, what string, i *provider.Instance, asked constraints.Value) lxdstate.InstanceSpec {
	word := func(key constraints.Key) string { return strings.Join(asked.Words(key), ",") }
	return lxdstate.InstanceSpec{
		Name: name, Goal: lxdstate.Keep, Profiles: i.Profiles, Description: what + " of berth's model " + s.model.Name,
		Base: i.Base, Image: word(constraints.ImageID), Pool: word(constraints.RootDiskSource), SSHKeys: s.sshKeys,
		// Until its first apply a model has no mark, and nothing in LXD is its own.
		Owner: cmp.Or(s.model.Owner, "nobody yet"),
	}
}

// adoptedSpec is the spec of a container that a deploy tool made, if it has profiles to be attached.
func adoptedSpec(c *provider.Container) (_ lxdstate.InstanceSpec, attach bool) {
	name := nameInTool(c)
	return lxdstate.InstanceSpec{Name: name, Goal: lxdstate.Keep, Profiles: c.Profiles}, name != "" && len(c.Profiles) > 0
}

// nameInTool is the LXD instance that a deploy tool made for a container, or "" if none is known.
func nameInTool(c *provider.Container) string {
	switch {
	case c.State == provider.Confirmed && !c.Owned:
		return c.InstanceID
	case c.State == provider.Confirmed || c.State == provider.Reserved:
		return ""
	}
	return c.KnownAs
}

var notInInstanceName = lazy.Regexp(`[^a-z0-9]+`)

// instanceName gives a container a name that LXD allows and that is not taken.
func instanceName(model, id string, taken map[string]bool) string {
	stem := notInInstanceName().ReplaceAllString(strings.ToLower(fmt.Sprintf("berth-%.24s-%s", model, id)), "-")
	stem = strings.TrimRight(stem[:min(len(stem), 55)], "-")
	name := stem
	for n := 2; taken[name]; n++ {
		name = stem + "-" + strconv.Itoa(n)
	}
	return name
}

// ProfilesNamed returns those of all the profiles that are named, in their order.
func ProfilesNamed(all []profiles.Profile, names []string) []profiles.Profile {
	named := layout.SetOf(names)
	return slices.DeleteFunc(slices.Clone(all), func(p profiles.Profile) bool { return !named[p.Name] })
}

func byHost(model *provider.Model) map[string][]*provider.Container {
	containers := map[string][]*provider.Container{}
	for i := range model.Containers {
		c := &model.Containers[i]
		containers[c.Host] = append(containers[c.Host], c)
	}
	return containers
}

func byMachine(model *provider.Model) map[string][]*provider.Container {
	containers, onHost := map[string][]*provider.Container{}, byHost(model)
	for _, h := range model.Hosts {
		containers[h.Machine] = onHost[h.ID]
	}
	return containers
}
