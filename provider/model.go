package provider

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/constraints"
)

// Model is a named, lasting deployment.
type Model struct {
	Name     string   `json:"model"`
	Settings Settings `json:"settings,omitzero"`

	Hosts        []Host        `json:"hosts"`
	Containers   []Container   `json:"containers"`
	Units        []Unit        `json:"units"`
	Applications []Application `json:"applications"`

	Kubernetes bool       `json:"kubernetes,omitzero"`
	Relations  []Relation `json:"relations,omitempty"`
	Kept       Kept       `json:"kept,omitempty"`
	// Retired remembers one more than the highest number that was released, by
	// application, and for hosts under "". Numbers are not used twice.
	Retired map[string]int `json:"retired,omitempty"`
	// Deployment is empty until the model is imported or handed over.
	Deployment Deployment `json:"deployment,omitzero"`
	// Profiles are those that the model may name, if there are more than the built-in
	// ones. The provider sets them for layout and placement; they are never stored.
	Profiles []Profile `json:"-"`

	// Owner marks what the model holds in its sources. It is made at random, once.
	Owner string `json:"owner,omitzero"`
	// Former holds the hosts that have left the model, and whose machines their sources still hold for it.
	Former []Host `json:"former-hosts,omitempty"`
	// Dying is set on a destroyed model, which goes with the last of its former hosts.
	Dying bool `json:"dying,omitzero"`
}

// Holding lists the hosts, present and former, whose machines the model holds.
func (m *Model) Holding() []Host {
	if len(m.Former) == 0 {
		return m.Hosts
	}
	return slices.Concat(m.Hosts, m.Former)
}

// Host is a place in a model that one machine fills.
type Host struct {
	ID      string `json:"id"`
	Machine string `json:"machine,omitzero"`
	Zone    string `json:"zone,omitzero"`
	// Domains are its machine's other failure domains. The provider fills them in.
	Domains inventory.Domains `json:"domains,omitempty"`
	// Pool is its machine's resource pool, unless that is the default one. The provider fills it in.
	Pool string `json:"pool,omitzero"`
	Instance
	// Guest is set if the host's machine is an instance that berth makes.
	Guest *Guest `json:"guest,omitzero"`
	// Erase is set on a former host whose release asked for that.
	Erase Erase `json:"erase,omitzero"`

	Constraints constraints.Value `json:"constraints,omitzero"`
	// Key is what the latest request that declared this host called it.
	Key string `json:"key,omitzero"`
	// Named is set if a request or an import gave the host its ID, and unset if berth made it up.
	Named bool `json:"named,omitzero"`
	Kept  Kept `json:"kept,omitempty"`
}

// Domain is the domain of one kind that the host's machine is in.
func (h *Host) Domain(kind inventory.DomainKind) inventory.Domain {
	if kind == inventory.KindMachine && h.Guest != nil {
		return inventory.Domain{Kind: kind, Name: h.Guest.Member}
	}
	return inventory.DomainAt(kind, h.Machine, h.Zone, h.Domains)
}

// Guest is an instance on a machine that has capacity.
type Guest struct {
	Member   string         `json:"member"`
	Type     ContainerType  `json:"type"`
	Cores    int            `json:"cores"`
	Mem      inventory.Size `json:"mem"`
	RootDisk inventory.Size `json:"root-disk"`
	// ProfilePool is the storage pool that one of its profiles names for the root disk. A root-disk-source wins over it.
	ProfilePool string `json:"profile-pool,omitzero"`
}

// Container is an LXD container or a VM on a host.
type Container struct {
	ID   string        `json:"id"`
	Host string        `json:"host"`
	Type ContainerType `json:"type"`
	Instance
}

// Instance is what a deploy tool needs to use a host or a container.
type Instance struct {
	State      State          `json:"state,omitzero"`
	Base       inventory.Base `json:"base,omitzero"`
	Address    string         `json:"address,omitzero"`
	SSHUser    string         `json:"ssh-user,omitzero"`
	Source     string         `json:"source,omitzero"`
	InstanceID string         `json:"instance-id,omitzero"`
	Profiles   []string       `json:"profiles,omitempty"`
	// KnownAs is the instance id in the deploy tool that has the host, such as manual:HOST.
	KnownAs string `json:"known-as,omitzero"`
	// Condition says why it has failed, or what it waits for.
	Condition Condition `json:"condition,omitzero"`
	// Cause is the same in words. The provider fills it in on what it returns, and never reads or stores it.
	Cause string `json:"cause,omitzero"`
	// WaitingSince is when berth first saw its source deploying or releasing it, while that goes on.
	WaitingSince Time `json:"waiting-since,omitzero"`
	// Down says why it is down, and Taken who else has a host's machine. The provider fills these in too.
	Down  string `json:"down,omitzero"`
	Taken string `json:"taken,omitzero"`
	// Owned is set from just before berth takes or makes it in its source, until the source has it back.
	Owned bool `json:"owned,omitzero"`
}

// Unit is one copy of an application. Machine and Zone repeat its host's.
type Unit struct {
	Name      string `json:"unit"`
	Host      string `json:"host,omitzero"`
	Container string `json:"container,omitzero"`
	Machine   string `json:"machine,omitzero"`
	Zone      string `json:"zone,omitzero"`
	// OwnsHost is set if the unit's container got a host of its own (lxd:new),
	// which must then meet all of the application's constraints.
	OwnsHost bool `json:"owns-host,omitzero"`
	// Confirmed is set if an import found the unit where it is.
	Confirmed bool `json:"confirmed,omitzero"`
	// Down says why the unit is lost. The provider fills it in on what it returns.
	Down string `json:"down,omitzero"`
	// State is how far its operations have come, if it has any, and Cause says what they lack. The provider fills these in too.
	State State  `json:"state,omitzero"`
	Cause string `json:"cause,omitzero"`
}

// Application is the part of the unit's name before the slash.
func (u *Unit) Application() string {
	application, _, _ := strings.Cut(u.Name, "/")
	return application
}

// Number is the part of the unit's name after the slash.
func (u *Unit) Number() int {
	_, digits, _ := strings.Cut(u.Name, "/")
	n, _ := strconv.Atoi(digits)
	return n
}

// Clone returns a model whose lists and their entries can be changed without
// changing m. What the entries point to is shared: replace it, do not edit it.
func (m *Model) Clone() *Model {
	c := *m
	c.Hosts = slices.Clone(m.Hosts)
	c.Former = slices.Clone(m.Former)
	c.Containers = slices.Clone(m.Containers)
	c.Units = slices.Clone(m.Units)
	c.Applications = slices.Clone(m.Applications)
	c.Relations = slices.Clone(m.Relations)
	c.Retired = maps.Clone(m.Retired)
	return &c
}

// ModelSummary is a line in a list of models.
type ModelSummary struct {
	Name         string   `json:"model"`
	Settings     Settings `json:"settings,omitzero"`
	Applications int      `json:"applications"`
	Hosts        int      `json:"hosts"`
	Containers   int      `json:"containers"`
	Units        int      `json:"units"`
}
