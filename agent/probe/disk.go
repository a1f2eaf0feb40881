package probe

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// disks returns the size of the whole disk under / and the spare ones.
// Where / lies on several disks, the smallest counts.
func disks(r *reader, mounts mountTable) (root inventory.Size, spare []inventory.Disk) {
	failed := r.trackFailures()
	devices := readBlockDevices(r)
	if devices.all == nil || mounts == nil || failed() {
		return 0, nil
	}
	use := diskUse{r: r, devices: devices, busy: map[*blockDevice]bool{}, pools: map[string][]*blockDevice{}}
	use.markStacked()
	under := use.markMount(mounts.at("/"))
	all := slices.DeleteFunc(slices.Clone(devices.all), func(d *blockDevice) bool { return !d.isDisk })
	if use.unresolved != "" && len(all) == 1 {
		// The root is on a local device, and there is only one for it to be on.
		under = use.markBusy(all[0])
	}
	for _, m := range mounts {
		use.markMount(m)
	}
	for line := range strings.Lines(r.text("proc/swaps")) {
		if f := strings.Fields(line); len(f) > 1 && f[1] == "partition" {
			use.markMount(mount{source: f[0]})
		}
	}

	root = inventory.Size(smallest(under) / mib)
	spare = use.spare()
	switch {
	case failed():
		return root, nil
	case use.unresolved != "" && len(spare) > 0:
		r.warn("cannot tell which disk holds %s, so spare disks are left out", use.unresolved)
		return root, nil
	}
	return root, spare
}

// diskUse works out which devices something uses.
type diskUse struct {
	r       *reader
	devices blockDevices
	busy    map[*blockDevice]bool
	// pools are the disks of each ZFS pool.
	pools map[string][]*blockDevice
	// unresolved is something in use whose disks could not be found.
	unresolved string
}

// markBusy marks a device and all under it as used, and returns the disks among them.
func (u *diskUse) markBusy(d *blockDevice) []*blockDevice {
	for _, device := range d.stack() {
		u.busy[device] = true
	}
	return d.disks()
}

// markStacked finds the devices that are in use though no mount names them.
func (u *diskUse) markStacked() {
	for _, d := range u.devices.all {
		if !d.isPart && !d.isMultipath() {
			for _, member := range slices.Concat(d.lower, d.caches) {
				u.markBusy(member)
			}
		}
		// A cache that serves nothing yet lies under no device.
		if !strings.HasPrefix(d.name, "bcache") && u.r.exists(d.dir+"/bcache") {
			u.markBusy(d)
		}
		for _, name := range u.r.list(d.dir + "/holders") {
			if holder := u.devices.byKey[name]; holder == nil || !holder.isPart && !holder.isMultipath() {
				u.markBusy(d)
			}
		}
		// These open their disks without leaving a holder in sysfs.
		udev := u.r.text("run/udev/data/b" + d.number)
		switch field(udev, "E:ID_FS_TYPE", "=") {
		case "zfs_member":
			pool := field(udev, "E:ID_FS_LABEL", "=")
			u.pools[pool] = append(u.pools[pool], u.markBusy(d)...)
		case "ceph_bluestore", "LVM2_member", "linux_raid_member", "bcache":
			u.markBusy(d)
		case "btrfs":
			if inMountedBtrfs(u.r, d, udev) {
				u.markBusy(d)
			}
		}
	}
	if u.r.snap != "" {
		return
	}
	// The mount table names only one device of a Btrfs file system.
	for _, id := range u.r.list("sys/fs/btrfs") {
		for _, name := range u.r.list("sys/fs/btrfs/" + id + "/devices") {
			if d := u.devices.byKey[name]; d != nil {
				u.markBusy(d)
			}
		}
	}
}

// markMount marks the disks under a mount as used, and returns them.
func (u *diskUse) markMount(m mount) []*blockDevice {
	var disks []*blockDevice
	switch d := u.devices.find(u.r, m.number, m.source); {
	case m.fsType == "zfs":
		pool, _, _ := strings.Cut(m.source, "/")
		disks = u.pools[pool]
	case d != nil && !hasAnyPrefix(d.name, "dm-", "md", "bcache"):
		return u.markBusy(d)
	case d != nil:
		disks = u.markBusy(d)
		if d.lower != nil || u.r.list(d.dir+"/slaves") != nil {
			return disks
		}
	case !strings.HasPrefix(m.source, "/dev/") || hasAnyPrefix(m.source, "/dev/loop", "/dev/ram", "/dev/zram", "/dev/fuse", "/dev/shm"):
		return nil
	}
	if disks == nil && u.unresolved == "" {
		u.unresolved = m.source
	}
	return disks
}

// spare returns the disks and arrays that are free to use, with each multipath disk once.
func (u *diskUse) spare() []inventory.Disk {
	var candidates []*blockDevice
	multipath := map[*blockDevice]*blockDevice{}
	for _, d := range u.devices.all {
		if d.isDisk || d.isArray() && d.disks() != nil {
			candidates = append(candidates, d)
		}
		if d.isMultipath() {
			for _, lower := range d.lower {
				multipath[lower] = d
			}
		}
	}
	// A disk is skipped if any path to it is busy, or has been counted.
	identity := map[*blockDevice]string{}
	skip := map[string]bool{}
	for _, d := range candidates {
		if mapped := multipath[d]; mapped != nil {
			identity[d] = mapped.dmUUID
		} else {
			identity[d] = worldWideID(u.r, d)
		}
		skip[identity[d]] = skip[identity[d]] || u.busy[d]
	}
	spare := []inventory.Disk{}
	for _, d := range candidates {
		if !skip[identity[d]] && canHoldData(u.r, d) {
			skip[identity[d]] = true
			spare = append(spare, inventory.Disk{Size: inventory.Size(d.size / mib), DiskDetail: describeDisk(u.r, d, multipath[d])})
		}
	}
	return spare
}

// canHoldData is false for a tiny, removable or read-only disk, and for the boot areas of an eMMC.
func canHoldData(r *reader, d *blockDevice) bool {
	if d.size < mib || strings.Contains(d.name, "boot") {
		return false
	}
	return r.text(d.dir+"/removable") != "1" && r.text(d.dir+"/ro") != "1"
}

// worldWideID returns what tells a disk from others and is the same on every path to it.
func worldWideID(r *reader, d *blockDevice) string {
	// Disks without an id fail the read, and vendors' own ids are not always unique.
	if id := r.optional().text(d.dir+"/wwid", d.dir+"/device/wwid"); hasAnyPrefix(id, "naa.", "eui.", "uuid.") {
		return id
	}
	return d.name
}
