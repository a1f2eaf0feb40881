package probe

import (
	"strings"

	"github.com/berth-project/berth/inventory"
)

// crashKernel returns the bytes that are set aside for kdump, which many distributions do by default.
func crashKernel(r *reader, usable uint64) uint64 {
	if r.snap == "" { // a snap may not read the file
		if size, ok := r.optional().number("sys/kernel/kexec_crash_size", 10); ok {
			return size
		}
	}
	// The option is SIZE, or a list such as 2G-4G:320M,4G-:512M that goes by the machine's memory.
	// Either may end in @OFFSET, and a size in ",high" or ",low".
	option := kernelOption(r.optional(), "crashkernel")
	option, _, _ = strings.Cut(option, "@")
	var reserved uint64
	for entry := range strings.SplitSeq(option, ",") {
		sizes, size, hasRange := strings.Cut(entry, ":")
		if !hasRange {
			return optionBytes(entry)
		}
		// The ranges ascend. A machine is larger than its usable memory, and may reach the next.
		if from, _, _ := strings.Cut(sizes, "-"); optionBytes(from) <= usable+maxReserve(usable)+optionBytes(size) {
			reserved = optionBytes(size)
		}
	}
	return reserved
}

// optionBytes reads a size such as 512M, and returns 0 for anything else, such as "auto".
func optionBytes(text string) uint64 {
	size, err := inventory.ParseSize(text)
	if err != nil {
		return 0
	}
	return uint64(size) * mib
}
