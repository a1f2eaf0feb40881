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
		"unresolved": {three.with(mounted("0:1 / ext4 /dev/mapper/lost")), "0M unknown"},
		"no mounts":  {three, "0M unknown"},
		"swap list":  {plain.with(files{"proc/swaps": denied}), "100G unknown"},
		"size fails": {plain.with(files{"sys/block/sdb/size": denied}), "0M unknown"},
	} {
		m := c.files.probe()
		equal(t, name, m.RootDisk.String()+" "+describe(m.Disks), c.want)
	}
}

func TestSpareDisksHaveKinds(t *testing.T) {
	rotational := func(name, value string) files { return files{"sys/block/" + name + "/queue/rotational": value + "\n"} }
	host := server.with(disk("sda", 100), disk("sdb", 200), disk("sdc", 300), disk("nvme0n1", 400), disk("nvme1n1", 400),
		rotational("sdb", "1"), rotational("sdc", "0"), mounted("0:1 / ext4 /dev/sda1"),
		files{"sys/block/sdb/dev": "8:16\n", "run/udev/data/b8:16": "E:ID_ATA_SATA=1\nE:ID_ATA_ROTATION_RATE_RPM=7200\n"})
	array := func(name string, sizeGiB uint64, members ...string) files {
		return stack(name, "", "", members...).with(disk(name, sizeGiB), files{"sys/block/" + name + "/md/level": "raid1\n"})
	}
	mirror := host.with(array("md0", 399, "nvme0n1", "nvme1n11"))
	const hdd, ssd = "sdb 200G hdd [rotary 7200rpm sata]", "sdc 300G ssd []"
	for name, c := range map[string]struct {
		files files
		want  []string
	}{
		"plain":           {host, []string{"nvme0n1 400G nvme []", "nvme1n1 400G nvme []", hdd, ssd}},
		"unused RAID":     {mirror, []string{"md0 399G raid [raid1 ssd nvme]", hdd, ssd}},
		"mixed RAID":      {host.with(array("md0", 199, "sdb", "sdc", "nvme0n1", "nvme1n1")), []string{"md0 199G raid [raid1]"}},
		"inactive RAID":   {host.with(array("md0", 0, "nvme0n1", "nvme1n1")), []string{hdd, ssd}},
		"RAID of loops":   {mirror.with(array("md1", 1, "loop0")), []string{"md0 399G raid [raid1 ssd nvme]", hdd, ssd}},
		"mounted RAID":    {mirror.with(mounted("0:1 / ext4 /dev/sda1", "0:2 /srv xfs /dev/md01")), []string{hdd, ssd}},
		"swap on RAID":    {mirror.with(files{"proc/swaps": "/dev/md0 partition 1\n"}), []string{hdd, ssd}},
		"LVM on RAID":     {mirror.with(stack("dm-0", "vg-lv", "LVM-x", "md0")), []string{hdd, ssd}},
		"RAID as a cache": {mirror.with(array("bcache0", 200, "sdb", "md0")), []string{"bcache0 200G bcache []", ssd}},
		"OSD on bcache": {mirror.with(array("bcache0", 200, "sdb", "md0"),
			files{"sys/block/bcache0/dev": "252:0\n", "run/udev/data/b252:0": "E:ID_FS_TYPE=ceph_bluestore\n"}), []string{ssd}},
		"idle cache": {mirror.with(files{"sys/block/md0/bcache/set": ""}), []string{hdd, ssd}},
		"multipath":  {host.with(stack("dm-0", "mpatha", "mpath-1", "nvme0n1", "nvme1n1")), []string{"mapper/mpatha 400G nvme [multipath]", hdd, ssd}},
	} {
		m := c.files.probe()
		var got []string
		for _, d := range m.SpareDisks() {
			got = append(got, fmt.Sprintf("%s %s %s %v", d.Name, d.Size, d.Kind, d.Tags))
		}
		equal(t, name, got, c.want)
	}
}

func describe(disks []inventory.Size) string {
	if disks == nil {
		return "unknown"
	}
	return fmt.Sprint(disks)
}
