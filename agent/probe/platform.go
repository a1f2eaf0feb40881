package probe

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// noHypervisor is the hypervisor of a metal machine; an empty one would mean unknown.
const noHypervisor = "none"

// platform says what a machine that is not a container runs on, and under which hypervisor.
func platform(r *reader, arch inventory.Arch) (inventory.Platform, string) {
	failed := r.trackFailures()
	var found inventory.Platform
	var hypervisor string
	switch arch {
	case inventory.S390X:
		found, hypervisor = mainframePlatform(r)
	case inventory.PPC64, inventory.PPC64EL, "":
		found, hypervisor = powerPlatform(r)
	default:
		found, hypervisor = firmwarePlatform(r)
	}
	// Metal and LPAR are inferred from finding no sign of a guest, which a failed read may have hidden.
	if failed() && found != inventory.VM {
		return "", ""
	}
	return found, hypervisor
}

func mainframePlatform(r *reader) (inventory.Platform, string) {
	sysinfo := r.text("proc/sysinfo")
	// Guests show the LPAR beneath them too, and VM00 is the innermost layer.
	program := field(sysinfo, "VM00 Control Program", ":")
	switch {
	case strings.Contains(program, "z/VM"):
		return inventory.VM, "zvm"
	case strings.Contains(program, "KVM"):
		return inventory.VM, "kvm"
	case program != "":
		return inventory.VM, ""
	case field(sysinfo, "LPAR Number", ":") != "":
		return inventory.LPAR, "prsm"
	}
	return "", ""
}

func powerPlatform(r *reader) (inventory.Platform, string) {
	tree := deviceTree(r)
	cpuinfo := r.text("proc/cpuinfo")
	compatible := r.text(tree + "/compatible")
	switch {
	case strings.Contains(r.text(tree+"/hypervisor/compatible"), "linux,kvm"):
		return inventory.VM, "kvm"
	case strings.Contains(compatible, "qemu,pseries"), r.exists(tree + "/chosen/qemu,graphic-width"),
		strings.Contains(cpuinfo, "emulated by qemu"):
		return inventory.VM, "qemu"
	case strings.Contains(compatible, "ibm,powernv"), field(cpuinfo, "platform", ":") == "PowerNV":
		return inventory.Metal, noHypervisor
	case r.exists(tree+"/ibm,partition-name") && r.exists(tree+"/hmc-managed?"):
		return inventory.LPAR, "powervm"
	}
	return "", ""
}

// guestSignatures are the words in DMI or a device tree that show a guest; the first that matches counts.
var guestSignatures = []struct {
	words      []string
	hypervisor string
	// generic firmware is used with several hypervisors, so the kernel's clock source decides.
	generic bool
	// alsoMetal vendors put the same words on their bare-metal hosts.
	alsoMetal bool
}{
	{words: []string{"kvm", "cloud hypervisor"}, hypervisor: "kvm"},
	{words: []string{"vmware"}, hypervisor: "vmware"},
	{words: []string{"virtualbox", "innotek"}, hypervisor: "oracle"},
	{words: []string{"hvm domu", "xen,xen"}, hypervisor: "xen"},
	{words: []string{"hyper-v", "microsoft corporation\nvirtual machine"}, hypervisor: "microsoft"},
	{words: []string{"parallels"}, hypervisor: "parallels"},
	{words: []string{"bhyve"}, hypervisor: "bhyve"},
	{words: []string{"apple virtualization"}, hypervisor: "apple"},
	{words: []string{"amazon ec2"}, hypervisor: "amazon", generic: true, alsoMetal: true},
	{words: []string{"google compute engine"}, hypervisor: "google", generic: true, alsoMetal: true},
	{words: []string{"qemu", "bochs"}, hypervisor: "qemu", generic: true},
	{words: []string{"alibaba cloud ecs"}, generic: true, alsoMetal: true},
	{words: []string{"openstack", "kubevirt", "ovirt", "droplet", "vserver", "virtual machine", "dummy-virt", "riscv-virtio"}, generic: true},
}

// firmwarePlatform serves x86, Arm and RISC-V. Only x86 has a hypervisor flag, and a guest's can be hidden.
func firmwarePlatform(r *reader) (inventory.Platform, string) {
	if r.text("sys/hypervisor/type") == "xen" {
		return inventory.VM, "xen"
	}
	flags := cpuFlags(firstCPU(r))
	isX86 := len(flags) > 0
	hasHypervisorFlag := slices.Contains(flags, "hypervisor")

	const dmi = "sys/class/dmi/id/"
	tree := deviceTree(r)
	var words []string
	for _, file := range []string{
		dmi + "sys_vendor", dmi + "product_name", dmi + "board_vendor", dmi + "bios_vendor",
		tree + "/hypervisor/compatible", tree + "/compatible",
	} {
		words = append(words, r.text(file))
	}
	firmware := strings.ToLower(strings.Join(words, "\n"))

	for _, sign := range guestSignatures {
		onMetal := sign.alsoMetal && !hasHypervisorFlag && (isX86 || strings.Contains(firmware, "metal"))
		switch {
		case onMetal || !containsAny(firmware, sign.words...):
		case sign.generic:
			return inventory.VM, cmp.Or(clockHypervisor(r), sign.hypervisor)
		default:
			return inventory.VM, sign.hypervisor
		}
	}
	switch {
	case hasHypervisorFlag:
		return inventory.VM, clockHypervisor(r)
	case isX86 || strings.TrimSpace(firmware) != "":
		return inventory.Metal, noHypervisor
	}
	return "", ""
}

// clockHypervisor names the hypervisor whose clock the kernel found through CPUID.
func clockHypervisor(r *reader) string {
	clocks := r.text("sys/devices/system/clocksource/clocksource0/available_clocksource")
	switch {
	case strings.Contains(clocks, "kvm-clock"):
		return "kvm"
	case strings.Contains(clocks, "hyperv"):
		return "microsoft"
	}
	return ""
}
