package daemon

import (
	"maps"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/order"
)

// A test machine can neither run LXD's VMs nor reach an image server, so these check the request alone.
func TestCreation(t *testing.T) {
	d := &Daemon{Server: &api.Server{Environment: api.ServerEnvironment{Driver: "lxc | qemu"}}}
	d.images.Store("ubuntu@22.04", &api.Image{Fingerprint: "abc", Type: "container"})
	d.images.Store("ubuntu@24.04", (*api.Image)(nil))
	d.images.Store("centos@9", (*api.Image)(nil))
	v := &view{profiles: map[string]*api.Profile{"default": {Devices: map[string]profiles.Device{"disk0": {"type": "disk", "path": "/", "pool": "slow"}}}}}

	post, err := d.creation(t.Context(), v, &order.Instance{Name: "vm", Owner: "us", VM: true, Base: "ubuntu@22.04", Cores: 2, Mem: 2048, RootDisk: 10240, Pool: "fast"}, nil)
	if err != nil || post.Type != api.InstanceTypeVM || post.Source.Alias != "22.04" || post.Source.Fingerprint != "" {
		t.Errorf("a VM cannot use a container's image: got %+v, %v", post, err)
	}
	if want := map[string]string{markInstance: "vm", markOwner: "us", "limits.cpu": "2", "limits.memory": "2048MiB"}; !maps.Equal(post.Config, want) {
		t.Errorf("the settings are %v", post.Config)
	}
	if want := (profiles.Device{"type": "disk", "path": "/", "pool": "fast", "size": "10240MiB"}); !maps.Equal(post.Devices["disk0"], want) {
		t.Errorf("the devices are %v", post.Devices)
	}
	if post, err = d.creation(t.Context(), v, &order.Instance{Base: "ubuntu@22.04"}, nil); err != nil || post.Source.Fingerprint != "abc" {
		t.Errorf("a local image comes first: got %+v, %v", post.Source, err)
	}
	if post, err = d.creation(t.Context(), v, &order.Instance{}, nil); err != nil || post.Source.Alias != "24.04" {
		t.Errorf("with no base: got %+v, %v", post.Source, err)
	}
	if _, err = d.creation(t.Context(), v, &order.Instance{Base: "centos@9"}, nil); err == nil || !strings.Contains(err.Error(), "image-id=") {
		t.Errorf("with no image for its base: got %v", err)
	}
}
