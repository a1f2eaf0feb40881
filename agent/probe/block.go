package probe

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

const sectorSize = 512

// blockDevice is a disk, a partition, or a device that the kernel builds on others.
type blockDevice struct {
	name   string
	dir    string // in sysfs
	number string // major:minor
	size   uint64 // in bytes; not read for partitions
	isDisk bool
	dmName string // under /dev
	dmUUID string
	// lower are the devices that it is made of.
	lower []*blockDevice
	// caches serve a bcache device, but are not where its data lives.
	caches []*blockDevice
	// isPart marks a partition, which does not by itself put its disk to use.
	isPart bool
}

func (d *blockDevice) isMultipath() bool { return strings.HasPrefix(d.dmUUID, "mpath-") }

// isArray is true of a whole software RAID or bcache device.
func (d *blockDevice) isArray() bool { return !d.isPart && hasAnyPrefix(d.name, "md", "bcache") }

// stack returns a device and all that lie under it.
func (d *blockDevice) stack() []*blockDevice {
	stack := []*blockDevice{d}
	for i := 0; i < len(stack); i++ {
		for _, lower := range stack[i].lower {
			if !slices.Contains(stack, lower) {
				stack = append(stack, lower)
			}
		}
	}
	return stack
}

// disks returns the disks at the bottom of a device.
func (d *blockDevice) disks() []*blockDevice {
	var disks []*blockDevice
	for _, device := range d.stack() {
		if device.isDisk {
			disks = append(disks, device)
		}
	}
	return disks
}

// blockDevices are a machine's block devices and how they stack.
type blockDevices struct {
	all []*blockDevice
	// byKey finds a device by its number, or by its path under /dev.
	byKey map[string]*blockDevice
}

func readBlockDevices(r *reader) blockDevices {
	devices := blockDevices{byKey: map[string]*blockDevice{}}
	add := func(d *blockDevice) {
		d.number = r.text(d.dir + "/dev")
		devices.all = append(devices.all, d)
		devices.byKey[d.name] = d
		devices.byKey[strings.ReplaceAll(d.name, "!", "/")] = d
		if d.number != "" {
			devices.byKey[d.number] = d
		}
	}
	for _, name := range r.list("sys/block") {
		d := &blockDevice{name: name, dir: "sys/block/" + name}
		// A hidden device is one path to an NVMe namespace, which is listed too.
		if hasAnyPrefix(name, "loop", "ram", "zram") || r.text(d.dir+"/hidden") == "1" {
			continue
		}
		sectors, _ := r.number(d.dir+"/size", 10)
		d.size = sectors * sectorSize
		// Multipath NVMe disks are under devices/virtual too, but not in its block folder.
		d.isDisk = d.size > 0 && !strings.Contains(r.link(d.dir), "/virtual/block/") &&
			!hasAnyPrefix(name, "sr", "fd", "rbd", "nbd", "dm-", "md", "bcache", "mtdblock")
		add(d)
		for _, entry := range r.list(d.dir) {
			if strings.HasPrefix(entry, name) {
				add(&blockDevice{name: entry, dir: d.dir + "/" + entry, lower: []*blockDevice{d}, isPart: true})
			}
		}
		if strings.HasPrefix(name, "dm-") {
			d.dmName = "mapper/" + r.text(d.dir+"/dm/name")
			devices.byKey[d.dmName] = d
			d.dmUUID = r.text(d.dir + "/dm/uuid")
			d.isPart = strings.HasPrefix(d.dmUUID, "part")
		}
	}
	for _, d := range devices.all {
		if d.isDisk {
			continue
		}
		for _, name := range r.list(d.dir + "/slaves") {
			if lower := devices.byKey[name]; lower != nil {
				d.lower = append(d.lower, lower)
			}
		}
		if strings.HasPrefix(d.name, "bcache") && len(d.lower) > 1 {
			// The largest device under a bcache is taken for the backing one, and the rest for its caches.
			slices.SortFunc(d.lower, func(a, b *blockDevice) int {
				return cmp.Compare(smallest(b.disks()), smallest(a.disks()))
			})
			d.lower, d.caches = d.lower[:1], d.lower[1:]
		}
	}
	return devices
}

// find returns the device behind a mount or a swap area, or nil.
func (b blockDevices) find(r *reader, number, source string) *blockDevice {
	if d := b.byKey[number]; d != nil {
		return d
	}
	if source == "/dev/root" {
		source = kernelRoot(r)
	}
	name, ok := strings.CutPrefix(source, "/dev/")
	if !ok {
		return nil
	}
	if d := b.byKey[name]; d != nil {
		return d
	}
	return b.byKey[path.Base(r.link("dev/"+name))]
}

// kernelRoot returns the device that the kernel was told to mount as its root.
func kernelRoot(r *reader) string {
	root := kernelOption(r, "root")
	if kind, id, ok := strings.Cut(root, "="); ok {
		return "/dev/disk/by-" + strings.ToLower(kind) + "/" + id
	}
	return root
}

// smallest returns the size of the smallest of the disks, or 0 if there are none.
func smallest(disks []*blockDevice) uint64 {
	if len(disks) == 0 {
		return 0
	}
	return slices.MinFunc(disks, func(a, b *blockDevice) int { return cmp.Compare(a.size, b.size) }).size
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
