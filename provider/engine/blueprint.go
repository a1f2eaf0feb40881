package engine

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/order"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// blueprint turns a model's hosts and containers into the LXD instances that they are.
type blueprint struct {
	model                   *provider.Model
	sshKeys                 []string
	hostAsks, containerAsks map[string]constraints.Value
	containers              map[string][]*provider.Container // by host
}

func newBlueprint(model *provider.Model, sshKeys []string) *blueprint {
	return &blueprint{model, sshKeys, model.HostConstraints(), model.ContainerConstraints(), containersByHost(model)}
}

// blueprint is that of the model that the run has last asked about.
func (r *run) blueprint(model *provider.Model) *blueprint {
	r.drawing.Lock()
	defer r.drawing.Unlock()
	if r.drawn == nil || r.drawn.model != model {
		r.drawn = newBlueprint(model, r.request.SSHKeys)
	}
	return r.drawn
}

// own starts an instance that berth makes.
func (b *blueprint) own(name, what string, i *provider.Instance, asked constraints.Value) order.Instance {
	word := func(key constraints.Key) string { return strings.Join(asked.Words(key), ",") }
	// Until its first apply a model has no mark, and nothing in LXD is its own.
	owner := b.model.Owner
	if owner == "" {
		owner = "nobody yet"
	}
	return order.Instance{
		Name: name, Goal: order.Keep, Owner: owner, Profiles: i.Profiles, Description: what + " of berth's model " + b.model.Name,
		Base: i.Base, Image: word(constraints.ImageID), Pool: word(constraints.RootDiskSource), SSHKeys: b.sshKeys,
	}
}

// host is a host from an LXD source.
func (b *blueprint) host(h *provider.Host) order.Instance {
	if h.Guest == nil {
		mapped := h.Instance
		mapped.AddProfiles(b.model.Settings.Profiles)
		return order.Instance{Name: h.InstanceID, Goal: order.Keep, Profiles: mapped.Profiles}
	}
	wearing := h.Instance
	for _, c := range b.containers[h.ID] {
		// A container can pass on only the devices and modules that it has itself.
		if h.Guest.Type == provider.LXD {
			wearing.AddProfiles(append(slices.DeleteFunc(slices.Clone(c.Profiles), func(name string) bool { return !profiles.IsBuiltin(name) }), "nesting"))
		}
	}
	want := b.own(h.Machine, "host "+h.ID, &wearing, b.hostAsks[h.ID])
	want.VM, want.Member, want.Cores, want.Mem, want.RootDisk = h.Guest.Type == provider.KVM, h.Guest.Member, h.Guest.Cores, h.Guest.Mem, h.Guest.RootDisk
	return want
}

// container is one that berth makes, once it has its InstanceID.
func (b *blueprint) container(c *provider.Container) order.Instance {
	asked := b.containerAsks[c.ID]
	number := func(key constraints.Key) uint64 {
		term, _ := asked.Get(key)
		return term.Number
	}
	want := b.own(c.InstanceID, "container "+c.ID, &c.Instance, asked)
	want.VM, want.Cores = c.IsVM(asked), int(number(constraints.Cores))
	want.Mem, want.RootDisk = inventory.Size(number(constraints.Mem)), inventory.Size(number(constraints.RootDisk))
	return want
}

var notInInstanceName = regexp.MustCompile(`[^a-z0-9]+`)

// nameContainer gives a container a name that LXD allows and that is not taken, and takes it.
func nameContainer(model, id string, taken map[string]bool) string {
	stem := notInInstanceName.ReplaceAllString(strings.ToLower(fmt.Sprintf("berth-%.24s-%s", model, id)), "-")
	stem = strings.TrimRight(stem[:min(len(stem), 55)], "-")
	name := stem
	for n := 2; taken[name]; n++ {
		name = stem + "-" + strconv.Itoa(n)
	}
	taken[name] = true
	return name
}

// profilesNamed returns, sorted, those of all the profiles that any of some lists names.
func profilesNamed(all []profiles.Profile, lists ...[]string) []profiles.Profile {
	names := setOf(slices.Concat(lists...))
	return slices.DeleteFunc(slices.Clone(all), func(p profiles.Profile) bool { return !names[p.Name] })
}
