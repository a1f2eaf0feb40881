package probe

import (
	"encoding/binary"
	"testing"

	"github.com/berth-project/berth/inventory"
)

func TestCPUModelAndFlags(t *testing.T) {
	auxv := func(order binary.ByteOrder) string {
		data, _ := binary.Append(nil, order, []uint64{6, 65536, atHWCap, 0x10000080, atHWCap2, 0x60000, 0, 0})
		return string(data)
	}
	const power = "cpu\t\t: POWER10 (raw), altivec supported\n"
	for _, c := range []struct {
		arch                inventory.Arch
		cpuinfo, auxv, want string
	}{
		{inventory.AMD64, "model\t: 1\nmodel name\t: Xeon    L5640\nflags\t: fpu lm\nvmx flags\t: ept\n", "", "Xeon L5640: fpu lm"},
		{inventory.AMD64, "model name\t: \x1b[2J\nflags\t: \xff\n", "", ": "},
		{inventory.ARM64, "model name: ARMv8\nFeatures\t: fp sve\nCPU implementer\t: 0x41\nCPU part\t: 0xd40\n", "", "Neoverse-V1: fp sve"},
		{inventory.ARM64, "CPU implementer\t: 0x99\nCPU part\t: 0xd40\n", "", "implementer 0x99 part 0xd40: "},
		{inventory.S390X, "features\t: zarch vx \nprocessor 1: version = 00,  machine = 8561\n", "", "IBM 8561 z15: zarch vx"},
		{inventory.RISCV64, "isa\t: rv64imac_zba_zbb\nuarch\t: sifive,u74-mc\n", "", "sifive,u74-mc: i m a c zba zbb"},
		{inventory.PPC64EL, power, auxv(binary.LittleEndian), "POWER10 (raw): altivec vsx arch_3_1 mma"},
		{inventory.PPC64, power, auxv(binary.BigEndian), "POWER10 (raw): altivec vsx arch_3_1 mma"},
		{inventory.PPC64EL, power, "", "POWER10 (raw): "},
	} {
		root := files{"proc/cpuinfo": c.cpuinfo, "proc/self/auxv": c.auxv}.root()
		h := System{Root: root, Arch: c.arch}.Probe().Hardware.OrZero()
		equal(t, string(c.arch), h.CPUModel+": "+string(h.CPUFlags), c.want)
	}
}

func TestAPOWERPartitionWithoutPackageIDsHasNoSockets(t *testing.T) {
	sockets := func(arch inventory.Arch, id string) int {
		root := server.with(files{
			cpuDir + "/cpu0/topology/physical_package_id": id,
			cpuDir + "/cpu0/topology/core_siblings_list":  "0,2\n", cpuDir + "/cpu1/topology/core_siblings_list": "1,3\n",
		}).root()
		return System{Root: root, Arch: arch}.Probe().Sockets
	}
	equal(t, "without ids", sockets(inventory.PPC64EL, "-1\n"), 0)
	equal(t, "with ids", sockets(inventory.PPC64EL, "0\n"), 2)
	equal(t, "s390x, whose lists are right without ids", sockets(inventory.S390X, "-1\n"), 2)
}

func TestNUMANodesAndHugePages(t *testing.T) {
	const small, large = "/hugepages/hugepages-2048kB/", "/hugepages/hugepages-1048576kB/"
	host := server.with(files{
		nodeDir + "/node0/cpumap": "00000000,00000003\n", nodeDir + "/node8/cpumap": "c\n", nodeDir + "/node255/cpumap": "00000000,00000000\n",
		nodeDir + "/node0" + small + "nr_hugepages": "512\n", nodeDir + "/node8" + small + "nr_hugepages": "512\n",
		nodeDir + "/node0" + large + "nr_hugepages": "4\n",
		"sys/kernel/mm" + small + "nr_hugepages":    "1024\n", "sys/kernel/mm" + large + "nr_hugepages": "4\n",
	})
	want := &inventory.Hardware{
		CPUFlags: "fpu lm vmx", NUMANodes: 2,
		HugePages: []inventory.HugePages{{PageKiB: 2048, Total: 2 * inventory.GiB}, {PageKiB: 1 << 20, Total: 4 * inventory.GiB}},
	}
	equal(t, "idle", host.probe().Hardware, want)
	equal(t, "under load", host.with(files{
		"sys/kernel/mm" + small + "nr_hugepages": "1100\n", "sys/kernel/mm" + small + "surplus_hugepages": "76\n", "sys/kernel/mm" + small + "free_hugepages": "3\n",
	}).probe().Hardware, want)
	equal(t, "in a snap", System{Root: host.with(files{"sys/kernel/mm" + small + "nr_hugepages": denied}).root(), Snap: "berth"}.Probe().Hardware, want)
	equal(t, "in a container", host.with(files{".dockerenv": ""}).probe().Hardware, &inventory.Hardware{CPUFlags: "fpu lm vmx"})
	equal(t, "none", server.with(files{"sys/kernel/mm" + small + "nr_hugepages": "0\n"}).probe().Hardware.HugePages, []inventory.HugePages{})
	equal(t, "denied", host.with(files{"sys/kernel/mm" + small + "nr_hugepages": denied}).probe().Hardware.HugePages, nil)
}

func TestSerial(t *testing.T) {
	const product, board = "sys/class/dmi/id/product_serial", "sys/class/dmi/id/board_serial"
	mainframe := files{"proc/cpuinfo": "vendor_id : IBM/S390\n", "proc/sysinfo": "Sequence Code: 0000089F25\nLPAR Number: 3\n"}
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"product":      {server.with(files{product: "CZ2041 \n", board: "B1\n"}), "CZ2041"},
		"placeholder":  {server.with(files{product: "To be filled by O.E.M.\n", board: "B1\n"}), "B1"},
		"placeholders": {server.with(files{product: "Not Specified\n", board: "0000000\n"}), ""},
		"not root":     {server.with(files{product: denied}), ""},
		"container":    {server.with(files{product: "CZ2041\n", ".dockerenv": ""}), ""},
		"board":        {server.with(files{"proc/device-tree/serial-number": "10000000ab\x00"}), "10000000ab"},
		"LPAR":         {mainframe, "89F25"},
		"z/VM guest":   {mainframe.with(files{"proc/sysinfo": mainframe["proc/sysinfo"] + "VM00 Control Program: z/VM\n"}), ""},
	} {
		equal(t, name, c.files.probe().Hardware.OrZero().Serial, c.want)
	}
}

func TestGPUNames(t *testing.T) {
	const card = "sys/bus/pci/devices/a/"
	host := server.with(files{
		card + "class": "0x030200\n", card + "vendor": "0x10de\n", card + "device": "0x20b0\n",
		"usr/share/hwdata/pci.ids": "# list\n10de  NVIDIA Corporation\n\t1db1  GV100\n\t\t20b0 0001  A board\n# note\n\t20b0  GA100 [A100]\n1ed5  Moore Threads\n\t0100  MTT S10\n",
	})
	newer := files{card + "device": "0x0100\n"}
	for want, f := range map[string]files{
		"NVIDIA GA100 [A100]":   host,
		"NVIDIA from udev":      host.with(files{"run/udev/data/+pci:a": "E:ID_MODEL_FROM_DATABASE=from udev\n"}),
		"NVIDIA ":               host.with(newer),
		"NVIDIA from driver":    host.with(newer, files{nvidiaInformation("a"): "Model: \t\t from driver\n"}),
		"Moore Threads MTT S10": host.with(newer, files{card + "vendor": "0x1ed5\n"}),
	} {
		gpu := f.probe().GPUs[0]
		equal(t, "vendor and model", gpu.VendorName+" "+gpu.Model, want)
	}
}

func TestALinkThatFlapsKeepsItsSpeed(t *testing.T) {
	const nic = "sys/class/net/eno1/"
	speeds := &LinkSpeeds{}
	for i, step := range []struct {
		mac, state, speed string
		want              int
	}{
		{"02:01", "down", "10", 0},
		{"02:01", "up", "25000", 25000},
		{"02:01", "down", "10", 25000},
		{"02:01", "unknown", "-1", 25000},
		{"02:01", "up", "1000", 1000},
		{"02:02", "down", "-1", 0}, // another card
	} {
		root := files{nic + "device": "", nic + "address": step.mac, nic + "operstate": step.state, nic + "speed": step.speed}.root()
		if got := (System{Root: root, LinkSpeeds: speeds}).Probe().NICs[0].SpeedMbps; got != step.want {
			t.Errorf("step %d: speed = %d, want %d", i, got, step.want)
		}
	}
}
