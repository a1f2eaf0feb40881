package lxd

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/units"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon"
)

const (
	mib = 1 << 20
	// Room is rounded down to these, so that it does not change with every reading.
	memStep, diskStep = 128 * inventory.MiB, 512 * inventory.MiB
	// What LXD gives a VM that sets no limit.
	vmMem, vmDisk = 1 << 30, 10 << 30
)

// amount is in bytes.
type amount struct{ total, taken int64 }

// usage starts as what a server reports. count then turns it into what is not there for berth's instances.
type usage struct {
	cores     int
	mem, disk amount
}

// claim holds an instance's limits. Zero is none.
type claim struct {
	cores     int
	mem, disk int64
}

// count takes an instance into account. What the server reports as used includes
// it already, which is all that one without limits counts for.
func (u *usage) count(limits, uses claim, ours bool) {
	if ours { // the inventory counts its limits
		u.mem.taken, u.disk.taken = u.mem.taken-uses.mem, u.disk.taken-uses.disk
		return
	}
	u.cores += cmp.Or(limits.cores, uses.cores)
	u.mem.taken += max(0, limits.mem-uses.mem)
	u.disk.taken += max(0, limits.disk-uses.disk)
}

func (a amount) room(step inventory.Size) inventory.Size {
	return inventory.Size(max(0, a.total-max(0, a.taken))/mib) / step * step
}

// share gives each server that answered its capacity.
func (d *driver) share(servers []*server, pool *api.StoragePool) {
	servers = slices.DeleteFunc(slices.Clone(servers), func(s *server) bool { return s.machine.Unavailable != "" })
	var whole amount // the pool, if all members share it
	for i, s := range servers {
		if i == 0 {
			whole = s.usage.disk
		}
		whole.taken -= s.usage.disk.taken
		for _, instance := range s.instances {
			limits, uses := s.claimOf(instance), useOf(instance)
			if _, root := daemon.RootDisk(instance.ExpandedDevices); pool == nil || root["pool"] != pool.Name {
				limits.disk, uses.disk = 0, 0
			}
			s.usage.count(limits, uses, d.ours(instance))
		}
		whole.taken += s.usage.disk.taken
	}
	remote := pool != nil && slices.ContainsFunc(d.daemon.Server.Environment.StorageSupportedDrivers,
		func(driver api.ServerStorageDriverInfo) bool { return driver.Name == pool.Driver && driver.Remote })
	for _, s := range servers {
		disk := s.usage.disk
		if n := int64(len(servers)); remote {
			disk = amount{whole.total / n, whole.taken / n}
		}
		c := s.machine.Capacity
		c.Cores, c.Mem, c.Disk = max(0, int(float64(s.machine.Cores)*d.overcommit())-s.usage.cores), s.usage.mem.room(memStep), disk.room(diskStep)
	}
}

func (s *server) claimOf(instance *api.InstanceFull) claim {
	c := claim{cores: countCPUs(instance.ExpandedConfig["limits.cpu"])}
	if percent, isShare := strings.CutSuffix(instance.ExpandedConfig["limits.memory"], "%"); isShare {
		share, _ := strconv.ParseInt(percent, 10, 64)
		c.mem = s.usage.mem.total / 100 * share
	} else {
		c.mem = bytesIn(percent)
	}
	_, root := daemon.RootDisk(instance.ExpandedDevices)
	if c.disk = bytesIn(root["size"]); instance.Type == string(api.InstanceTypeVM) {
		c = claim{cmp.Or(c.cores, 1), cmp.Or(c.mem, vmMem), cmp.Or(c.disk, vmDisk)}
	}
	return c
}

// useOf is what an instance uses now. LXD tells of no CPUs, so one that runs counts for one.
func useOf(instance *api.InstanceFull) (c claim) {
	if instance.IsActive() {
		c.cores = 1
	}
	if state := instance.State; state != nil {
		name, _ := daemon.RootDisk(instance.ExpandedDevices)
		c.mem, c.disk = max(0, state.Memory.Usage), max(0, state.Disk[name].Usage)
	}
	return c
}

// bytesIn reads a size that LXD has accepted. None is 0.
func bytesIn(size string) int64 {
	n, _ := units.ParseByteSizeString(size)
	return max(0, n)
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
