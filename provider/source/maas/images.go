package maas

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
)

// Image is one of MAAS's boot resources. An Ubuntu release has one for each kernel.
type Image struct {
	// Name is SYSTEM/RELEASE, or just the release of a custom image.
	Name string `json:"name"`
	// Architecture is ARCH/KERNEL, or ARCH/generic.
	Architecture string `json:"architecture"`
}

// qualified spells an image's name, or a distro_series, as SYSTEM/RELEASE.
func qualified(name, defaultSystem string) string {
	if strings.Contains(name, "/") {
		return name
	}
	return defaultSystem + "/" + name
}

// distroSeries is MAAS's name for a base. For none it is empty, which gets the server's default.
func distroSeries(base inventory.Base) (string, error) {
	system, release, _ := strings.Cut(string(base), "@")
	switch {
	case base == "":
		return "", nil
	case base == "centos@7":
		return "centos/centos70", nil
	case system != "ubuntu":
		return system + "/" + release, nil
	case base.Series() != "":
		return base.Series(), nil
	case strings.IndexFunc(release, unicode.IsLetter) == 0:
		return release, nil
	}
	return "", fmt.Errorf("MAAS names releases by series, and berth does not know that of %s: write the base as ubuntu@SERIES", base)
}

// baseOf is the inverse of distroSeries.
func baseOf(system, release string) (inventory.Base, error) {
	if system == "centos" && release == "centos70" {
		return "centos@7", nil
	}
	return inventory.ParseBase(system + "@" + release)
}

// catalog holds the images that MAAS has, by architecture. It is nil if they are unknown.
type catalog map[inventory.Arch][]release

// release is an operating system that MAAS can install on one architecture.
type release struct {
	name    string // SYSTEM/RELEASE
	system  string
	bases   []string
	kernels []string
}

// bootloaders are the releases of the boot resources that are no operating system.
var bootloaders = []string{"uefi", "pxe", "open-firmware"}

func newCatalog(images []Image) catalog {
	c := catalog{}
	for _, image := range images {
		name := qualified(image.Name, "custom")
		system, series, _ := strings.Cut(name, "/")
		arch, archErr := inventory.ParseArch(image.Architecture)
		base, baseErr := baseOf(system, series)
		if archErr != nil || baseErr != nil || slices.Contains(bootloaders, series) {
			continue
		}
		at := slices.IndexFunc(c[arch], func(r release) bool { return r.name == name })
		if at < 0 {
			at = len(c[arch])
			c[arch] = append(c[arch], release{name: name, system: system, bases: []string{string(base)}})
		}
		r := &c[arch][at]
		_, kernel, _ := strings.Cut(image.Architecture, "/")
		r.kernels = append(r.kernels, kernel)
		// Of a series that is newer than berth, only the kernel's name gives the version.
		if system == "ubuntu" && base.Series() == "" && strings.HasPrefix(kernel, "ga-") {
			r.bases = append(r.bases, "ubuntu@"+kernelRelease(kernel))
		}
	}
	// A MAAS that has commissioned a machine has had an image, so an empty list is not the whole truth.
	if len(c) == 0 {
		return nil
	}
	return c
}

var kernelReleasePattern = lazy.Regexp(`\d\d\.\d\d`)

// kernelRelease is the Ubuntu release in a kernel's name, such as 22.04 in hwe-22.04-edge. Releases sort as text.
func kernelRelease(kernel string) string { return kernelReleasePattern().FindString(kernel) }

// olderKernel reports whether one kernel is known to be older than another.
func olderKernel(kernel, than string) bool {
	a, b := kernelRelease(kernel), kernelRelease(than)
	if a == "" || b == "" {
		return false
	}
	return a < b || a == b && strings.HasPrefix(kernel, "ga-") && strings.HasPrefix(than, "hwe-")
}

// basesFor lists the bases that MAAS can install on a machine.
func (c catalog) basesFor(m *Machine, arch inventory.Arch) (bases []string) {
	newEnough := func(kernel string) bool { return !olderKernel(kernel, m.MinKernel) }
	for _, r := range c[arch] {
		if m.takes(r.system) && (r.system != "ubuntu" || slices.ContainsFunc(r.kernels, newEnough)) {
			bases = append(bases, r.bases...)
		}
	}
	slices.Sort(bases)
	return slices.Compact(bases)
}

// describe adds to a Ready machine what can be installed on it.
func (c catalog) describe(m *Machine, machine *inventory.Machine) {
	if c == nil || machine.Arch == "" || machine.ForDeployment(true).Unavailable != "" {
		return
	}
	bases := c.basesFor(m, machine.Arch)
	machine.Install = m.install(bases)
	switch {
	case len(c[machine.Arch]) == 0:
		machine.Withhold("MAAS has no image for " + string(machine.Arch))
	case len(bases) == 0:
		machine.Withhold("none of MAAS's images suits its minimum kernel and its storage layout")
	}
}

// images reads the catalog once. If that fails the images are unknown, which refuses nothing: the error says why.
func (d *driver) images(ctx context.Context) (catalog, error) {
	return d.catalog.get(func() (catalog, error) {
		images, err := fetch(ctx, d, d.api.Images)
		return newCatalog(images), err
	})
}
