package maastest

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider/source/maas"
)

// Images returns boot resources: each of some names, such as ubuntu/noble, for one architecture.
func Images(arch string, names ...string) (images []maas.Image) {
	versions := map[string]string{"ubuntu/focal": "20.04", "ubuntu/jammy": "22.04", "ubuntu/noble": "24.04"}
	for _, name := range names {
		kernels := []string{"generic"}
		if version := versions[name]; version != "" {
			kernels = []string{"ga-" + version, "hwe-" + version}
		}
		for _, kernel := range kernels {
			images = append(images, maas.Image{Name: name, Architecture: arch + "/" + kernel})
		}
	}
	return images
}

func (o Options) images() []maas.Image {
	if o.Images != nil {
		return o.Images
	}
	images := []maas.Image{{Name: "grub-efi-signed/uefi", Architecture: "amd64/generic"}}
	for _, arch := range []string{"amd64", "arm64", "ppc64el", "s390x", "riscv64"} {
		images = append(images, Images(arch, "ubuntu/focal", "ubuntu/jammy", "ubuntu/noble")...)
	}
	return images
}

const defaultSeries = "noble"

// deploy makes MAAS's checks in MAAS's order.
func (s *Server) deploy(m *Machine, user string, form url.Values) reply {
	if m.Status != maas.StatusReady && m.Status != maas.StatusAllocated {
		return reply{http.StatusConflict, fmt.Sprintf("Can't deploy a machine that is in the '%s' state", statusNames[m.Status])}
	}
	asked := cmp.Or(form.Get("distro_series"), defaultSeries)
	system, series, qualified := strings.Cut(asked, "/")
	if !qualified {
		system, series = "ubuntu", asked
	}
	named := slices.DeleteFunc(slices.Clone(s.options.images()), func(image maas.Image) bool {
		return image.Name != system+"/"+series && (system != "custom" || image.Name != series)
	})
	arch, _, _ := strings.Cut(m.Architecture, "/")
	switch {
	case len(named) == 0:
		return invalid("distro_series", fmt.Sprintf("'%s' is not a valid distro_series.", asked))
	case !slices.ContainsFunc(named, func(image maas.Image) bool { return strings.HasPrefix(image.Architecture, arch+"/") }):
		return invalid("hwe_kernel", series+" has no kernels available.")
	}
	kernel := form.Get("hwe_kernel")
	if kernel != "" && system == "ubuntu" && !slices.ContainsFunc(named, func(image maas.Image) bool { return image.Architecture == arch+"/"+kernel }) {
		return invalid("hwe_kernel", fmt.Sprintf("%s is not available for ubuntu/%s on %s.", kernel, series, m.Architecture))
	}
	userData, err := base64.StdEncoding.DecodeString(form.Get("user_data"))
	if err != nil {
		return invalid("user_data", "It is not base64.")
	}
	// MAAS runs Ubuntu from memory, unasked, on a machine with no disk.
	ephemeral := form.Get("ephemeral_deploy") == "true" || len(m.PhysicalDisks) == 0
	switch {
	case !m.onNetwork():
		return invalid("network", "Node must be configured to use a network")
	case !ephemeral && !m.mountsRoot():
		return invalid("storage", "Mount the root '/' filesystem to be able to deploy this node.")
	case m.PowerState == "error" && m.PowerType != "manual":
		return reply{http.StatusServiceUnavailable, "No rack controllers can access the BMC of node " + m.Hostname}
	}
	if m.Status == maas.StatusReady {
		m.acquire(user, form.Get("agent_name"), form.Get("comment"))
	}
	m.beginDeployment(series)
	m.OS, m.Kernel = system, kernel
	m.Ephemeral = ephemeral
	m.HardwareSync = form.Get("enable_hw_sync") == "true" && s.options.since("3.2")
	m.UserData = string(userData)
	m.reads = s.options.Reads
	return reply{http.StatusOK, m.snapshot()}
}

func (m *Machine) onNetwork() bool {
	for _, iface := range m.Interfaces {
		for _, link := range iface.Links {
			if link.Mode != "link_up" && link.Subnet.Space != "" {
				return true
			}
		}
	}
	return false
}

func (m *Machine) mountsRoot() bool {
	var filesystems []*maas.Filesystem
	for _, device := range slices.Concat(m.PhysicalDisks, m.VirtualDisks) {
		filesystems = append(filesystems, device.Filesystem)
		for _, partition := range device.Partitions {
			filesystems = append(filesystems, partition.Filesystem)
		}
	}
	return slices.ContainsFunc(filesystems, func(f *maas.Filesystem) bool { return f != nil && f.MountPoint == "/" })
}
