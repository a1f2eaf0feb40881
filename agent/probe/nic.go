package probe

import (
	"regexp"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// representor matches the port names of the switch ports that stand for a card's virtual functions.
var representor = regexp.MustCompile(`pf\d+[vs]f\d+$`)

// nics lists the network cards. In a container, the interfaces that lead out of it count too.
func nics(r *reader, contained bool) []inventory.NIC {
	const class = "sys/class/net"
	var found []inventory.NIC
	for _, name := range r.list(class) {
		dir := class + "/" + name
		target := r.link(dir)
		isCard := target != "" && !strings.Contains(target, "/virtual/") || r.exists(dir+"/device")
		if isCard {
			// Virtual functions, and Infiniband's partitions, are slices of a card that is listed already.
			isCard = contained || !r.exists(dir+"/device/physfn") && !r.exists(dir+"/parent") &&
				!representor.MatchString(r.optional().text(dir+"/phys_port_name"))
		} else if contained {
			isCard = r.text(dir+"/type") == "1" && r.text(dir+"/iflink") != r.text(dir+"/ifindex") && !r.exists(dir+"/brport")
		}
		if !isCard {
			continue
		}
		// A link that is down fails the read, or says -1, which old kernels print unsigned.
		speed, _ := r.optional().number(dir+"/speed", 10)
		if speed == 1<<16-1 || speed >= 1<<31 {
			speed = 0
		}
		// A bond gives its members one address.
		mac := r.text(dir+"/bonding_slave/perm_hwaddr", dir+"/address")
		found = append(found, inventory.NIC{Name: name, MAC: mac, SpeedMbps: int(speed)})
	}
	return found
}
