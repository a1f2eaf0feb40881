package daemon

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/lxdstate"
)

const (
	defaultProfile = "default"
	ubuntuImages   = "https://cloud-images.ubuntu.com/releases"
)

// create creates an instance, and returns the member of a cluster that it is on.
func (d *Daemon) create(ctx context.Context, snap *snapshot, want *lxdstate.InstanceSpec, required []profiles.Profile) (member string, err error) {
	post, err := d.createRequest(ctx, snap, want, required)
	if err != nil {
		return "", err
	}
	rules, err := d.Rules(ctx)
	if err != nil {
		return "", err
	}
	at := d.url("instances")
	if d.Server.Environment.ServerClustered && !rules.ChoosesMember {
		member = cmp.Or(want.Member, d.Server.Environment.ServerName)
		at.Target(member)
	}
	err = d.withinQuotas(ctx, want, snap.limitsOfNew(&post, required), func() error { return d.write(ctx, http.MethodPost, at, post, "") })
	if err != nil {
		return "", fmt.Errorf("cannot create instance %s: %w", want.Name, err)
	}
	if !rules.ChoosesMember {
		return member, nil
	}
	instance, _, err := d.reread(ctx, want)
	if err != nil {
		return "", fmt.Errorf("cannot read instance %s: %w", want.Name, err)
	}
	return instance.Location, nil
}

// halfCreated reports whether a daemon died while it created an instance. What that leaves has no storage volume, or
// only part of its image, and may even start. LXD sets the first key as a creation's last step, and at the first
// start trades it for the second, which stays with the instance when it is moved.
func halfCreated(instance *api.Instance) bool {
	return instance.Config["volatile.apply_template"] == "" && instance.Config["volatile.last_state.power"] == "" &&
		instance.StatusCode == api.Stopped && instance.LastUsedAt.Unix() <= 0
}

// recreate deletes a half-created instance, which has never run and so holds no data, and creates it in the same place.
func (d *Daemon) recreate(ctx context.Context, want *lxdstate.InstanceSpec, required []profiles.Profile) error {
	// A creation that began while the last snapshot was read looks the same, until it ends.
	snap, err := d.snapshotWhenIdle(ctx, []string{want.Name})
	if err != nil {
		return err
	}
	again := *want
	if instance := snap.instances[want.Name]; instance != nil {
		if !halfCreated(instance) {
			return nil
		}
		again.Member = snap.status(want).Member
	}
	if err := d.delete(ctx, want); err != nil {
		return err
	}
	_, err = d.create(ctx, snap, &again, required)
	return err
}

// createRequest builds the request that creates an instance.
func (d *Daemon) createRequest(ctx context.Context, snap *snapshot, want *lxdstate.InstanceSpec, required []profiles.Profile) (post api.InstancesPost, err error) {
	post = api.InstancesPost{Name: want.Name, Description: want.Description, Type: api.InstanceTypeContainer}
	if want.VM {
		post.Type = api.InstanceTypeVM
		if want.Member == "" && !RunsVMs(d.Server) {
			return post, fmt.Errorf("LXD on %s cannot run VMs: lxc warning list says why", d.Server.Environment.ServerName)
		}
	}
	post.Profiles = append([]string{defaultProfile}, want.Profiles...)
	post.Config = snap.joinModules(post.Profiles, instanceConfig(want))

	name, root := snap.defaultRoot()
	for _, p := range required {
		if other, device := RootDisk(p.Devices); device != nil {
			name, root = other, overlay(root, device)
		}
	}
	root = overlay(root, profiles.Device{"type": "disk", "path": "/", "pool": want.Pool, "size": formatSize(want.RootDisk)})
	pools, err := d.poolNames(ctx)
	if err != nil {
		return post, err
	}
	if err := lxdstate.CheckPool(d.Project, root["pool"], pools); err != nil {
		return post, err
	}
	post.Devices = map[string]profiles.Device{cmp.Or(name, "root"): root}
	post.Source, err = d.image(ctx, want)
	return post, err
}

func instanceConfig(want *lxdstate.InstanceSpec) map[string]string {
	config := map[string]string{
		markInstance: want.Name, markOwner: want.Owner, "limits.memory": formatSize(want.Mem),
		// Older images read only the first of these, and the second wins in newer ones.
		"user.user-data": want.UserData, "cloud-init.user-data": want.UserData,
	}
	if want.Cores > 0 {
		config["limits.cpu"] = strconv.Itoa(want.Cores)
	}
	// As meta-data, the keys replace neither the operator's user data nor a profile's vendor data.
	if keys, err := json.Marshal(want.SSHKeys); err == nil && len(want.SSHKeys) > 0 {
		config["user.meta-data"] = "public-keys: " + string(keys) + "\n"
	}
	return overlay(nil, config)
}

// overlay returns a copy of base with the non-empty values of top.
func overlay(base, top map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, base)
	for key, value := range top {
		if value != "" {
			merged[key] = value
		}
	}
	return merged
}

func formatSize(s inventory.Size) string {
	if s == 0 {
		return ""
	}
	return fmt.Sprintf("%dMiB", uint64(s))
}

func isRoot(device profiles.Device) bool { return device["type"] == "disk" && device["path"] == "/" }

// RootDisk finds the root disk among some devices. It returns nil if there is none.
func RootDisk(devices map[string]profiles.Device) (string, profiles.Device) {
	for name, device := range devices {
		if isRoot(device) {
			return name, device
		}
	}
	return "", nil
}

func (snap *snapshot) defaultRoot() (string, profiles.Device) {
	if p := snap.profiles[defaultProfile]; p != nil {
		return RootDisk(p.Devices)
	}
	return "", nil
}

// RunsVMs reports whether a server found QEMU and KVM in working order.
func RunsVMs(server *api.Server) bool {
	return slices.Contains(strings.Split(server.Environment.Driver, " | "), "qemu")
}

// poolNames lists the storage pools, once in a run.
func (d *Daemon) poolNames(ctx context.Context) ([]string, error) {
	if names := d.pools.Load(); names != nil {
		return *names, nil
	}
	names, err := d.Client(ctx).GetStoragePoolNames()
	if err != nil {
		return nil, fmt.Errorf("cannot list LXD's storage pools: %w", explain(err))
	}
	slices.Sort(names)
	d.pools.Store(&names)
	return names, nil
}

// image chooses what to create an instance from.
func (d *Daemon) image(ctx context.Context, want *lxdstate.InstanceSpec) (api.InstanceSource, error) {
	source := api.InstanceSource{Type: api.SourceTypeImage}
	local, err := d.localImage(ctx, want.ImageName())
	if err != nil {
		return source, fmt.Errorf("cannot look for image %s: %w", want.ImageName(), explain(err))
	}
	var arch inventory.Arch
	if local != nil {
		if arch, err = d.archOf(ctx, want.Member); err != nil {
			return source, err
		}
	}
	source.Fingerprint, source.Alias, err = want.ChooseImage(d.Project, local, arch)
	if source.Alias != "" {
		source.Mode = "pull"
		source.Server, source.Protocol = ubuntuImages, "simplestreams" //nolint:staticcheck // what replaces them is in no LTS release
	}
	return source, err
}

// archOf gives the architecture of a cluster's member, or of the server itself for "". It is unknown if LXD chooses the member.
func (d *Daemon) archOf(ctx context.Context, member string) (inventory.Arch, error) {
	rules, err := d.Rules(ctx)
	if err != nil || rules.ChoosesMember {
		return "", err
	}
	name := d.Server.Environment.KernelArchitecture
	if d.Server.Environment.ServerClustered && member != "" && member != d.Server.Environment.ServerName {
		if arch, seen := d.archs.Load(member); seen {
			return arch.(inventory.Arch), nil
		}
		found, _, err := d.Client(ctx).GetClusterMember(member)
		if err != nil {
			return "", fmt.Errorf("cannot read LXD's member %s: %w", member, explain(err))
		}
		name = found.Architecture
	}
	arch, _ := inventory.ParseArch(name) // one that berth does not know stays unknown
	d.archs.Store(member, arch)
	return arch, nil
}

// localImage finds an image by alias or fingerprint. It returns nil if there is none.
func (d *Daemon) localImage(ctx context.Context, name string) (*inventory.Image, error) {
	if image, seen := d.images.Load(name); seen {
		return image.(*inventory.Image), nil
	}
	client := d.Client(ctx)
	fingerprint := name
	if alias, _, err := client.GetImageAlias(name); err == nil {
		fingerprint = alias.Target
	} else if !notFound(err) {
		return nil, err
	}
	image, _, err := client.GetImage(fingerprint)
	if err != nil && !notFound(err) {
		return nil, err
	}
	described := describeImage(image)
	d.images.Store(name, described)
	return described, nil
}
