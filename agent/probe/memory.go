package probe

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// maxMemory is far above any machine; a source that says more is corrupt.
const maxMemory = 1 << 56

// memTotal returns the bytes that the kernel has left after its own and the firmware's reservations.
func memTotal(r *reader) uint64 {
	failed := r.trackFailures()
	text := strings.TrimSuffix(field(r.text("proc/meminfo"), "MemTotal", ":"), " kB")
	n, err := strconv.ParseUint(text, 10, 46)
	if err != nil {
		if !failed() {
			r.warn("cannot find MemTotal in /proc/meminfo")
		}
		return 0
	}
	return n * kib
}

// installedMemory returns the memory that is fitted, and where that was read. A source counts only if all of it
// could be read, and it holds the usable memory plus no more than firmware and kernel ordinarily keep.
func installedMemory(r *reader, arch inventory.Arch, platform inventory.Platform, usable uint64) (inventory.Size, string) {
	if usable == 0 {
		return 0, ""
	}
	metal := platform == inventory.Metal
	anyFailed := r.trackFailures()
	ceiling := usable + maxReserve(usable) + min(crashKernel(r, usable), usable/4)
	var excessive uint64 // the most that a source claimed above the ceiling
	plausible := func(read func() uint64) uint64 {
		failed := r.trackFailures()
		switch size := read(); {
		case failed() || size < usable || size >= maxMemory:
		case size > ceiling:
			excessive = max(excessive, size)
		default:
			return size
		}
		return 0
	}
	modules := plausible(func() uint64 { return smbiosMemory(r) })
	if modules > 0 && metal {
		return inventory.Size(modules / mib), "smbios"
	}

	var size uint64
	var source string
	for _, s := range []struct {
		name string
		read func() uint64
	}{
		{"device-tree", func() uint64 { return addFirmwareReserve(deviceTreeMemory(r), metal) }},
		{"memmap", func() uint64 { return addFirmwareReserve(memmapMemory(r, metal), metal) }},
		{"zoneinfo", func() uint64 { return addFirmwareReserve(presentMemory(r, arch, usable), metal) }},
		{"memory-blocks", func() uint64 { return blockMemory(r, arch, metal, usable) }},
	} {
		size = plausible(s.read)
		if size > 0 {
			source = s.name
			break
		}
	}
	// A guest's modules can be what it may grow to, not what it has, so there an excess alone is no news.
	if excessive > 0 && (metal || size == 0 && modules == 0) {
		r.warn("the machine lists %s of memory, but its kernel has only %s: the rest is not counted",
			inventory.Size(excessive/mib), inventory.Size(usable/mib))
	}
	switch {
	case modules > 0 && (size == 0 || modules <= size+maxHypervisorReserve(size)):
		size, source = modules, "smbios"
	case size > 0:
	case r.snap != "" && anyFailed(): // connecting a plug will give the true figure, so there is no estimate
	case metal:
		// The kernel keeps under 2% for its tables, and a fixed part that weighs more on a small machine.
		size, source = roundestBetween(usable, usable+min(usable/8, usable/50+512*mib)), "estimate"
		r.warn("installed memory is estimated from MemTotal, as no firmware table or memory block gives it")
	default: // a guest can be of any size
		size, source = roundUp(usable, mib), "meminfo"
		if excessive == 0 {
			r.warn("memory is MemTotal, without the kernel's own share, as no firmware table or memory block gives the whole")
		}
	}
	return inventory.Size(size / mib), source
}

// maxReserve is the most that firmware and kernel together are taken to keep of a machine with this much usable.
// Beyond it, memory has gone to a balloon, to a mirror, or out of service.
func maxReserve(usable uint64) uint64 { return min(usable/4, usable/24+640*mib) }

// maxFirmwareReserve is the most that firmware is taken to hide of a machine that shows this much.
// It stays below the size of such a machine's modules, so that rounding up does not put back a missing one.
func maxFirmwareReserve(shown uint64) uint64 { return min(shown/8, shown/128+512*mib, 6*gib) }

// maxHypervisorReserve is the most by which a guest's modules may exceed its memory map, as they do in public clouds.
func maxHypervisorReserve(shown uint64) uint64 { return min(shown/8, shown/64+512*mib) }

// addFirmwareReserve adds what the firmware of a metal machine hides: its memory
// comes in modules, so the sum is a round number. A guest can be of any size.
func addFirmwareReserve(shown uint64, metal bool) uint64 {
	if metal {
		return roundestBetween(shown, shown+maxFirmwareReserve(shown))
	}
	return roundUp(shown, mib)
}

// roundestBetween returns the size from low to high that the highest power of two divides.
func roundestBetween(low, high uint64) uint64 {
	step := uint64(maxMemory)
	for step > mib && roundUp(low, step) > high {
		step /= 2
	}
	return roundUp(low, step)
}

func roundUp(n, step uint64) uint64 { return (n + step - 1) / step * step }

// blockMemory adds up the online memory blocks.
func blockMemory(r *reader, arch inventory.Arch, metal bool, usable uint64) uint64 {
	const dir = "sys/devices/system/memory"
	block, ok := r.number(dir+"/block_size_bytes", 16)
	if !ok {
		return 0
	}
	var sum uint64
	for _, name := range r.list(dir) {
		if strings.HasPrefix(name, "memory") && r.text(dir+"/"+name+"/state") == "online" {
			sum += block
		}
	}
	if sum == 0 || hasWholeBlocks(arch) {
		return sum
	}
	// Elsewhere a block counts whole though it is partly filled: the last one,
	// and on metal the one at the hole below 4 GiB. Firmware may hide others.
	if metal {
		high := sum + maxFirmwareReserve(sum)
		if high < usable {
			return 0
		}
		return roundestBetween(max(usable, sum-min(2*block, sum/2)), high)
	}
	// Memory that is added to a running guest comes in whole blocks, so its map at boot tells what is unfilled.
	if atBoot := roundUp(memmapMemory(r, false), mib); atBoot > 0 && atBoot < usable {
		return sum - min(roundUp(atBoot, block)-atBoot, sum)
	}
	return sum - block
}

// hasWholeBlocks is true of IBM's machines, which give memory out in whole blocks.
func hasWholeBlocks(arch inventory.Arch) bool { return arch == inventory.S390X || isPOWER(arch) }

// presentMemory adds up the pages that the kernel found, before it reserved any.
func presentMemory(r *reader, arch inventory.Arch, usable uint64) uint64 {
	if hasWholeBlocks(arch) || r.snap != "" { // blocks are exact there; a snap may not read the file
		return 0
	}
	var pages uint64
	zone := ""
	for line := range strings.Lines(r.text("proc/zoneinfo")) {
		switch f := strings.Fields(line); {
		case len(f) == 4 && f[2] == "zone":
			zone = f[3]
		case len(f) == 2 && f[0] == "present" && zone != "Device":
			n, _ := strconv.ParseUint(f[1], 10, 40)
			pages += n
		}
	}
	// The file does not give the size of a page, but only one of the possible sizes comes near the usable memory.
	for _, pageSize := range []uint64{4 * kib, 16 * kib, 64 * kib} {
		if size := pages * pageSize; size >= usable && size < 2*usable {
			return size
		}
	}
	return 0
}

// span is a range of physical addresses; end is the first one past it.
type span struct{ start, end uint64 }

func byStart(a, b span) int { return cmp.Compare(a.start, b.start) }

// covered returns how many addresses the spans cover, counting overlaps once.
func covered(spans []span) uint64 {
	slices.SortFunc(spans, byStart)
	var sum, reached uint64
	for _, s := range spans {
		if from := max(s.start, reached); s.end > from {
			sum += s.end - from
			reached = s.end
		}
	}
	return sum
}

// memmapMemory adds up the RAM in the map that x86 firmware hands to the kernel.
func memmapMemory(r *reader, metal bool) uint64 {
	const dir = "sys/firmware/memmap"
	var ram, reserved []span
	for _, name := range r.list(dir) {
		entry := dir + "/" + name
		start, hasStart := r.number(entry+"/start", 0)
		last, hasEnd := r.number(entry+"/end", 0)
		kind := strings.ToLower(r.text(entry + "/type"))
		switch {
		case !hasStart || !hasEnd || last < start:
			return 0
		case kind == "system ram" || strings.HasPrefix(kind, "acpi"):
			ram = append(ram, span{start, last + 1})
		case kind == "reserved":
			reserved = append(reserved, span{start, last + 1})
		}
	}
	if metal || ram == nil {
		return covered(ram)
	}
	// A guest's RAM also lies under the first MiB, and under the reserved ranges
	// that adjoin it. Large ones there are windows onto devices instead.
	ram = append(ram, span{0, mib})
	slices.SortFunc(reserved, byStart)
	for _, s := range reserved {
		maxSize := 64 * mib
		if s.start > 4*gib {
			maxSize = min(s.start/16, 8*gib)
		}
		if s.end-s.start <= maxSize && slices.ContainsFunc(ram, func(below span) bool { return below.end == s.start }) {
			ram = append(ram, s)
		}
	}
	// UEFI leaves small gaps between its ranges.
	slices.SortFunc(ram, byStart)
	for i := 1; i < len(ram); i++ {
		if ram[i].start <= ram[i-1].end+4*mib {
			ram[i-1].end = max(ram[i-1].end, ram[i].start)
		}
	}
	return covered(ram)
}
