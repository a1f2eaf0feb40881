package probe

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// disks returns the size of the whole disk under / and the sizes of the spare ones.
// Where / lies on several disks, the smallest counts.
func disks(r *reader, mounts mountTable) (root inventory.Size, spare []inventory.Size) {
	failed := r.watch()
	devices := readBlockDevices(r)
	if devices.all == nil || mounts == nil || failed() {
		return 0, nil
	}
	use := diskUse{r: r, devices: devices, busy: map[*blockDevice]bool{}, pools: map[string][]*blockDevice{}}
	use.readStacks()
	under := use.mount(mounts.at("/"))
	all := slices.DeleteFunc(slices.Clone(devices.all), func(d *blockDevice) bool { return !d.isDisk })
	if use.untraced != "" && len(all) == 1 {
		// The root is on a local device, and there is only one for it to be on.
		under = use.take(all[0])
	}
	for _, m := range mounts {
		use.mount(m)
	}
	for line := range strings.Lines(r.text("proc/swaps")) {
		if f := strings.Fields(line); len(f) > 1 && f[1] == "partition" {
			use.mount(mount{source: f[0]})
		}
	}

	root, spare = inventory.Size(smallest(under)/mib), use.spare(all)
	switch {
	case failed():
		return root, nil
	case use.untraced != "" && len(spare) > 0:
		r.warn("cannot tell which disk holds %s, so spare disks are left out", use.untraced)
		return root, nil
	}
	return root, spare
}

// diskUse works out which disks something uses.
type diskUse struct {
	r       *reader
	devices blockDevices
	busy    map[*blockDevice]bool
	// pools are the disks of each ZFS pool.
	pools map[string][]*blockDevice
	// untraced is something in use whose disks could not be found.
	untraced string
}

// take marks the disks under a device as used, and returns them.
func (u *diskUse) take(d *blockDevice) []*blockDevice {
	disks := d.disks()
	for _, disk := range disks {
		u.busy[disk] = true
	}
	return disks
}

// readStacks finds the disks that are in use though no mount names them.
func (u *diskUse) readStacks() {
	for _, d := range u.devices.all {
		if !d.isDisk && !d.isPart && !d.isMultipath() {
			u.take(d)
		}
		for _, cache := range d.caches {
			u.take(cache)
		}
		for _, name := range u.r.list(d.dir + "/holders") {
			if holder := u.devices.byKey[name]; holder == nil || !holder.isPart && !holder.isMultipath() {
				u.take(d)
			}
		}
		// These open their disks without leaving a holder in sysfs.
		udev := u.r.text("run/udev/data/b" + d.number)
		switch field(udev, "E:ID_FS_TYPE", "=") {
		case "zfs_member":
			pool := field(udev, "E:ID_FS_LABEL", "=")
			u.pools[pool] = append(u.pools[pool], u.take(d)...)
		case "ceph_bluestore", "LVM2_member", "linux_raid_member", "bcache":
			u.take(d)
		case "btrfs":
			if inMountedBtrfs(u.r, d, udev) {
				u.take(d)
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
				u.take(d)
			}
		}
	}
}

// mount marks the disks under a mount as used, and returns them.
func (u *diskUse) mount(m mount) []*blockDevice {
	var disks []*blockDevice
	switch d := u.devices.find(u.r, m.number, m.source); {
	case m.fsType == "zfs":
		pool, _, _ := strings.Cut(m.source, "/")
		disks = u.pools[pool]
	case d != nil && !hasAnyPrefix(d.name, "dm-", "md", "bcache"):
		return u.take(d)
	case d != nil:
		disks = u.take(d)
		if d.lower != nil || u.r.list(d.dir+"/slaves") != nil {
			return disks
		}
	case !strings.HasPrefix(m.source, "/dev/") || hasAnyPrefix(m.source, "/dev/loop", "/dev/ram", "/dev/zram", "/dev/fuse", "/dev/shm"):
		return nil
	}
	if disks == nil && u.untraced == "" {
		u.untraced = m.source
	}
	return disks
}

// spare returns the sizes of the disks that are free to use, with each multipath disk once.
func (u *diskUse) spare(disks []*blockDevice) []inventory.Size {
	identity := map[*blockDevice]string{}
	for _, d := range u.devices.all {
		if d.isMultipath() {
			for _, lower := range d.lower {
				identity[lower] = d.dmUUID
			}
		}
	}
	done := map[string]bool{}
	for _, d := range disks {
		if identity[d] == "" {
			identity[d] = worldWideID(u.r, d)
		}
		done[identity[d]] = done[identity[d]] || u.busy[d]
	}
	sizes := []inventory.Size{}
	for _, d := range disks {
		if !done[identity[d]] && d.size >= mib && !strings.Contains(d.name, "boot") && // eMMC's boot areas
			u.r.text(d.dir+"/removable") != "1" && u.r.text(d.dir+"/ro") != "1" {
			done[identity[d]] = true
			sizes = append(sizes, inventory.Size(d.size/mib))
		}
	}
	return sizes
}

// worldWideID returns what tells a disk from others and is the same on every path to it.
func worldWideID(r *reader, d *blockDevice) string {
	// Disks without an id fail the read, and vendors' own ids are not always unique.
	if id := r.optional().text(d.dir+"/wwid", d.dir+"/device/wwid"); hasAnyPrefix(id, "naa.", "eui.", "uuid.") {
		return id
	}
	return d.name
}
