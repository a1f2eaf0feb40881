package probe

import (
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/berth-project/berth/inventory"
)

// files is a machine's files by path. Two kinds of content are special:
// "-> target" makes a link, and denied makes a file that cannot be opened.
type files map[string]string

const denied = "<denied>"

func (f files) with(others ...files) files {
	all := maps.Clone(f)
	for _, other := range others {
		maps.Copy(all, other)
	}
	return all
}

type denyingFS struct{ fstest.MapFS }

func (g denyingFS) refuse(name string) error {
	if file := g.MapFS[name]; file != nil && string(file.Data) == denied {
		return &fs.PathError{Op: "open", Path: name, Err: syscall.EACCES}
	}
	return nil
}

func (g denyingFS) Open(name string) (fs.File, error) {
	if err := g.refuse(name); err != nil {
		return nil, err
	}
	return g.MapFS.Open(name)
}

func (g denyingFS) ReadDir(name string) ([]fs.DirEntry, error) {
	if err := g.refuse(name); err != nil {
		return nil, err
	}
	return g.MapFS.ReadDir(name)
}

func (f files) root() fs.FS {
	root := fstest.MapFS{}
	for name, content := range f {
		root[name] = &fstest.MapFile{Data: []byte(content)}
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			root[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		}
	}
	return denyingFS{root}
}

func (f files) probe() inventory.Machine { return System{Root: f.root()}.Probe() }

// server has 8 GiB, and one socket of two cores with two threads each.
var server = files{
	"proc/sys/kernel/hostname": "node01\n",
	"proc/cpuinfo":             "processor\t: 0\nflags\t\t: fpu lm vmx\n",
	"proc/meminfo":             "MemTotal:        8039412 kB\nMemFree: 1 kB\n",
	cpuDir + "/online":         "0-3\n",
	cpuDir + "/cpu0/topology/thread_siblings_list": "0,2\n",
	cpuDir + "/cpu1/topology/thread_siblings_list": "1,3\n",
	cpuDir + "/cpu2/topology/thread_siblings_list": "0,2\n",
	cpuDir + "/cpu3/topology/thread_siblings_list": "1,3\n",
	cpuDir + "/cpu0/topology/core_siblings_list":   "0-3\n",
	cpuDir + "/cpu1/topology/core_siblings_list":   "0-3\n",
}

var guest = server.with(files{"proc/cpuinfo": "flags\t\t: fpu lm hypervisor\n"})

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %#v, want %#v", what, got, want)
	}
}

func warns(t *testing.T, m inventory.Machine, part string) {
	t.Helper()
	if !slices.ContainsFunc(m.Warnings, func(w string) bool { return strings.Contains(w, part) }) {
		t.Errorf("warnings = %q, want one with %q", m.Warnings, part)
	}
}

func TestWholeMachine(t *testing.T) {
	got := server.with(dimms(4096, 0, 4096), files{
		"etc/os-release": "NAME=\"Ubuntu\"\r\nID=ubuntu\r\nVERSION_ID=\"24.04\"\r\n",
		"var/lib/juju/agents/machine-3-lxd-1/agent.conf": "",
	}).probe()
	equal(t, "machine", got, inventory.Machine{
		Name: "node01", Arch: inventory.AMD64, Base: "ubuntu@24.04", Platform: inventory.Metal, Hypervisor: "none",
		Cores: 4, PhysicalCores: 2, Sockets: 1, Mem: 8 * inventory.GiB, MemSource: "smbios", MemUsableKiB: 8039412,
		InUse: "Juju agent of machine 3/lxd/1", Hardware: &inventory.Hardware{CPUFlags: "fpu lm vmx"},
	})
}

func TestNoFilesGiveOnlyANameAndWarnings(t *testing.T) {
	got := System{Root: files{}.root(), DefaultName: "capture"}.Probe()
	warns(t, got, "MemTotal")
	got.Warnings = nil
	equal(t, "machine", got, inventory.Machine{Name: "capture"})
}

func TestAFailedReadCostsOnlyItsOwnFigure(t *testing.T) {
	m := server.with(files{"proc/meminfo": denied}).probe()
	warns(t, m, "cannot read /proc/meminfo: permission denied")
	equal(t, "mem, cores", []int{int(m.Mem), m.Cores}, []int{0, 4})

	m = server.with(files{cpuDir + "/cpu1/topology/thread_siblings_list": "0-99999999999"}).probe()
	warns(t, m, "is not a list of CPUs")
	equal(t, "cores, physical cores, sockets", []int{m.Cores, m.PhysicalCores, m.Sockets}, []int{4, 0, 1})
}

func TestASnapIsToldWhichPlugToConnect(t *testing.T) {
	m := System{Root: server.with(files{"run/systemd/container": denied}).root(), Snap: "berth"}.Probe()
	warns(t, m, "snap connect berth:hardware-observe")
	equal(t, "platform", m.Platform, "")
	equal(t, "mem", m.Mem, 0)
}

func TestZone(t *testing.T) {
	for name, c := range map[string]struct{ file, want string }{
		"plain":              {`{"v1": {"availability_zone": "az1", "availability-zone": "az1"}}`, "az1"},
		"hyphen":             {`{"v1": {"availability_zone": null, "availability-zone": "az2"}}`, "az2"},
		"null":               {`{"v1": {"availability_zone": null, "region": "west"}}`, ""},
		"byte order mark":    {"\ufeff{\"v1\": {\"availability_zone\": \"az1\"}}\r\n", "az1"},
		"Azure fault domain": {`{"v1": {"cloud_name": "azure", "availability_zone": "0"}}`, ""},
		"Azure zone": {`{"v1": {"cloud_name": "azure", "availability_zone": "0"},
			"ds": {"meta_data": {"imds": {"compute": {"zone": "2"}}}}}`, "2"},
	} {
		equal(t, name, files{instanceDataFile: c.file}.probe().Zone, c.want)
	}
	warns(t, files{instanceDataFile: `{"v1": {`}.probe(), instanceDataFile)

	cloud := files{instanceDataFile: `{"v1": {"availability_zone": "az1"}}`}
	equal(t, "configured", System{Root: cloud.root(), Zone: "rack4"}.Probe().Zone, "rack4")
}

func TestPlatform(t *testing.T) {
	dmi := func(vendor, product string) files {
		return files{"sys/class/dmi/id/sys_vendor": vendor + "\n", "sys/class/dmi/id/product_name": product + "\n"}
	}
	kvmClock := files{"sys/devices/system/clocksource/clocksource0/available_clocksource": "tsc kvm-clock \n"}
	arm := files{"proc/cpuinfo": "CPU architecture: 8\n"}
	power := files{"proc/cpuinfo": "cpu : POWER9\nplatform : pSeries\n", "sys/kernel/cpu_byteorder": "little\n"}
	const tree = "sys/firmware/devicetree/base/"
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"QEMU with KVM":     {guest.with(dmi("QEMU", "Standard PC"), kvmClock), "amd64 vm kvm"},
		"QEMU alone":        {guest.with(dmi("QEMU", "Standard PC")), "amd64 vm qemu"},
		"hidden flag":       {server.with(dmi("VMware, Inc.", "VMware7,1")), "amd64 vm vmware"},
		"Hyper-V":           {guest.with(dmi("Microsoft Corporation", "Virtual Machine")), "amd64 vm microsoft"},
		"Microsoft's metal": {server.with(dmi("Microsoft Corporation", "Surface Pro")), "amd64 metal none"},
		"EC2 metal":         {server.with(dmi("Amazon EC2", "m5.metal")), "amd64 metal none"},
		"EC2 Arm metal":     {arm.with(dmi("Amazon EC2", "c7g.metal")), "arm64 metal none"},
		"EC2 Arm guest":     {arm.with(dmi("Amazon EC2", "c7g.large")), "arm64 vm amazon"},
		"DMI denied":        {server.with(files{"sys/class/dmi/id/sys_vendor": denied}), "amd64  "},
		"Arm board":         {arm.with(files{tree + "compatible": "raspberrypi,5-model-b\x00brcm,bcm2712\x00"}), "arm64 metal none"},
		"Arm guest":         {arm.with(files{tree + "compatible": "linux,dummy-virt\x00"}), "arm64 vm "},
		"POWER KVM guest": {power.with(files{
			tree + "hypervisor/compatible": "linux,kvm\x00", tree + "ibm,partition-name": "guest\x00", tree + "hmc-managed?": "",
		}), "ppc64el vm kvm"},
		"pSeries alone":  {power, "ppc64el  "},
		"stale Docker":   {guest.with(files{".dockerenv": "", "proc/2/comm": "kthreadd\n"}, mounted("254:0 / ext4 /dev/vda")), "amd64 vm "},
		"host's PID set": {guest.with(files{".dockerenv": "", "proc/2/comm": "kthreadd\n"}, mounted("0:50 / overlay overlay")), "amd64 container "},
	} {
		m := c.files.probe()
		equal(t, name, string(m.Arch)+" "+string(m.Platform)+" "+m.Hypervisor, c.want)
	}
}

func TestFeatures(t *testing.T) {
	kernel := server.with(files{"dev/null": "", "proc/sys/kernel/osrelease": "6.8.0\n"})
	loadable := files{"lib/modules/6.8.0/modules.dep": "kernel/net/openvswitch/openvswitch.ko.zst: kernel/net/nsh/nsh.ko.zst\n"}
	for name, c := range map[string]struct {
		files files
		open  error
		want  []string
	}{
		"neither":         {kernel, syscall.ENOENT, []string{}},
		"both":            {kernel.with(loadable), nil, []string{"kvm", "openvswitch"}},
		"no driver":       {kernel.with(files{"dev/kvm": ""}), syscall.ENODEV, []string{}},
		"not in group":    {kernel.with(files{"sys/class/misc/kvm/dev": ""}), syscall.EACCES, []string{"kvm"}},
		"denied":          {kernel, syscall.EACCES, nil},
		"loaded":          {kernel.with(files{"proc/modules": "openvswitch 212992 0 - Live 0x0\n"}), syscall.ENOENT, []string{"openvswitch"}},
		"built in":        {kernel.with(files{"lib/modules/6.8.0/modules.builtin": "kernel/net/openvswitch/openvswitch.ko\n"}), syscall.ENOENT, []string{"openvswitch"}},
		"host's loadable": {kernel.with(loadable, files{"run/systemd/container": "lxc", "sys/class/misc/kvm/dev": ""}), syscall.ENOENT, []string{}},
	} {
		equal(t, name, System{Root: c.files.root(), OpenKVM: func() error { return c.open }}.Probe().Features, c.want)
	}
	equal(t, "captured node", kernel.with(files{"dev/kvm": ""}).probe().Features, []string{"kvm"})
}

func TestNICsAndGPUs(t *testing.T) {
	const pci = "sys/bus/pci/devices/"
	host := server.with(files{
		"sys/class/net/eno1/device/class": "", "sys/class/net/eno1/address": "02:00:00:00:00:01\n", "sys/class/net/eno1/speed": "25000\n",
		"sys/class/net/eno1/device/sriov_totalvfs": "64\n",
		"sys/class/net/eno2/device/class":          "", "sys/class/net/eno2/speed": "-1\n",
		"sys/class/net/eno1v0/device/physfn": "", "sys/class/net/bonding_masters": "",
		"sys/class/net/br0": "-> ../../devices/virtual/net/br0",
		pci + "a/class":     "0x030000\n", pci + "a/vendor": "0x1a03\n",
		pci + "b/class": "0x030200\n", pci + "b/vendor": "0x10de\n", pci + "b/device": "0x20b5\n",
		pci + "c/class": "0x038000\n", pci + "c/vendor": "0x1002\n", pci + "c/drm/renderD128/dev": "",
		pci + "d/class": "0x030000\n", pci + "d/vendor": denied,
		"dev/dri/renderD128": "",
	})
	m := host.probe()
	amd := inventory.GPU{Address: "c", Vendor: "1002", VendorName: "AMD"}
	equal(t, "NICs", m.NICs, []inventory.NIC{{Name: "eno1", MAC: "02:00:00:00:00:01", SpeedMbps: 25000, MaxVFs: 64}, {Name: "eno2"}})
	equal(t, "GPUs", m.GPUs, []inventory.GPU{{Address: "b", Vendor: "10de", Device: "20b5", VendorName: "NVIDIA"}, amd})
	equal(t, "a container's GPUs", host.with(files{".dockerenv": ""}).probe().GPUs, []inventory.GPU{amd})
}
