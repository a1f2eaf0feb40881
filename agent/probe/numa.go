package probe

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
)

const nodeDir = "sys/devices/system/node"

// nodeDirs returns the folder of each NUMA node.
func nodeDirs(r *reader) []string {
	var dirs []string
	for _, name := range r.list(nodeDir) {
		if strings.HasPrefix(name, "node") {
			dirs = append(dirs, nodeDir+"/"+name)
		}
	}
	return dirs
}

// numaNodes counts the nodes that have CPUs. The others hold the memory of GPUs and the like.
func numaNodes(r *reader) int {
	failed := r.trackFailures()
	if nodes := cpuList(r, nodeDir+"/has_cpu"); nodes != nil {
		return len(nodes)
	}
	count := 0
	for _, dir := range nodeDirs(r) {
		if strings.Trim(r.text(dir+"/cpumap"), "0,") != "" {
			count++
		}
	}
	if failed() {
		return 0
	}
	return count
}

// hugePages returns the pools that have pages, smallest page first, or nil if they are unknown.
// It counts neither free nor surplus pages, since those change with every workload.
func hugePages(r *reader) []inventory.HugePages {
	failed := r.trackFailures()
	// A snap may read only each node's share, which a kernel without NUMA lacks.
	parents := []string{"sys/kernel/mm"}
	if r.snap != "" || !r.exists("sys/kernel/mm/hugepages") {
		parents = nodeDirs(r)
	}
	pagesBySize := map[uint64]uint64{}
	for _, parent := range parents {
		for _, name := range r.list(parent + "/hugepages") {
			pool := parent + "/hugepages/" + name
			pageKiB, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(name, "hugepages-"), "kB"), 10, 32)
			pages, ok := r.number(pool+"/nr_hugepages", 10)
			if err != nil || !ok {
				return nil
			}
			surplus, _ := r.number(pool+"/surplus_hugepages", 10)
			pagesBySize[pageKiB] += pages - min(surplus, pages)
		}
	}
	if failed() || len(pagesBySize) == 0 {
		return nil
	}
	pools := []inventory.HugePages{}
	for _, pageKiB := range slices.Sorted(maps.Keys(pagesBySize)) {
		if total := inventory.Size(pagesBySize[pageKiB] * pageKiB / 1024); total > 0 {
			pools = append(pools, inventory.HugePages{PageKiB: pageKiB, Total: total})
		}
	}
	if len(pools) > 0 && r.rejects("the list of huge pages", inventory.Machine{Hardware: &inventory.Hardware{HugePages: pools}}) {
		return nil
	}
	return pools
}
