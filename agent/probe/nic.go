package probe

import (
	"slices"
	"strings"
	"sync"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
)

// representor matches the port names of the switch ports that stand for a card's virtual functions.
var representor = lazy.Regexp(`pf\d+[vs]f\d+$`)

// nics lists the network cards. In a container, the interfaces that lead out of it count too.
func nics(r *reader, contained bool) []inventory.NIC {
	const class = "sys/class/net"
	var found []inventory.NIC
	for _, name := range r.list(class) {
		dir := class + "/" + name
		if !isNIC(r, dir, contained) {
			continue
		}
		// A bond gives its members one address.
		mac := r.text(dir+"/bonding_slave/perm_hwaddr", dir+"/address")
		maxVFs, _ := r.optional().number(dir+"/device/sriov_totalvfs", 10)
		found = append(found, inventory.NIC{Name: name, MAC: mac, SpeedMbps: linkSpeed(r, dir), MaxVFs: int(maxVFs)})
	}
	return found
}

// linkSpeed returns 0 for a link that is down. Drivers then fail the read, give
// their lowest speed, or say -1, which old kernels print unsigned.
func linkSpeed(r *reader, dir string) int {
	if r.optional().text(dir+"/operstate") == "down" {
		return 0
	}
	speed, _ := r.optional().number(dir+"/speed", 10)
	if speed == 1<<16-1 || speed >= 1<<31 {
		return 0
	}
	return int(speed)
}

// LinkSpeeds remembers the speed at which each NIC last ran, so that a link
// which goes down and comes back does not change the machine's report.
type LinkSpeeds struct {
	mu   sync.Mutex
	last []inventory.NIC
}

// fill gives each NIC that has no speed now the one that it had before.
func (l *LinkSpeeds) fill(nics []inventory.NIC) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, nic := range nics {
		at := slices.IndexFunc(l.last, func(old inventory.NIC) bool { return old.Name == nic.Name && old.MAC == nic.MAC })
		if nic.SpeedMbps == 0 && at >= 0 {
			nics[i].SpeedMbps = l.last[at].SpeedMbps
		}
	}
	l.last = slices.Clone(nics)
}

func isNIC(r *reader, dir string, contained bool) bool {
	target := r.link(dir)
	isPhysical := target != "" && !strings.Contains(target, "/virtual/") || r.exists(dir+"/device")
	switch {
	case isPhysical && contained:
		return true
	case isPhysical:
		// Virtual functions, and Infiniband's partitions, are slices of a card that is listed already.
		return !r.exists(dir+"/device/physfn") && !r.exists(dir+"/parent") &&
			!representor().MatchString(r.optional().text(dir+"/phys_port_name"))
	case contained:
		// An Ethernet interface that is linked to another, as a veth is, and is no port of a bridge in the container.
		return r.text(dir+"/type") == "1" && r.text(dir+"/iflink") != r.text(dir+"/ifindex") && !r.exists(dir+"/brport")
	}
	return false
}
