package probe

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// deviceTree returns the folder of the device tree, which may not exist.
func deviceTree(r *reader) string {
	const base = "sys/firmware/devicetree/base"
	if r.exists(base) {
		return base
	}
	return "proc/device-tree"
}

// cells reads a number of one or two big-endian 32-bit cells.
func cells(data []byte) uint64 {
	var n uint64
	for _, b := range data {
		n = n<<8 | uint64(b)
	}
	return n
}

// deviceTreeMemory adds up the tree's memory nodes, and on pSeries the blocks assigned to the partition.
func deviceTreeMemory(r *reader) uint64 {
	tree := deviceTree(r)
	addressLen := 4 * int(cmp.Or(cells(r.bytes(tree+"/#address-cells")), 2))
	sizeLen := 4 * int(cmp.Or(cells(r.bytes(tree+"/#size-cells")), 2))
	if addressLen != 4 && addressLen != 8 || sizeLen != 4 && sizeLen != 8 {
		return 0
	}
	spans := assignedBlocks(r, tree+"/ibm,dynamic-reconfiguration-memory")
	for _, name := range r.list(tree) {
		node := tree + "/" + name
		if name != "memory" && !strings.HasPrefix(name, "memory@") {
			continue
		}
		enabled := strings.HasPrefix(cmp.Or(r.text(node+"/status"), "okay"), "ok")
		// Coherent device memory is a GPU's.
		if !enabled || strings.Contains(r.text(node+"/compatible"), "coherent-device-memory") {
			continue
		}
		for entry := range entries(r.bytes(node+"/reg"), addressLen+sizeLen) {
			start := cells(entry[:addressLen])
			spans = append(spans, span{start, start + cells(entry[addressLen:])})
		}
	}
	return covered(spans)
}

// entries cuts a property into entries of one length, and drops any remainder.
func entries(data []byte, length int) iter.Seq[[]byte] {
	return slices.Chunk(data[:len(data)-len(data)%length], length)
}

// assignedBlocks reads pSeries' list of memory blocks. After a count, version 1
// has an entry for each block, and version 2 one for each run of like blocks.
func assignedBlocks(r *reader, node string) []span {
	const (
		entryLen = 24
		assigned = 0x08
		reserved = 0x80
	)
	blockSize := cells(r.bytes(node + "/ibm,lmb-size"))
	list := r.bytes(node + "/ibm,dynamic-memory-v2")
	hasRuns := list != nil
	if !hasRuns {
		list = r.bytes(node + "/ibm,dynamic-memory")
	}
	var spans []span
	for entry := range entries(list[min(4, len(list)):], entryLen) {
		start, count := cells(entry[:8]), uint64(1)
		if hasRuns {
			start, count = cells(entry[4:12]), cells(entry[:4])
		}
		if cells(entry[20:])&(assigned|reserved) == assigned {
			spans = append(spans, span{start, start + count*blockSize})
		}
	}
	return spans
}
