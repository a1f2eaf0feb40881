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
	failed := r.watch()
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

// installedMemory returns the memory that is fitted, and where that was read.
// A source counts only if all of it could be read and it holds at least the usable memory.
func installedMemory(r *reader, arch inventory.Arch, platform inventory.Platform, usable uint64) (inventory.Size, string) {
	metal, anyFailed := platform == inventory.Metal, r.watch()
	sound := func(read func() uint64) uint64 {
		failed := r.watch()
		if size := read(); !failed() && size >= usable && size < maxMemory {
			return size
		}
		return 0
	}
	modules := sound(func() uint64 { return smbiosMemory(r) })
	if modules > 0 && metal {
		return inventory.Size(modules / mib), "smbios"
	}

	var size uint64
	var source string
	for _, s := range []struct {
		name string
		read func() uint64
	}{
		{"device-tree", func() uint64 { return withFirmware(deviceTreeMemory(r), metal) }},
		{"memmap", func() uint64 { return withFirmware(memmapMemory(r, metal), metal) }},
		{"memory-blocks", func() uint64 { return blockMemory(r, arch, metal, usable) }},
	} {
		if size = sound(s.read); size > 0 {
			source = s.name
			break
		}
	}
	switch {
	// A guest's modules can be what it may grow to, not what it has.
	case modules > 0 && (size == 0 || modules <= size+firmwareShare(size)):
		size, source = modules, "smbios"
	case size == 0 && r.snap != "" && anyFailed(): // a plug will give the true figure, so none is guessed
	case size == 0 && usable > 0:
		// The kernel keeps about 2% for its tables, and a fixed part that weighs more on a small machine.
		size, source = roundest(usable, usable+min(usable/8, usable/40+320*mib)), "estimate"
		r.warn("installed memory is estimated from MemTotal, as no firmware table or memory block gives it")
	}
	return inventory.Size(size / mib), source
}

// firmwareShare is the most that firmware is taken to hide of a machine that shows this much.
func firmwareShare(shown uint64) uint64 { return min(shown/8, shown/64+512*mib) }

// withFirmware adds what the firmware of a metal machine hides: its memory
// comes in modules, so the sum is a round number. A guest can be of any size.
func withFirmware(shown uint64, metal bool) uint64 {
	if metal {
		return roundest(shown, shown+firmwareShare(shown))
	}
	return roundUp(shown, mib)
}

// roundest returns the size from low to high that the highest power of two divides.
func roundest(low, high uint64) uint64 {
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
	// IBM's machines give memory out in whole blocks.
	if sum == 0 || slices.Contains([]inventory.Arch{inventory.S390X, inventory.PPC64, inventory.PPC64EL}, arch) {
		return sum
	}
	// Elsewhere a block counts whole though it is partly filled: the last one,
	// and on metal the one at the hole below 4 GiB. Firmware may hide others.
	partial, high := block, sum
	if metal {
		partial, high = 2*block, sum+firmwareShare(sum)
	}
	if high < usable {
		return 0
	}
	return roundest(max(usable, sum-min(partial, sum/2)), high)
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
			sum, reached = sum+s.end-from, s.end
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
		most := 64 * mib
		if s.start > 4*gib {
			most = min(s.start/16, 8*gib)
		}
		if s.end-s.start <= most && slices.ContainsFunc(ram, func(below span) bool { return below.end == s.start }) {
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
