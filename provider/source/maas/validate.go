package maas

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// Validate asks MAAS itself, since the stored copy may be old.
func (d *driver) Validate(ctx context.Context, request source.Request) error {
	if request.Host.InstanceID == "" {
		return errors.New("its machine has no MAAS system id")
	}
	series, err := distroSeries(request.Host.Base)
	if err != nil || request.Host.State == provider.Deploying {
		return err
	}
	if series == "" {
		// If MAAS will not say, the deployment may well work.
		series, _ = d.defaultSeries.get(func() (string, error) { return fetch(ctx, d, d.api.DefaultSeries) })
	}
	name := ""
	if series != "" {
		name = qualified(series, "ubuntu")
	}
	if err := d.checkOptions(ctx, request, name); err != nil || name == "" {
		return err
	}
	return d.checkImage(ctx, request, name)
}

// checkOptions says why MAAS would refuse or ignore the model's deploy options. image is empty if it is unknown.
func (d *driver) checkOptions(ctx context.Context, request source.Request, image string) error {
	settings := &request.Stored.Settings
	system, _, _ := strings.Cut(image, "/")
	switch install := request.Machine.Install; {
	case settings.Kernel != "" && !slices.Contains([]string{"", "ubuntu", "custom"}, system):
		return fmt.Errorf("MAAS chooses no kernel for %s, so it would ignore --kernel", image)
	case install != nil && olderKernel(settings.Kernel, install.MinKernel):
		return fmt.Errorf("kernel %s is older than its machine's minimum, %s", settings.Kernel, install.MinKernel)
	case settings.HardwareSync && (system == "windows" || system == "esxi"):
		return fmt.Errorf("hardware sync needs Linux, and not %s", image)
	}
	if settings.HardwareSync {
		if err := d.needVersion(ctx, 3, 2, "hardware sync"); err != nil {
			return err
		}
	}
	if settings.Ephemeral && system != "" && system != "ubuntu" {
		return d.needVersion(ctx, 3, 5, "an ephemeral deployment of "+image)
	}
	return nil
}

// needVersion refuses a feature that this MAAS is too old for. MAAS itself ignores a parameter that it does not know.
func (d *driver) needVersion(ctx context.Context, major, minor int, feature string) error {
	version, err := d.version.get(func() (string, error) { return fetch(ctx, d, d.api.Version) })
	if err != nil {
		return fmt.Errorf("cannot tell whether MAAS has %s: %w", feature, err)
	}
	has := make([]int, 2)
	_, err = fmt.Sscanf(version, "%d.%d", &has[0], &has[1])
	if err == nil && slices.Compare(has, []int{major, minor}) < 0 {
		return fmt.Errorf("%s needs MAAS %d.%d, and this is %s", feature, major, minor, version)
	}
	return nil
}

// checkImage says why MAAS has no image for a host, as far as its images are known.
func (d *driver) checkImage(ctx context.Context, request source.Request, name string) error {
	images, _ := d.images(ctx)
	arch := request.Machine.Arch
	// A machine of an architecture with no image at all is not free, so its host is planned again.
	if len(images[arch]) == 0 {
		return nil
	}
	at := slices.IndexFunc(images[arch], func(r release) bool { return r.name == name })
	if at < 0 {
		return fmt.Errorf("MAAS has no image %s for %s: sync it there, or give the host another base", name, arch)
	}
	found, kernel := images[arch][at], request.Stored.Settings.Kernel
	if kernel != "" && found.system == "ubuntu" && !slices.Contains(found.kernels, kernel) {
		return fmt.Errorf("MAAS has no kernel %s for %s on %s, only %s", kernel, name, arch, strings.Join(found.kernels, ", "))
	}
	return nil
}
