package probe

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
)

const (
	cpuDir = "sys/devices/system/cpu"
	// maxCPUs is several times what Linux can be built for.
	maxCPUs = 1 << 16
)

// firstCPU returns the start of cpuinfo. The kernel writes that file as it is
// read, and the whole takes long on a large machine.
func firstCPU(r *reader) string {
	if r.cpuinfo == "" {
		r.cpuinfo = string(r.head("proc/cpuinfo", 8<<10))
	}
	return r.cpuinfo
}

// cpuFlags returns an x86 processor's flags, and nothing for any other.
func cpuFlags(cpuinfo string) []string { return strings.Fields(field(cpuinfo, "flags", ":")) }

// cpuList reads a file such as "0-3,8" and returns the CPUs in order.
func cpuList(r *reader, name string) []int {
	text := r.text(name)
	if text == "" {
		return nil
	}
	var cpus []int
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(to)
		ascending := first <= last && (len(cpus) == 0 || first > cpus[len(cpus)-1])
		if errFirst != nil || errLast != nil || !ascending || last >= maxCPUs {
			r.check(name, fmt.Errorf("%.40q is not a list of CPUs below %d", text, maxCPUs))
			return nil
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// onlineCPUs returns the numbers of the logical CPUs that are online, in order.
func onlineCPUs(r *reader) []int {
	failed := r.trackFailures()
	if cpus := cpuList(r, cpuDir+"/online"); cpus != nil {
		return cpus
	}
	var cpus []int
	for _, name := range r.list(cpuDir) {
		cpu, err := strconv.Atoi(strings.TrimPrefix(name, "cpu"))
		dir := cpuDir + "/" + name
		if err == nil && r.exists(dir+"/topology") && r.text(dir+"/online") != "0" {
			cpus = append(cpus, cpu)
		}
	}
	if cpus == nil || failed() {
		cpus = cpuinfoCPUs(r)
	}
	if cpus == nil {
		r.warn("cannot count the CPUs: neither /%s nor /proc/cpuinfo lists them", cpuDir)
	}
	slices.Sort(cpus)
	return cpus
}

// cpuinfoCPUs reads lines such as "processor : 3" and s390x's "processor 3: version = FF".
func cpuinfoCPUs(r *reader) []int {
	var cpus []int
	for line := range strings.Lines(r.text("proc/cpuinfo")) {
		rest, ok := strings.CutPrefix(line, "processor")
		number, _, _ := strings.Cut(strings.Trim(rest, " \t\r\n:"), ":")
		if cpu, err := strconv.Atoi(number); ok && err == nil {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// topology counts the cores and sockets that the CPUs sit on. It goes by lists
// of siblings, since core and package ids repeat, or are -1, on real machines.
func topology(r *reader, cpus []int) (cores, sockets int) {
	return siblingGroups(r, cpus, "thread_siblings_list"), siblingGroups(r, cpus, "core_siblings_list")
}

// hidesSockets is true of a POWER partition that is not told which chip a core is on.
// Its kernel then lists each core as a package of its own.
func hidesSockets(r *reader, arch inventory.Arch, cpus []int) bool {
	return isPOWER(arch) && len(cpus) > 0 && r.text(fmt.Sprintf("%s/cpu%d/topology/physical_package_id", cpuDir, cpus[0])) == "-1"
}

// siblingGroups reads one list for each group, and returns 0 if any is missing.
func siblingGroups(r *reader, cpus []int, file string) int {
	groups := 0
	counted := map[int]bool{}
	for _, cpu := range cpus {
		if counted[cpu] {
			continue
		}
		siblings := cpuList(r, fmt.Sprintf("%s/cpu%d/topology/%s", cpuDir, cpu, file))
		if siblings == nil {
			return 0
		}
		for _, sibling := range siblings {
			counted[sibling] = true
		}
		groups++
	}
	return groups
}
