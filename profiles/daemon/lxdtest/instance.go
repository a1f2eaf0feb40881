package lxdtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
)

// LXD sets pendingTemplate as the last step of a creation, and clears it at the first start.
// It sets lastPower at each start and stop.
const (
	pendingTemplate = "volatile.apply_template"
	lastPower       = "volatile.last_state.power"
)

// instance is a container or a VM.
type instance struct {
	api.InstancePut
	project *Project
	member  *member
	name    string
	kind    api.InstanceType
	number  int // makes its addresses unique

	status              api.StatusCode
	created, lastStart  time.Time
	stoppedByEvacuation bool
	hasVolume           bool
	memory              Memory
}

func cloneInstance(put api.InstancePut) api.InstancePut {
	put.Config = cloneConfig(put.Config)
	put.Devices = cloneDevices(put.Devices)
	put.Profiles = append([]string{}, put.Profiles...)
	return put
}

func (p *Project) addInstance(post *api.InstancesPost, image *api.Image, m *member) error {
	if err := p.addRecord(post, image, m); err != nil {
		return err
	}
	i := p.instances[post.Name]
	i.hasVolume = true
	i.Config[pendingTemplate] = "create"
	return nil
}

// addRecord is the first half of a creation, which LXD commits before it unpacks the image.
func (p *Project) addRecord(post *api.InstancesPost, image *api.Image, m *member) error {
	switch {
	case p.instances[post.Name] != nil:
		return internalError(`Failed creating instance record: Add instance info to the database: This "instances" entry already exists`)
	case image.Type != string(post.Type):
		return internalError("Requested image's type %q doesn't match instance type %q", image.Type, post.Type)
	case !slices.Contains([]string{"", m.Architecture, map[string]string{"x86_64": "i686", "aarch64": "armv7l"}[m.Architecture]}, image.Architecture):
		return internalError("Failed creating instance record: Requested architecture is not supported by this host")
	case post.Type == api.InstanceTypeVM && !m.VMs:
		return internalError(`Failed creating instance record: Instance type "virtual-machine" is not supported on this server`)
	}
	p.server.created++
	i := &instance{
		project: p, member: m, name: post.Name, kind: post.Type, number: p.server.created,
		status: api.Stopped, created: time.Now(), lastStart: time.Unix(0, 0).UTC(), memory: idleMemory,
	}
	put := cloneInstance(post.InstancePut)
	put.Architecture = m.Architecture
	if post.Profiles == nil {
		put.Profiles = []string{"default"}
	}
	put.Config["volatile.base_image"] = image.Fingerprint
	for key, value := range image.Properties {
		put.Config["image."+key] = value
	}
	if err := i.replace(put); err != nil {
		return internalError("Failed creating instance record: Failed initialising instance: %w", err)
	}
	p.instances[post.Name] = i
	return nil
}

// replace gives the instance a new definition, or leaves it as it was and says why.
func (i *instance) replace(put api.InstancePut) error {
	changed := *i
	changed.InstancePut = cloneInstance(put)
	if err := i.project.checkProfiles(put.Profiles); err != nil {
		return err
	}
	if err := changed.checkRootDisk(); err != nil {
		return err
	}
	if i.status != api.Stopped {
		if err := changed.loadModules(); err != nil {
			return err
		}
	}
	for index, name := range changed.nics() {
		key := "volatile." + name + ".hwaddr"
		changed.Config[key] = cmp.Or(changed.Config[key], fmt.Sprintf("00:16:3e:%02x:%02x:%02x", index, i.number/256, i.number%256))
	}
	*i = changed
	i.project.server.events.instanceUpdated(i)
	return nil
}

func (p *Project) checkProfiles(names []string) error {
	for _, name := range names {
		if _, found := p.profiles[name]; !found {
			return internalError("Requested profile %q doesn't exist", name)
		}
	}
	return nil
}

func (i *instance) checkRootDisk() error {
	_, all := i.expand()
	for _, device := range all {
		if device["type"] != "disk" || device["path"] != "/" {
			continue
		}
		if !i.project.server.hasPool(device["pool"]) {
			return internalError("Failed loading storage pool: Storage pool not found")
		}
		return nil
	}
	return internalError("Failed getting root disk: No root device could be found")
}

// expand applies the profiles in order and then the instance's own definition. The last to set a key or a device wins.
func (i *instance) expand() (map[string]string, devices) {
	config, all := map[string]string{}, devices{}
	for _, name := range i.Profiles {
		maps.Copy(config, i.project.profiles[name].Config)
		maps.Copy(all, i.project.profiles[name].Devices)
	}
	maps.Copy(config, i.Config)
	maps.Copy(all, i.Devices)
	return config, cloneDevices(all)
}

func (i *instance) nics() []string {
	_, all := i.expand()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return all[name]["type"] != "nic" })
}

func (i *instance) loadModules() error {
	config, _ := i.expand()
	for module := range strings.SplitSeq(config["linux.kernel_modules"], ",") {
		module = strings.TrimSpace(module)
		if slices.Contains(i.member.MissingModules, module) {
			return internalError("Failed to load kernel module '%s'", module)
		}
	}
	return nil
}

func (i *instance) start() error {
	if i.status != api.Stopped {
		return internalError("The instance is already running")
	}
	if !i.hasVolume {
		return internalError("Instance storage pool not found")
	}
	if err := i.loadModules(); err != nil {
		return err
	}
	i.boot()
	return nil
}

// boot gives each start a later millisecond than the last, as the time that a real one takes does.
func (i *instance) boot() {
	i.status = api.Running
	i.Config[lastPower] = "RUNNING"
	delete(i.Config, pendingTemplate)
	i.lastStart = time.UnixMilli(max(time.Now().UnixMilli(), i.lastStart.UnixMilli()+1)).UTC()
}

func (i *instance) stop() error {
	if i.status == api.Stopped {
		return internalError("The instance is already stopped")
	}
	i.status = api.Stopped
	i.Config[lastPower] = "STOPPED"
	return nil
}

func (i *instance) freeze() error {
	if i.status == api.Stopped {
		return internalError("The container isn't running")
	}
	i.status = api.Frozen
	return nil
}

func (i *instance) unfreeze() error {
	if i.status != api.Frozen {
		return internalError("The container is already running")
	}
	i.status = api.Running
	return nil
}

func (i *instance) remove() error {
	if config, _ := i.expand(); shared.IsTrue(config["security.protection.delete"]) {
		return internalError("Container is protected")
	}
	if i.project.instances[i.name] == i {
		delete(i.project.instances, i.name)
	}
	return nil
}

func (i *instance) moveTo(m *member) {
	i.member = m
	if i.status != api.Stopped {
		i.boot()
	}
}

func (i *instance) render() api.Instance {
	shown := api.Instance{
		Name: i.name, Type: string(i.kind), Project: i.project.name, Location: "none",
		Status: i.status.String(), StatusCode: i.status, CreatedAt: i.created, LastUsedAt: i.lastStart,
	}
	shown.SetWritable(cloneInstance(i.InstancePut))
	shown.ExpandedConfig, shown.ExpandedDevices = i.expand()
	if i.project.server.clustered {
		shown.Location = i.member.Name
	}
	return shown
}

// state gives each NIC an address at once, where a real instance takes a moment to get its lease.
func (i *instance) state() *api.InstanceState {
	state := &api.InstanceState{Status: i.status.String(), StatusCode: i.status}
	if i.status == api.Stopped {
		return state
	}
	state.Memory.Usage = int64(i.memory.Anonymous+i.memory.Cache) << 20
	state.Network = map[string]api.InstanceStateNetwork{
		"lo": {Type: "loopback", Addresses: []api.InstanceStateNetworkAddress{{Family: "inet", Address: "127.0.0.1", Scope: "local"}}},
	}
	for index, name := range i.nics() {
		address := fmt.Sprintf("10.%d.%d.%d", 77+index, i.number/250, 2+i.number%250)
		state.Network[name] = api.InstanceStateNetwork{
			Type: "broadcast", Hwaddr: i.Config["volatile."+name+".hwaddr"],
			Addresses: []api.InstanceStateNetworkAddress{{Family: "inet", Address: address, Scope: "global"}},
		}
	}
	return state
}
