package charms

import (
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider"
)

// diskOption is an option that lists candidate devices. A unit uses those that its machine has, and skips the rest.
type diskOption struct {
	name      string
	byDefault string
	// storage is the Juju storage that the charm uses as well as the devices.
	storage string
	// optional is set if a unit has work to do even without a device.
	optional bool
}

// Disks is what an application's options ask of the spare disks of each unit's machine.
type Disks struct {
	// Option is the one that names them. It is empty if no disk is wanted.
	Option string
	// Required is set if the unit cannot work without one spare disk. Otherwise that is only likely.
	Required bool
	// Named is how many different devices the option lists.
	Named int
}

// wholeDisk matches the kernel's names for disks, but not for their partitions.
var wholeDisk = lazy.Regexp(`^/dev/((sd|vd|xvd|hd|dasd)[a-z]+|nvme\d+n\d+)$`)

// DisksOf reads the option that names an application's disks, if its charm is known to have one.
func DisksOf(app *provider.Application) Disks {
	option := lookUp(URL(app)).disks
	if option == nil || app.Storage[option.storage].Count > 0 {
		return Disks{}
	}
	devices := option.devices(app)
	if len(devices) == 0 && option.optional {
		return Disks{}
	}
	// With no device named, an operator will add some later.
	disks := Disks{Option: option.name, Required: len(devices) > 0 && !option.optional, Named: len(devices)}
	for _, device := range devices {
		switch {
		case !strings.HasPrefix(device, "/"):
			// A name such as sdb, swift-storage's "guess", or a template's placeholder for disks.
		case !strings.HasPrefix(device, "/dev/"):
			return Disks{} // a directory or a loopback file, which every machine can have
		case !isWholeDisk(device):
			disks.Required = false // a partition, a volume or the like, which may lie on the root disk
		}
	}
	return disks
}

func (o *diskOption) devices(app *provider.Application) []string {
	var options map[string]any
	_ = json.Unmarshal(app.Kept["options"], &options) // there may be none
	value, set := options[o.name].(string)
	if !set {
		value = o.byDefault
	}
	devices := slices.DeleteFunc(strings.Fields(value), func(device string) bool { return strings.EqualFold(device, "none") })
	slices.Sort(devices)
	return slices.Compact(devices)
}

func isWholeDisk(device string) bool {
	if link, byPath := strings.CutPrefix(device, "/dev/disk/by-path/"); byPath {
		return !strings.Contains(link, "-part")
	}
	return wholeDisk().MatchString(device)
}
