package probe

import (
	"fmt"
	"testing"

	"github.com/berth-project/berth/inventory"
)

func TestContainerLimits(t *testing.T) {
	const cgroup = "sys/fs/cgroup/"
	host := server.with(dimms(8192), disk("sdb", 100))
	v2 := host.with(files{"run/systemd/container": "lxc\n", "proc/self/cgroup": "0::/\n"}, mounted("0:30 /sys/fs/cgroup cgroup2 cgroup2"))
	v1 := host.with(files{
		".dockerenv":       "",
		"proc/self/cgroup": "4:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab\n2:cpuset:/docker/ab\n0::/\n",
		"proc/self/mountinfo": "1 0 0:1 /docker/ab /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n" +
			"2 0 0:2 /docker/ab /sys/fs/cgroup/cpu,cpuacct ro master:7 - cgroup cgroup rw,cpu,cpuacct\n",
	})
	for name, c := range map[string]struct {
		files files
		want  string // CPUs, cores and memory
	}{
		"no limit": {v2.with(files{cgroup + "memory.max": "max\n", cgroup + "cpu.max": "max 100000\n"}), "4 2 7850M"},
		"v2":       {v2.with(files{cgroup + "memory.max": "2147483648\n", cgroup + "cpuset.cpus.effective": "0,2\n"}), "2 1 2G"},
		"v2 ancestor": {v2.with(files{
			"proc/self/cgroup": "0::/pod/app\n", cgroup + "pod/memory.max": "1073741824\n",
			cgroup + "pod/app/memory.max": "2147483648\n", cgroup + "pod/cpu.max": "250000 100000\n",
		}), "2 2 1G"},
		"a service's own limit": {v2.with(files{
			"proc/self/cgroup": "0::/system.slice/agent.service\n", cgroup + "memory.max": "4294967296\n",
			cgroup + "system.slice/agent.service/memory.max": "67108864\n",
		}), "4 2 4G"},
		"above the host": {v2.with(files{cgroup + "memory.max": "99999999999\n", cgroup + "cpu.max": "1600000 100000\n"}), "4 2 7850M"},
		"v1": {v1.with(files{
			cgroup + "memory/memory.limit_in_bytes": "536870912\n",
			cgroup + "cpu,cpuacct/cpu.cfs_quota_us": "50000\n", cgroup + "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
		}), "1 1 512M"},
		"v1, no limit": {v1.with(files{
			cgroup + "memory/memory.limit_in_bytes": "9223372036854771712\n", cgroup + "cpu,cpuacct/cpu.cfs_quota_us": "-1\n",
		}), "4 2 7850M"},
		"denied": {v2.with(files{cgroup + "memory.max": denied, cgroup + "cpu.max": denied}), "0 0 0M"},
		"lxcfs": {host.with(total(2048), files{cpuDir + "/online": "1,3\n", cgroup + "memory.max": denied},
			mounted("0:40 /proc/meminfo fuse.lxcfs lxcfs")), "2 1 2G"},
	} {
		m := c.files.probe()
		equal(t, name, fmt.Sprint(m.Cores, m.PhysicalCores, m.Mem), c.want)
		equal(t, name+": platform", m.Platform, inventory.Container)
		equal(t, name+": disks", m.Disks, []inventory.Size{})
	}
}

func TestALimitAloneIsNoContainer(t *testing.T) {
	m := server.with(files{"proc/self/cgroup": "0::/job\n", "sys/fs/cgroup/job/memory.max": "1073741824\n"}).probe()
	equal(t, "machine", fmt.Sprint(m.Platform, " ", m.Mem), "metal 8G")
}
