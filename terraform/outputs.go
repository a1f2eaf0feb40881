package terraform

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/format/juju"
	"github.com/berth-project/berth/terraform/internal/value"
)

// modelView is a model with all that its outputs are made from.
type modelView struct {
	*provider.Plan
	machines    map[string]*inventory.Machine // by name
	sourceTypes map[string]string             // by the source's name
	// containerKeys holds, by id, each container's key in the output.
	containerKeys map[string]string
}

// newModelView keeps the keys that containers have in the prior outputs, which may be nil.
func newModelView(plan *provider.Plan, prior value.Map) *modelView {
	keys := make(map[string]string, len(plan.Containers))
	// Terraform rebuilds whatever depends on a key that changes, so a container keeps its key as its units come and go.
	// Ids cannot tell which container is which, since a new one may get the id of one that was removed.
	priorUnits := value.As[value.Map](prior["units"])
	used := map[string]bool{}
	assign := func(id, key string) {
		if id != "" && key != "" && keys[id] == "" && !used[key] {
			keys[id], used[key] = key, true
		}
	}
	for _, u := range plan.Units {
		assign(u.Container, value.As[string](value.At(priorUnits[u.Name], "container_key")))
	}
	for _, u := range plan.Units {
		assign(u.Container, u.Name)
	}
	for _, c := range plan.Containers {
		assign(c.ID, c.ID)
	}
	return &modelView{Plan: plan, containerKeys: keys}
}

// describe returns a model's outputs, with what the inventory knows of its machines.
func describe(ctx context.Context, berth provider.Provider, plan *provider.Plan, prior value.Map) (value.Map, error) {
	v := newModelView(plan, prior)
	v.machines, v.sourceTypes = map[string]*inventory.Machine{}, map[string]string{}
	var names []string
	for i := range plan.Hosts {
		switch h := &plan.Hosts[i]; {
		case h.Guest != nil && h.State == provider.Planned:
			names = append(names, h.Guest.Member) // the inventory has no such instance yet
		case h.Machine != "":
			names = append(names, h.Machine)
		}
	}
	if len(names) == 0 {
		return modelFields.of(v), nil
	}
	list, err := berth.Machines(ctx, provider.MachineQuery{Names: names})
	if err != nil {
		return nil, err
	}
	for i := range list.Machines {
		v.machines[list.Machines[i].Name] = &list.Machines[i]
	}
	sources, err := berth.Sources(ctx)
	for _, source := range sources {
		v.sourceTypes[source.Name] = source.Type
	}
	return modelFields.of(v), err
}

var modelFields = fields[*modelView]{
	entriesField("hosts", "The hosts, by id.", hostFields, (*modelView).hosts),
	entriesField("containers", "The containers, by each one's first unit. A container keeps its key while it has any unit.", containerFields, (*modelView).containers),
	entriesField("units", "The units, by name.", unitFields, (*modelView).units),
	entriesField("resolved_applications", "The applications as berth has them, by name, whether from `applications` or from a bundle.", applicationFields, (*modelView).applications),
	{"resolved_options", schema.MapAttribute{Computed: true, Sensitive: true, ElementType: textMapType,
		MarkdownDescription: "Each application's options, as text."}, (*modelView).options},
	{"resolved_relations", schema.ListAttribute{Computed: true, ElementType: textListType,
		MarkdownDescription: "The relations, each a pair of `APPLICATION` or `APPLICATION:ENDPOINT`."}, (*modelView).relations},
	numberField("revision", "A number that changes whenever berth's record of the model does.", func(v *modelView) any { return v.Basis.Revision }),
}

type hostView struct {
	*provider.Host
	machine    *inventory.Machine // empty if it is not known
	sourceType string
}

func (v *modelView) hosts() map[string]hostView {
	hosts := make(map[string]hostView, len(v.Hosts))
	unknown := &inventory.Machine{}
	for i := range v.Hosts {
		h := hostView{Host: &v.Hosts[i], machine: v.machines[v.Hosts[i].Machine], sourceType: v.sourceTypes[v.Hosts[i].Source]}
		if h.machine == nil && h.Guest != nil && v.machines[h.Guest.Member] != nil {
			h.machine = &inventory.Machine{Arch: v.machines[h.Guest.Member].Arch}
		} else if h.machine == nil {
			h.machine = unknown
		}
		switch {
		case h.sourceType != "":
		case juju.SystemID(h.Host, h.machine) != "":
			h.sourceType = "maas"
		default:
			h.sourceType = inventory.ManualSource
		}
		hosts[h.ID] = h
	}
	return hosts
}

var hostFields = slices.Concat(fields[hostView]{
	textField("id", "The host's id, which is its key.", func(h hostView) string { return h.ID }),
	textField("machine", "The name of its machine.", func(h hostView) string { return h.Machine }),
	textField("zone", "Its zone.", func(h hostView) string { return h.Zone }),
	mapField("domains", "Its other failure domains, by kind.", func(h hostView) value.Map { return value.TextMap(h.Domains) }),
	textField("pool", "Its resource pool, unless that is the default one.", func(h hostView) string { return h.Pool }),
	textField("arch", "Its machine's architecture.", func(h hostView) inventory.Arch { return h.machine.Arch }),
	textField("source_type", "`maas`, `lxd` or `manual`.", func(h hostView) string { return h.sourceType }),
	textField("system_id", "Its machine's id in MAAS, if it is there. Juju or `maas_instance` can take it by that unless it is `owned`.",
		func(h hostView) string { return juju.SystemID(h.Host, h.machine) }),
	textField("constraints", "The constraints that were declared for the host itself.", func(h hostView) string { return h.Constraints.String() }),
	textField("key", "What `machines`, or the bundle, calls it.", func(h hostView) string { return h.Key }),
	boolField("named", "Whether its id was given, and not made up by berth.", func(h hostView) bool { return h.Named }),
	objectField("guest", "Set if its machine is an LXD instance that berth makes.", guestFields, func(h hostView) *provider.Guest { return h.Guest }),
}, within(instanceFields, func(h hostView) *provider.Instance { return &h.Instance }))

var guestFields = fields[*provider.Guest]{
	textField("member", "The LXD member that runs it.", func(g *provider.Guest) string { return g.Member }),
	textField("type", "`lxd` for a container, or `kvm` for a VM.", func(g *provider.Guest) provider.ContainerType { return g.Type }),
	numberField("cores", "Its CPUs.", func(g *provider.Guest) any { return value.Number(g.Cores) }),
	textField("mem", "Its memory, such as `4G`.", func(g *provider.Guest) string { return sizeText(g.Mem) }),
	textField("root_disk", "The size of its root disk.", func(g *provider.Guest) string { return sizeText(g.RootDisk) }),
	textField("profile_pool", "The storage pool that one of its profiles names.", func(g *provider.Guest) string { return g.ProfilePool }),
}

func sizeText(size inventory.Size) string {
	if size == 0 {
		return ""
	}
	return size.String()
}

var instanceFields = fields[*provider.Instance]{
	textField("state", "How far it has come, such as `reserved` or `ready`.", func(i *provider.Instance) provider.State { return i.State }),
	textField("base", "Its operating system, such as `ubuntu@24.04`.", func(i *provider.Instance) inventory.Base { return i.Base }),
	textField("address", "Where to reach it.", func(i *provider.Instance) string { return i.Address }),
	textField("ssh_user", "The user to log in as.", func(i *provider.Instance) string { return i.SSHUser }),
	textField("source", "The name of its source.", func(i *provider.Instance) string { return i.Source }),
	textField("instance_id", "Its id in that source.", func(i *provider.Instance) string { return i.InstanceID }),
	listField("profiles", "Its LXD profiles.", func(i *provider.Instance) []string { return i.Profiles }),
	textField("known_as", "Its instance id in the deploy tool that it was handed over to.", func(i *provider.Instance) string { return i.KnownAs }),
	objectField("condition", "Why it has failed, or what it waits for.", conditionFields, func(i *provider.Instance) *provider.Condition {
		if i.Condition.Reason == "" {
			return nil
		}
		return &i.Condition
	}),
	textField("cause", "The same in words.", func(i *provider.Instance) string { return i.Cause }),
	textField("waiting_since", "When its source began to deploy or release it, while that goes on.", func(i *provider.Instance) string {
		if i.WaitingSince == 0 {
			return ""
		}
		text, _ := i.WaitingSince.MarshalText() // which fails only past the year 9999
		return string(text)
	}),
	textField("down", "Why it is down, if it is.", func(i *provider.Instance) string { return i.Down }),
	textField("taken", "Who else has its machine, if anyone does.", func(i *provider.Instance) string { return i.Taken }),
	boolField("owned", "Whether berth has taken or made it in its source.", func(i *provider.Instance) bool { return i.Owned }),
}

var conditionFields = fields[*provider.Condition]{
	textField("reason", "A word that programs can test, such as `timed-out`.", func(c *provider.Condition) provider.Reason { return c.Reason }),
	textField("detail", "More about it, for people.", func(c *provider.Condition) string { return c.Detail }),
}

type containerView struct {
	*provider.Container
	constraints constraints.Value
}

func (v *modelView) containers() map[string]containerView {
	containers := make(map[string]containerView, len(v.Containers))
	if len(v.Containers) == 0 {
		return containers
	}
	asked := juju.ContainerConstraints(&v.Model)
	for i := range v.Containers {
		c := &v.Containers[i]
		containers[v.containerKeys[c.ID]] = containerView{c, asked[c.ID]}
	}
	return containers
}

var containerFields = slices.Concat(fields[containerView]{
	textField("id", "Its id in berth, such as `3/lxd/0`.", func(c containerView) string { return c.ID }),
	textField("host", "The id of its host.", func(c containerView) string { return c.Host }),
	textField("type", "`lxd` or `kvm`.", func(c containerView) provider.ContainerType { return c.Type }),
	textField("constraints", "What its applications ask of it, as Juju takes constraints, with the spaces that they are bound to.",
		func(c containerView) string { return c.constraints.String() }),
}, within(instanceFields, func(c containerView) *provider.Instance { return &c.Instance }))

type unitView struct {
	*provider.Unit
	containerKey string
}

func (v *modelView) units() map[string]unitView {
	units := make(map[string]unitView, len(v.Units))
	for i := range v.Units {
		u := &v.Units[i]
		units[u.Name] = unitView{u, v.containerKeys[u.Container]}
	}
	return units
}

var unitFields = fields[unitView]{
	textField("unit", "The unit's name, which is its key.", func(u unitView) string { return u.Name }),
	textField("application", "Its application.", unitView.Application),
	textField("host", "The id of its host.", func(u unitView) string { return u.Host }),
	textField("container", "The id of its container, if it is in one.", func(u unitView) string { return u.Container }),
	textField("container_key", "That container's key in `containers`.", func(u unitView) string { return u.containerKey }),
	textField("machine", "Its host's machine.", func(u unitView) string { return u.Machine }),
	textField("zone", "Its host's zone.", func(u unitView) string { return u.Zone }),
	boolField("owns_host", "Whether its container got a host of its own.", func(u unitView) bool { return u.OwnsHost }),
	boolField("confirmed", "Whether `berth import` found it where it is.", func(u unitView) bool { return u.Confirmed }),
	textField("down", "Why it is lost, if it is.", func(u unitView) string { return u.Down }),
	textField("state", "How far its operations have come, if a TOSCA template gave it any.", func(u unitView) provider.State { return u.State }),
	textField("cause", "What those lack.", func(u unitView) string { return u.Cause }),
}
