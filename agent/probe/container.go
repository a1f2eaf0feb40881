package probe

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/lazy"
)

func inContainer(r *reader, mounts mountTable) tristate {
	failed := r.trackFailures()
	// Only root may read the environment of init. In a snap, each attempt would add a denial to the audit log.
	environ := ""
	if r.snap == "" {
		environ = "\x00" + r.optional().text("proc/1/environ")
	}
	manager := r.text("run/systemd/container")
	switch {
	case manager == "wsl": // systemd's name for what is a virtual machine
		return no
	case manager != "", strings.Contains(environ, "\x00container="), mounts.lxcfs("/proc/meminfo"):
		return yes
	case ownsKernel(r, mounts):
		return no
	case r.exists(".dockerenv"), r.exists("run/.containerenv"), r.exists("run/secrets/kubernetes.io"),
		strings.Contains(environ, "\x00KUBERNETES_SERVICE_HOST="):
		return yes
	case failed():
		return unknown
	}
	return no
}

// ownsKernel reports whether the system sees the kernel's threads and has a
// whole file system on a block device as its root. That overrules /.dockerenv,
// which stays behind in disk images that were made from a container.
func ownsKernel(r *reader, mounts mountTable) bool {
	root := mounts.at("/")
	return root.subtree == "/" && strings.HasPrefix(root.source, "/dev/") && r.optional().text("proc/2/comm") == "kthreadd"
}

// innerUnit matches the cgroups that a container's own systemd makes. A limit
// on one binds a service or a login, and is not the size of the container.
var innerUnit = lazy.Regexp(`\.(service|slice)$|^(init|(session-|run-|snap\.).*)\.scope$`)

// cgroups returns the folders of the container's cgroup and of its visible
// ancestors for one controller, innermost first.
func cgroups(r *reader, mounts mountTable, controller string) []string {
	own, isV1 := "/", false
	for line := range strings.Lines(r.text("proc/self/cgroup")) {
		f := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(f) == 3 && !isV1 && (f[1] == "" || slices.Contains(strings.Split(f[1], ","), controller)) {
			own, isV1 = path.Clean("/"+f[2]), f[1] != ""
		}
	}
	for innerUnit().MatchString(path.Base(own)) {
		own = path.Dir(own)
	}
	top := mount{point: "/sys/fs/cgroup"}
	if isV1 {
		top.point += "/" + controller
	}
	for _, m := range mounts {
		if isV1 && m.fsType == "cgroup" && slices.Contains(m.options, controller) || !isV1 && m.fsType == "cgroup2" {
			top = m
			break
		}
	}
	// Without a cgroup namespace, the mount holds only the container's part of the tree.
	below, inside := strings.CutPrefix(own+"/", strings.TrimSuffix(top.subtree, "/")+"/")
	if !inside {
		below = ""
	}
	var dirs []string
	for dir := path.Clean("/" + below); ; dir = path.Dir(dir) {
		dirs = append(dirs, strings.TrimPrefix(path.Join(top.point, dir), "/"))
		if dir == "/" {
			return dirs
		}
	}
}

// limit parses a cgroup's limit, and returns 0 where there is none.
func limit(r *reader, file, text string) uint64 {
	if text == "" || text == "max" || text == "-1" {
		return 0
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		r.check(file, fmt.Errorf("%.40q is not a limit", text))
		return 0
	}
	// Version 1 writes no limit as the largest number that it can hold.
	if n >= 1<<62 {
		return 0
	}
	return n
}

// containerMemory returns the bytes that a container may use, and where that was read.
func containerMemory(r *reader, mounts mountTable, total uint64) (uint64, string) {
	failed := r.trackFailures()
	source := "meminfo"
	for _, dir := range cgroups(r, mounts, "memory") {
		for _, file := range []string{dir + "/memory.max", dir + "/memory.limit_in_bytes"} {
			if n := limit(r, file, r.text(file)); n > 0 && (total == 0 || n <= total) {
				total, source = n, "cgroup"
			}
		}
		// Version 1 also gives the lowest limit of the ancestors that the container cannot see.
		stat := dir + "/memory.stat"
		if n := limit(r, stat, field(r.text(stat), "hierarchical_memory_limit", " ")); n > 0 && n < total {
			total, source = n, "cgroup"
		}
	}
	if total == 0 || failed() && !mounts.lxcfs("/proc/meminfo") {
		return 0, ""
	}
	return total, source
}

// containerCPUs narrows the online CPUs by the container's cpuset and quota.
func containerCPUs(r *reader, mounts mountTable, online []int) (cpus, cores, sockets int) {
	failed := r.trackFailures()
	for _, dir := range cgroups(r, mounts, "cpuset") {
		set := cpuList(r, dir+"/cpuset.cpus.effective")
		if set == nil {
			set = cpuList(r, dir+"/cpuset.cpus")
		}
		allowed := slices.DeleteFunc(set, func(cpu int) bool {
			_, isOnline := slices.BinarySearch(online, cpu)
			return !isOnline
		})
		// Nothing is left where lxcfs has renumbered the CPUs, and so narrowed them already.
		if len(allowed) > 0 {
			online = allowed
		}
	}
	cpus = len(online)
	for _, dir := range cgroups(r, mounts, "cpu") {
		file := dir + "/cpu.max"
		quota, period, _ := strings.Cut(r.text(file), " ")
		if quota == "" {
			file = dir + "/cpu.cfs_quota_us"
			quota, period = r.text(file), r.text(dir+"/cpu.cfs_period_us")
		}
		if n := limit(r, file, quota); n > 0 {
			// Part of a CPU does not count, unless it is all there is.
			whole := n / cmp.Or(limit(r, file, period), defaultCPUPeriod)
			cpus = int(min(uint64(cpus), max(whole, 1)))
		}
	}
	if failed() && !mounts.lxcfs("/proc/cpuinfo") {
		return 0, 0, 0
	}
	cores, sockets = topology(r, online)
	return cpus, min(cores, cpus), min(sockets, cpus)
}

// defaultCPUPeriod is the kernel's, in microseconds.
const defaultCPUPeriod = 100_000
