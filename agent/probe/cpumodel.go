package probe

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
)

// describeCPU returns the model and flags of the first CPU. Each architecture has its own cpuinfo.
func describeCPU(r *reader, arch inventory.Arch) (string, inventory.CPUFlags) {
	cpuinfo := firstCPU(r)
	value := func(key string) string { return field(cpuinfo, key, ":") }
	model := value("model name")
	var flags []string
	switch arch {
	case inventory.ARM64:
		model = cmp.Or(armModel(value("CPU implementer"), value("CPU part")), model)
		flags = strings.Fields(value("Features"))
	case inventory.S390X:
		model = mainframeModel(cpuinfo)
		flags = strings.Fields(value("features"))
	case inventory.PPC64, inventory.PPC64EL:
		model, _, _ = strings.Cut(value("cpu"), ",")
		flags = powerFlags(r, arch)
	case inventory.RISCV64:
		model = cmp.Or(model, value("uarch"))
		flags = riscvExtensions(value("isa"))
	default:
		flags = cpuFlags(cpuinfo)
	}
	joined := inventory.CPUFlags(strings.Join(flags, " "))
	if r.rejects("the list of CPU flags", inventory.Machine{Hardware: &inventory.Hardware{CPUFlags: joined}}) {
		joined = ""
	}
	return r.validName("the CPU model", strings.Join(strings.Fields(model), " ")), joined
}

// armCores names the cores of servers and common boards, by implementer and part.
var armCores = map[string]string{
	"0x41 0xd03": "Cortex-A53", "0x41 0xd05": "Cortex-A55", "0x41 0xd07": "Cortex-A57", "0x41 0xd08": "Cortex-A72",
	"0x41 0xd0b": "Cortex-A76", "0x41 0xd41": "Cortex-A78", "0x41 0xd42": "Cortex-A78AE",
	"0x41 0xd0c": "Neoverse-N1", "0x41 0xd49": "Neoverse-N2", "0x41 0xd8e": "Neoverse-N3",
	"0x41 0xd40": "Neoverse-V1", "0x41 0xd4f": "Neoverse-V2", "0x41 0xd84": "Neoverse-V3",
	"0x43 0x0a1": "ThunderX", "0x43 0x0af": "ThunderX2", "0x46 0x001": "A64FX", "0x48 0xd01": "Kunpeng-920",
	"0x50 0x000": "X-Gene", "0x6d 0xd49": "Azure-Cobalt-100", "0xc0 0xac3": "Ampere-1", "0xc0 0xac4": "Ampere-1a",
}

func armModel(implementer, part string) string {
	if implementer == "" || part == "" {
		return ""
	}
	return cmp.Or(armCores[implementer+" "+part], fmt.Sprintf("implementer %s part %s", implementer, part))
}

var (
	machineType = lazy.Regexp(`machine = (\d{4})`)
	// mainframes names the generation of each machine type.
	mainframes = map[string]string{
		"2817": "z196", "2818": "z114", "2827": "zEC12", "2828": "zBC12", "2964": "z13", "2965": "z13s",
		"3906": "z14", "3907": "z14", "8561": "z15", "8562": "z15", "3931": "z16", "3932": "z16", "9175": "z17",
	}
)

func mainframeModel(cpuinfo string) string {
	match := machineType().FindStringSubmatch(cpuinfo)
	if match == nil {
		return ""
	}
	return strings.TrimSpace("IBM " + match[1] + " " + mainframes[match[1]])
}

// The entries of a process's auxiliary vector that hold the CPU's capabilities.
const (
	atHWCap  = 16
	atHWCap2 = 26
)

// powerCapabilities are the bits of the kernel's asm/cputable.h that software asks for, under glibc's names.
var powerCapabilities = []struct {
	entry, bit uint64
	name       string
}{
	{atHWCap, 0x10000000, "altivec"}, {atHWCap, 0x400, "dfp"}, {atHWCap, 0x100, "arch_2_06"}, {atHWCap, 0x80, "vsx"},
	{atHWCap2, 0x80000000, "arch_2_07"}, {atHWCap2, 0x40000000, "htm"}, {atHWCap2, 0x2000000, "vcrypto"},
	{atHWCap2, 0x800000, "arch_3_00"}, {atHWCap2, 0x400000, "ieee128"}, {atHWCap2, 0x200000, "darn"},
	{atHWCap2, 0x100000, "scv"}, {atHWCap2, 0x40000, "arch_3_1"}, {atHWCap2, 0x20000, "mma"},
}

// powerFlags reads the auxiliary vector, because POWER's cpuinfo has no list of flags.
func powerFlags(r *reader, arch inventory.Arch) []string {
	var order binary.ByteOrder = binary.LittleEndian
	if arch == inventory.PPC64 {
		order = binary.BigEndian
	}
	vector := map[uint64]uint64{}
	for entry := range entries(r.optional().bytes("proc/self/auxv"), 16) {
		vector[order.Uint64(entry)] = order.Uint64(entry[8:])
	}
	var flags []string
	for _, c := range powerCapabilities {
		if vector[c.entry]&c.bit != 0 {
			flags = append(flags, c.name)
		}
	}
	return flags
}

// riscvExtensions splits a name such as rv64imac_zba, in which extensions of one letter come first.
func riscvExtensions(isa string) []string {
	letters, longer, _ := strings.Cut(strings.TrimPrefix(isa, "rv64"), "_")
	return append(strings.Split(letters, ""), strings.Fields(strings.ReplaceAll(longer, "_", " "))...)
}
