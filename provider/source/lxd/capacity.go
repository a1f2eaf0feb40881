package lxd

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon"
)

const (
	mib = 1 << 20
	// Free capacity is rounded down to these steps, so that it does not change with every reading.
	memStep, diskStep = 128 * inventory.MiB, 512 * inventory.MiB
	// What LXD gives a VM that sets no limit.
	vmMem, vmDisk = 1 << 30, 10 << 30
)

// amount is in bytes.
type amount struct{ total, taken int64 }

// usage is how much of a server is unavailable to berth. It starts as what the server reports, and is then
// adjusted for each instance.
type usage struct {
	cores int
	mem   amount
	disk  map[string]amount // by pool
}

// allocation is an instance's limits, or its current use. A zero limit means none.
type allocation struct {
	cores     int
	mem, disk int64
}

// count adjusts an amount for one instance. The server's figures already include its current use, so someone
// else's instance adds only the rest of its limit.
func (a *amount) count(limit, use int64, ours bool) {
	if ours { // the inventory subtracts its limit, so its use must not count as well
		a.taken -= use
	} else {
		a.taken += max(0, limit-use)
	}
}

func (a amount) free(step inventory.Size) inventory.Size {
	return inventory.Size(max(0, a.total-max(0, a.taken))/mib) / step * step
}

// assignCapacity sets the free capacity of each available server.
func (d *driver) assignCapacity(servers []*server, pools []api.StoragePool) {
	servers = slices.DeleteFunc(slices.Clone(servers), func(s *server) bool { return s.machine.Unavailable != "" })
	if len(servers) == 0 {
		return
	}
	for _, s := range servers {
		for _, instance := range s.instances {
			limits, uses := s.limitsOf(instance), s.usageOf(instance)
			s.usage.mem.count(limits.mem, uses.mem, d.ours(instance))
			if !d.ours(instance) {
				s.usage.cores += cmp.Or(limits.cores, uses.cores)
			}
		}
		s.machine.Capacity.Cores = max(0, int(float64(s.machine.Cores)*d.overcommit())-s.usage.cores)
		s.machine.Capacity.Mem = s.usage.mem.free(memStep)
	}
	for _, pool := range pools {
		remote := slices.ContainsFunc(d.daemon.Server.Environment.StorageSupportedDrivers,
			func(driver api.ServerStorageDriverInfo) bool { return driver.Name == pool.Driver && driver.Remote })
		if remote {
			d.sharePool(pool.Name, servers)
			continue
		}
		for _, s := range servers {
			d.sharePool(pool.Name, []*server{s})
		}
	}
}

// sharePool divides the room in a pool evenly among the servers that have the same storage behind it.
func (d *driver) sharePool(pool string, servers []*server) {
	disk := servers[0].usage.disk[pool]
	for _, s := range servers {
		for _, instance := range s.instances {
			if _, root := daemon.RootDisk(instance.ExpandedDevices); root["pool"] == pool {
				disk.count(s.limitsOf(instance).disk, s.usageOf(instance).disk, d.ours(instance))
			}
		}
	}
	n := int64(len(servers))
	share := amount{disk.total / n, disk.taken / n}.free(diskStep)
	for _, s := range servers {
		if c := s.machine.Capacity; pool == c.Pool {
			c.Disk = share
		} else {
			c.Pools = append(c.Pools, inventory.PoolRoom{Name: pool, Disk: share})
		}
	}
}

func (s *server) limitsOf(instance *api.InstanceFull) allocation {
	c := allocation{cores: countCPUs(instance.ExpandedConfig["limits.cpu"])}
	memory := instance.ExpandedConfig["limits.memory"]
	if percent, isPercent := strings.CutSuffix(memory, "%"); isPercent {
		share, _ := strconv.ParseInt(percent, 10, 64)
		c.mem = s.usage.mem.total / 100 * share
	} else {
		c.mem = daemon.ParseBytes(memory)
	}
	_, root := daemon.RootDisk(instance.ExpandedDevices)
	c.disk = daemon.ParseBytes(root["size"])
	if instance.Type == string(api.InstanceTypeVM) {
		c = allocation{cmp.Or(c.cores, 1), cmp.Or(c.mem, vmMem), cmp.Or(c.disk, vmDisk)}
	}
	return c
}

// usageOf is what an instance uses now. LXD reports no count of CPUs in use, so a running instance counts as one.
func (s *server) usageOf(instance *api.InstanceFull) (c allocation) {
	if instance.IsActive() {
		c.cores = 1
	}
	if state := instance.State; state != nil {
		name, _ := daemon.RootDisk(instance.ExpandedDevices)
		c.disk = max(0, state.Disk[name].Usage)
		// LXD serves the same metrics for some seconds, in which the instance may have shrunk or stopped.
		c.mem = max(0, min(state.Memory.Usage, s.anonymous[instanceKey{instance.Project, instance.Name}]))
	}
	return c
}

// countCPUs reads limits.cpu: a count, or a list of CPUs such as 0-3,8.
func countCPUs(limit string) (count int) {
	if n, err := strconv.Atoi(limit); err == nil || limit == "" {
		return n
	}
	for span := range strings.SplitSeq(limit, ",") {
		from, to, _ := strings.Cut(span, "-")
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(cmp.Or(to, from))
		count += max(0, last-first+1)
	}
	return count
}
