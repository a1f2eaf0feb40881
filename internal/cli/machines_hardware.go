package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/constraints"
)

// addHardwareFlags adds the flags of machines set that correct hardware. Their values are written as in constraints.
func addHardwareFlags(flags *pflag.FlagSet, set *inventory.HardwareOverrides) {
	text := func(value string) (string, error) { return value, nil }
	flags.Func("arch", "their `ARCH`", parseInto(&set.Arch, inventory.ParseArch))
	flags.Func("platform", "their `PLATFORM`: metal, lpar, vm or container", parseInto(&set.Platform, inventory.ParsePlatform))
	flags.Func("cores", "their `COUNT` of logical CPUs", parseInto(&set.Cores, parseCount))
	flags.Func("mem", "the `SIZE` of their memory", parseInto(&set.Mem, inventory.ParseSize))
	flags.Func("root-disk", "the `SIZE` of their root disk", parseInto(&set.RootDisk, inventory.ParseSize))
	flags.Func("disks", "all their spare `DISKS`, such as 2x4T:hdd,1T:nvme, or 0", parseInto(&set.Disks, parseDisks))
	flags.Func("gpus", "all their `GPUS`, such as 2:nvidia-a100, or 0", parseInto(&set.GPUs, parseGPUs))
	flags.Func("nics", "the speed and SR-IOV functions of some `NICS`, such as eno1:25G:64,eno2:1G", parseInto(&set.NICs, parseNICs))
	flags.Func("cpu-model", "the `NAME` of their CPU", parseInto(&set.CPUModel, text))
	flags.Func("cpu-flags", "all their CPU's `FLAGS`, separated by commas", parseInto(&set.CPUFlags, parseCPUFlags))
	flags.Func("numa-nodes", "their `COUNT` of NUMA nodes", parseInto(&set.NUMANodes, parseCount))
	flags.Func("huge-pages", "all their huge `PAGES`, as total and page size, such as 16G:1G, or 0", parseInto(&set.HugePages, parseHugePages))
	flags.Func("serial", "the serial `NUMBER`", parseInto(&set.Serial, text))
}

func parseInto[T any](field **T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(strings.TrimSpace(text))
		*field = &value
		return err
	}
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, errors.New("it is not a whole number of 0 or more")
	}
	return n, nil
}

func parseCPUFlags(text string) (flags inventory.CPUFlags, err error) {
	err = flags.UnmarshalText([]byte(text))
	return flags, err
}

// parseTerm reads a value as the constraint of that key.
func parseTerm(key constraints.Key, text string) (constraints.Term, error) {
	value, err := constraints.Parse(constraints.Term{Key: key, Words: inventory.SplitList(text)}.String())
	term, _ := value.Get(key)
	return term, err
}

func parseDisks(text string) ([]inventory.Disk, error) {
	term, err := parseTerm(constraints.Disks, text)
	disks := []inventory.Disk{}
	for _, entry := range term.Devices() {
		if entry.Size == 0 {
			return nil, fmt.Errorf("%s needs a size, as in 2x4T:hdd", entry)
		}
		disk := inventory.Disk{Size: entry.Size}
		for _, tag := range entry.Tags {
			if kind, err := inventory.ParseDiskKind(tag); err == nil && disk.Kind == "" {
				disk.Kind = kind
			} else {
				disk.Tags = append(disk.Tags, tag)
			}
		}
		disks = append(disks, slices.Repeat([]inventory.Disk{disk}, entry.Count)...)
	}
	return disks, err
}

func parseGPUs(text string) ([]inventory.GPU, error) {
	term, err := parseTerm(constraints.GPUs, text)
	gpus := []inventory.GPU{}
	for _, entry := range term.Devices() {
		gpus = append(gpus, slices.Repeat([]inventory.GPU{{Model: strings.Join(entry.Tags, " ")}}, entry.Count)...)
	}
	return gpus, err
}

func parseHugePages(text string) ([]inventory.HugePages, error) {
	term, err := parseTerm(constraints.HugePages, text)
	pages := term.HugePages()
	if slices.ContainsFunc(pages, func(p inventory.HugePages) bool { return p.PageKiB == 0 }) {
		return nil, errors.New("each total needs a page size, as in 16G:1G")
	}
	return pages, err
}

func parseNICs(text string) ([]inventory.NIC, error) {
	var nics []inventory.NIC
	for _, entry := range inventory.SplitList(text) {
		name, rest, _ := strings.Cut(entry, ":")
		speedText, functionsText, _ := strings.Cut(rest, ":")
		if name == "" || speedText == "" {
			return nil, fmt.Errorf("%q is not NAME:SPEED or NAME:SPEED:FUNCTIONS", entry)
		}
		speed, speedErr := parseTerm(constraints.NICSpeed, speedText)
		functions, functionsErr := parseTerm(constraints.SRIOV, functionsText)
		if err := errors.Join(speedErr, functionsErr); err != nil {
			return nil, err
		}
		nics = append(nics, inventory.NIC{Name: name, SpeedMbps: int(speed.Number), MaxVFs: int(functions.Number)})
	}
	return nics, nil
}
