package probe

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
)

// mounted makes a mount table from lines of device number, mount point, type and source.
func mounted(mounts ...string) files {
	var table strings.Builder
	for _, m := range mounts {
		f := strings.Fields(m)
		fmt.Fprintf(&table, "1 0 %s / %s rw shared:1 - %s %s rw\n", f[0], f[1], f[2], f[3])
	}
	return files{"proc/self/mountinfo": table.String()}
}

// disk makes a disk with one partition.
func disk(name string, sizeGiB uint64) files {
	dir := "sys/block/" + name + "/"
	return files{dir + "size": fmt.Sprintln(sizeGiB * gib / sectorSize), dir + name + "1/partition": "1\n"}
}

// stack makes a device on top of others.
func stack(name, dmName, uuid string, lower ...string) files {
	dir := "sys/block/" + name + "/"
	f := files{dir + "size": "4096\n", dir + "dm/name": dmName, dir + "dm/uuid": uuid}
	for _, device := range lower {
		f[dir+"slaves/"+device] = ""
	}
	return f
}

func TestDisks(t *testing.T) {
	three := server.with(disk("sda", 100), disk("sdb", 200), disk("sdc", 300))
	plain := three.with(mounted("0:1 / ext4 /dev/sda1"))
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"partition": {plain, "100G [200G 300G]"},
		"by number": {three.with(files{"sys/block/sdb/sdb1/dev": "8:17\n"}, mounted("8:17 / ext4 /dev/root")), "200G [100G 300G]"},
		"LVM on RAID": {three.with(stack("md0", "", "", "sdb1", "sdc1"), stack("dm-0", "vg-root", "LVM-x", "md0"),
			mounted("0:1 / ext4 /dev/mapper/vg-root")), "200G [100G]"},
		"bcache":  {three.with(stack("bcache0", "", "", "sda", "sdc1"), mounted("0:1 / ext4 /dev/bcache0")), "300G [200G]"},
		"mounted": {three.with(mounted("0:1 / ext4 /dev/sda1", "0:2 /srv xfs /dev/sdc", "7:0 /snap/x squashfs /dev/loop0")), "100G [200G]"},
		"swap":    {plain.with(files{"proc/swaps": "Filename Type Size\n/dev/sdb1 partition 1\n/swap.img file 1\n"}), "100G [300G]"},
		"held":    {plain.with(stack("dm-0", "ceph-osd", "LVM-x", "sdb"), files{"sys/block/sdc/sdc1/holders/drbd0": ""}), "100G []"},
		"multipath": {three.with(disk("sdd", 100), disk("sde", 200),
			stack("dm-0", "mpatha", "mpath-1", "sda", "sdd"), stack("dm-1", "mpatha1", "part1-mpath-1", "dm-0"),
			stack("dm-2", "mpathb", "mpath-2", "sdb", "sde"), mounted("0:1 / xfs /dev/mapper/mpatha1")), "100G [200G 300G]"},
		"paths without a map": {plain.with(disk("sdd", 100), disk("sde", 200), files{
			"sys/block/sda/device/wwid": "naa.1", "sys/block/sdd/device/wwid": "naa.1",
			"sys/block/sdb/device/wwid": "naa.2", "sys/block/sde/device/wwid": "naa.2",
		}), "100G [200G 300G]"},
		"NVMe multipath": {plain.with(disk("nvme0c0n1", 1), files{
			"sys/block/nvme0c0n1/hidden": "1\n", "sys/block/nvme0n1": "-> ../devices/virtual/nvme-subsystem/s0/nvme0n1",
			"sys/devices/virtual/nvme-subsystem/s0/nvme0n1/size": "2097152\n",
		}), "100G [1G 200G 300G]"},
		"ZFS": {three.with(files{"sys/block/sdb/sdb1/dev": "8:17\n", "run/udev/data/b8:17": "E:ID_FS_TYPE=zfs_member\nE:ID_FS_LABEL=rpool\n"},
			mounted("0:1 / zfs rpool/ROOT/ubuntu")), "200G [100G 300G]"},
		"Btrfs":      {plain.with(files{"sys/fs/btrfs/f00d/devices/sdb": ""}), "100G [300G]"},
		"not disks":  {plain.with(disk("sr0", 4), disk("zram0", 4), disk("sdd", 0), files{"sys/block/sdb/removable": "1\n"}), "100G [300G]"},
		"untraced":   {three.with(mounted("0:1 / ext4 /dev/mapper/lost")), "0M unknown"},
		"no mounts":  {three, "0M unknown"},
		"swap list":  {plain.with(files{"proc/swaps": denied}), "100G unknown"},
		"size fails": {plain.with(files{"sys/block/sdb/size": denied}), "0M unknown"},
	} {
		m := c.files.probe()
		equal(t, name, m.RootDisk.String()+" "+describe(m.Disks), c.want)
	}
}

func describe(disks []inventory.Size) string {
	if disks == nil {
		return "unknown"
	}
	return fmt.Sprint(disks)
}
