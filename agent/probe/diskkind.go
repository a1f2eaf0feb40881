package probe

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
)

var (
	raidLevel    = lazy.Regexp(`^raid\d{1,2}$`)
	rotationRate = lazy.Regexp(`^[1-9]\d{3,4}$`)
)

// describeDisk gives a spare disk its name, kind and tags. The tags of a physical disk are spelt as in MAAS,
// so that one constraint serves both. If d is one path to a disk, multipath is the device that joins them.
func describeDisk(r *reader, d, multipath *blockDevice) inventory.DiskDetail {
	detail := inventory.DiskDetail{Name: strings.ReplaceAll(d.name, "!", "/"), Kind: diskKind(r, d)}
	tag := func(word string, applies bool) {
		if applies {
			detail.Tags = append(detail.Tags, word)
		}
	}
	switch detail.Kind {
	case inventory.Bcache:
	case inventory.RAID:
		level := r.optional().text(d.dir + "/md/level")
		tag(level, raidLevel().MatchString(level))
		var members []inventory.DiskDetail
		for _, member := range d.disks() {
			members = append(members, inventory.DiskDetail{Kind: diskKind(r, member)})
		}
		for _, kind := range []inventory.DiskKind{inventory.HDD, inventory.SSD, inventory.NVMe} {
			tag(string(kind), !slices.ContainsFunc(members, func(m inventory.DiskDetail) bool { return !m.Is(string(kind)) }))
		}
	default:
		udev := r.optional().text("run/udev/data/b" + d.number)
		rpm := field(udev, "E:ID_ATA_ROTATION_RATE_RPM", "=")
		tag("rotary", detail.Kind == inventory.HDD)
		tag(rpm+"rpm", rotationRate().MatchString(rpm))
		tag("sata", field(udev, "E:ID_ATA_SATA", "=") == "1")
	}
	if multipath != nil {
		detail.Name = multipath.dmName
		tag("multipath", true)
	}
	detail.Name = r.validName("a disk's name", detail.Name)
	return detail
}

func diskKind(r *reader, d *blockDevice) inventory.DiskKind {
	switch {
	case strings.HasPrefix(d.name, "bcache"):
		return inventory.Bcache
	case strings.HasPrefix(d.name, "md"):
		return inventory.RAID
	case strings.HasPrefix(d.name, "nvme"):
		return inventory.NVMe
	}
	switch r.optional().text(d.dir + "/queue/rotational") {
	case "0":
		return inventory.SSD
	case "1":
		return inventory.HDD
	}
	return ""
}
