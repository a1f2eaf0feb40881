package probe

import (
	"encoding/json/v2"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
)

// fuzzedTrees are machines that, between them, lead the probe to each of its readers.
func fuzzedTrees() []files {
	common := files{
		"etc/os-release": "ID=ubuntu\nVERSION_ID=\"24.04\"\n", "proc/modules": "openvswitch 1 0 - Live 0x0\n",
		"proc/cmdline": "crashkernel=512M\n", "proc/swaps": "Filename Type\n/dev/sdb partition 1 0 -2\n",
		"run/cloud-init/instance-data.json": `{"v1": {"availability_zone": "az1"}}`,
		"sys/class/net/eth0/address":        "02:00:00:00:00:01\n", "sys/class/net/eth0/speed": "1000\n", "sys/class/net/eth0/type": "1\n",
		"sys/class/net/eth0/device/vendor": "0x8086\n", "sys/bus/pci/devices/0000:01:00.0/class": "0x030200\n",
		"sys/bus/pci/devices/0000:01:00.0/vendor": "0x10de\n", "sys/bus/pci/devices/0000:01:00.0/device": "0x20b0\n",
		"var/lib/juju/agents/machine-3/agent.conf": "",
		"usr/share/misc/pci.ids":                   "\n10de  NVIDIA\n\t20b0  GA100\n", "sys/class/dmi/id/product_serial": "S1\n", nodeDir + "/has_cpu": "0-1\n",
		"sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages": "512\n", "sys/class/net/eth0/device/sriov_totalvfs": "8\n",
	}
	drives := disk("sda", 100).with(disk("sdb", 200), disk("sdc", 300), stack("dm-0", "vg-root", "LVM-1", "sda"), stack("md0", "", "", "sdc"),
		files{"proc/self/mountinfo": "1 0 253:0 / / rw - ext4 /dev/mapper/vg-root rw\n"})
	return []files{
		server.with(common, drives, dimms(4096, 0, 4096)),
		guest.with(common, present(8*gib, 4*kib), blocks(4, 2<<30), e820(0, 8<<30-1, "System RAM"), files{"sys/class/dmi/id/sys_vendor": "QEMU\n"}),
		server.with(common, files{
			"run/systemd/container": "lxc\n", "proc/self/cgroup": "0::/a\n", "proc/self/mountinfo": "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n",
			"sys/fs/cgroup/a/cpu.max": "150000 100000\n", "sys/fs/cgroup/a/memory.max": "1073741824\n", "sys/fs/cgroup/a/cpuset.cpus.effective": "0-1\n",
		}),
		server.with(files{"proc/cpuinfo": "vendor_id : IBM/S390\n", "proc/sysinfo": "LPAR Name: A\nVM00 Control Program: z/VM 7.3.0\n"}),
		server.with(files{
			"proc/cpuinfo": "cpu : POWER9\nplatform : pSeries\n", "proc/sys/kernel/arch": "ppc64le\n",
			"sys/firmware/devicetree/base/#address-cells": words(2), "sys/firmware/devicetree/base/#size-cells": words(2),
			"sys/firmware/devicetree/base/memory@0/reg": words(0, 0, 2, 0), "sys/firmware/devicetree/base/memory@0/device_type": "memory\x00",
			"sys/firmware/devicetree/base/ibm,partition-name": "a\x00",
		}),
	}
}

// FuzzProbe rewrites one file of a tree and removes another. A server must take whatever the probe then reports.
func FuzzProbe(f *testing.F) {
	trees := fuzzedTrees()
	for i, tree := range trees {
		for _, path := range slices.Sorted(maps.Keys(tree)) {
			f.Add(uint8(i), path, tree[path], uint8(255))
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, path, content string, removed uint8) {
		tree := trees[int(which)%len(trees)].with()
		if paths := slices.Sorted(maps.Keys(tree)); int(removed) < len(paths) {
			delete(tree, paths[removed])
		}
		if !fs.ValidPath(path) || path == "." || strings.HasPrefix(content, "-> ") {
			t.Skip("a map cannot stand for such a tree: it follows a loop of links for ever")
		}
		tree[path] = content
		m := tree.probe()
		if _, err := json.Marshal(m); err != nil {
			t.Fatal(err)
		}
		if err := inventory.Validate([]inventory.Machine{m}); err != nil {
			t.Fatal(err)
		}
	})
}
