package probe

import (
	"testing"

	"github.com/berth-project/berth/inventory"
)

// confined is what a strict snap sees of a server with three disks, once its plugs are connected.
var confined = server.with(files{
	"proc/self/mountinfo": "1 0 8:0 / /var/lib/snapd/hostfs rw - ext4 /dev/sda rw\n2 1 0:40 / / rw - tmpfs none rw\n",
	"sys/block/sda/dev":   "8:0\n", "sys/block/sda/size": "2097152\n",
	"sys/block/sdb/dev": "8:16\n", "sys/block/sdb/size": "4194304\n",
	"sys/block/sdc/dev": "8:32\n", "sys/block/sdc/size": "6291456\n",
	"etc/lsb-release":    "DISTRIB_ID=Ubuntu\nDISTRIB_RELEASE=24.04\n",
	"etc/os-release":     "ID=ubuntu-core\nVERSION_ID=22\n",
	"etc/systemd/system": denied,
	"sys/fs/btrfs":       denied,
})

func inSnap(f files) inventory.Machine { return System{Root: f.root(), Snap: "berth-agent"}.Probe() }

func TestASnapDescribesTheMachineAndNotItsBase(t *testing.T) {
	m := inSnap(confined.with(dimms(8192), files{
		"run/udev/data/b8:32":           "E:ID_FS_TYPE=btrfs\nE:ID_FS_UUID=1234\n",
		"sys/fs/btrfs/1234/devices/sdc": "",
		hostFS + "/var/lib/juju/agents": denied,
	}))
	equal(t, "root-disk", m.RootDisk, inventory.GiB)
	equal(t, "disks", m.Disks, []inventory.Size{2 * inventory.GiB})
	equal(t, "base", m.Base, "ubuntu@24.04")
	equal(t, "in use", m.InUse, "Juju agent")
	equal(t, "warnings", m.Warnings, nil)
}

func TestASnapGuessesNoMemoryThatAPlugWouldTell(t *testing.T) {
	m := inSnap(confined.with(files{"sys/firmware/memmap": denied, "sys/block": denied, instanceDataFile: denied}))
	equal(t, "mem", m.Mem, 0)
	equal(t, "warnings", m.Warnings, []string{
		"a snap cannot read cloud-init's zone (try: snap set berth-agent zone=ZONE)",
		"cannot read /sys/firmware/memmap: permission denied (try: snap connect berth-agent:hardware-observe)",
	})
	equal(t, "mem where no plug would help", inSnap(confined).Mem, 8*inventory.GiB)
}

func TestAnotherSnapsShellIsNotOurSnap(t *testing.T) {
	for name, want := range map[string]string{"code": "", "berth-agent": "berth-agent_two"} {
		t.Setenv("SNAP_NAME", name)
		t.Setenv("SNAP_INSTANCE_NAME", name+"_two")
		equal(t, name, OwnSnap(), want)
	}
}
