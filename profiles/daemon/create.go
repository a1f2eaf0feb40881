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
	"github.com/berth-project/berth/profiles/order"
)

const (
	defaultProfile = "default"
	ubuntuImages   = "https://cloud-images.ubuntu.com/releases"
)

// defaultBase is what an instance runs if nothing asks for a base or an image.
const defaultBase inventory.Base = "ubuntu@24.04"

func (d *Daemon) create(ctx context.Context, v *view, want *order.Instance, own []profiles.Profile) error {
	post, err := d.creation(ctx, v, want, own)
	if err != nil {
		return err
	}
	at := d.url("instances")
	if d.Server.Environment.ServerClustered {
		// Left to itself, a cluster would choose the member.
		at.Target(cmp.Or(want.Member, d.Server.Environment.ServerName))
	}
	if err := d.write(ctx, http.MethodPost, at, post, ""); err != nil {
		return fmt.Errorf("cannot create instance %s: %w", want.Name, err)
	}
	return nil
}

// creation is the request that makes an instance.
func (d *Daemon) creation(ctx context.Context, v *view, want *order.Instance, own []profiles.Profile) (post api.InstancesPost, err error) {
	post.Name, post.Description, post.Type = want.Name, want.Description, api.InstanceTypeContainer
	if want.VM {
		if post.Type = api.InstanceTypeVM; want.Member == "" && !RunsVMs(d.Server) {
			return post, fmt.Errorf("LXD on %s cannot run VMs: lxc warning list says why", d.Server.Environment.ServerName)
		}
	}
	post.Profiles = append([]string{defaultProfile}, want.Profiles...)
	post.Config = v.joinModules(post.Profiles, settings(want))

	name, root := v.defaultRoot()
	for _, p := range own {
		if other, device := RootDisk(p.Devices); device != nil {
			name, root = other, with(root, device)
		}
	}
	root = with(root, profiles.Device{"type": "disk", "path": "/", "pool": want.Pool, "size": size(want.RootDisk)})
	if root["pool"] == "" {
		return post, fmt.Errorf("the default profile of LXD's project %s has no root disk: run lxd init, or name a pool with root-disk-source=", d.Project)
	}
	post.Devices = map[string]profiles.Device{cmp.Or(name, "root"): root}
	post.Source, err = d.image(ctx, want, post.Type)
	return post, err
}

func settings(want *order.Instance) map[string]string {
	config := map[string]string{
		markInstance: want.Name, markOwner: want.Owner, "limits.memory": size(want.Mem),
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
	return with(nil, config)
}

// with returns some options, overlaid by those others that are not empty.
func with(options, others map[string]string) map[string]string {
	both := map[string]string{}
	maps.Copy(both, options)
	for key, value := range others {
		if value != "" {
			both[key] = value
		}
	}
	return both
}

func size(s inventory.Size) string {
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

func (v *view) defaultRoot() (string, profiles.Device) {
	if p := v.profiles[defaultProfile]; p != nil {
		return RootDisk(p.Devices)
	}
	return "", nil
}

// RunsVMs reports whether a server found QEMU and KVM in working order.
func RunsVMs(server *api.Server) bool {
	return slices.Contains(strings.Split(server.Environment.Driver, " | "), "qemu")
}

// image chooses what to make an instance from: the image that it names, else
// a local one whose alias is its base, else Ubuntu's for that release.
func (d *Daemon) image(ctx context.Context, want *order.Instance, kind api.InstanceType) (api.InstanceSource, error) {
	base := cmp.Or(want.Base, defaultBase)
	name := cmp.Or(want.Image, string(base))
	source := api.InstanceSource{Type: api.SourceTypeImage}
	image, err := d.localImage(ctx, name)
	release, isUbuntu := strings.CutPrefix(string(base), "ubuntu@")
	switch {
	case err != nil:
		return source, fmt.Errorf("cannot look for image %s: %w", name, cause(err))
	case image != nil && image.Type == string(kind):
		source.Fingerprint = image.Fingerprint
	case image != nil && want.Image != "":
		return source, fmt.Errorf("image %s is for a %s, not a %s", want.Image, image.Type, kind)
	case want.Image != "":
		return source, fmt.Errorf("LXD's project %s has no image %s: image-id= takes an alias or a fingerprint from lxc image list", d.Project, want.Image)
	case !isUbuntu:
		return source, fmt.Errorf("LXD's project %s has no %s image for base %s: give one the alias %[3]s, or name it with image-id=", d.Project, kind, base)
	default:
		source.Mode, source.Alias = "pull", release
		source.Server, source.Protocol = ubuntuImages, "simplestreams" //nolint:staticcheck // what replaces them is in no LTS release
	}
	return source, nil
}

// localImage finds an image by alias or fingerprint. It returns nil if there is none.
func (d *Daemon) localImage(ctx context.Context, name string) (*api.Image, error) {
	if image, seen := d.images.Load(name); seen {
		return image.(*api.Image), nil
	}
	client, fingerprint := d.Client(ctx), name
	if alias, _, err := client.GetImageAlias(name); err == nil {
		fingerprint = alias.Target
	} else if !notFound(err) {
		return nil, err
	}
	image, _, err := client.GetImage(fingerprint)
	if err != nil && !notFound(err) {
		return nil, err
	}
	d.images.Store(name, image)
	return image, nil
}
