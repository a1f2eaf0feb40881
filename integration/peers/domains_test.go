//go:build integration && linux

package peers_test

import (
	"fmt"
	"strings"
)

// addRacks adds three zones of racks, whose names repeat in each. If there are power feeds, every rack has them all.
func (c *scenario) addRacks(racks, perRack, feeds int, add func(zone int) *machine) {
	for i := range 3 * racks * perRack {
		m := add(i / (racks * perRack))
		m.Domains["rack"] = fmt.Sprint("r", i/perRack%racks)
		if feeds > 0 {
			m.Domains["power"] = fmt.Sprint("feed", i%feeds)
		}
	}
}

func rackOf(m *machine) string { return m.Zone + "/" + m.Domains["rack"] }

func feedOf(m *machine) string { return m.Domains["power"] }

// rackedCloud is a converged cloud with no machine to spare, whose services are in distinct zones, racks or power
// feeds. They are planted on a placement, but an odd seed adds some that are not.
func (c *scenario) rackedCloud(feeds int) {
	shape := pick(c, [2]int{2, 4}, [2]int{2, 6}, [2]int{3, 4}, [2]int{3, 6}, [2]int{4, 6})
	c.addRacks(shape[0], shape[1], feeds, func(zone int) *machine { return c.addMachine(zone, pick(c, 128, 256)*gib) })
	planted := c.declareHosts()
	hosts := len(planted)
	for range hosts / 2 {
		c.addService(c.hostsApart(planted, 3, zoneOf), annotations{"zone-spread": "distinct"})
		c.addService(c.hostsApart(planted, 5, rackOf), annotations{"rack-spread": "distinct", "zone-spread": "none"})
		if feeds > 0 {
			c.addService(c.hostsApart(planted, feeds, feedOf), annotations{"power-spread": "distinct", "zone-spread": "none"})
		}
	}
	for range c.seed % 2 * 3 {
		c.addService(c.Perm(hosts)[:3], annotations{"zone-spread": "distinct"})
		c.addService(c.Perm(hosts)[:5], annotations{"rack-spread": "distinct", "zone-spread": "none"})
	}
	everywhere := annotations{"zone-spread": "even", "rack-spread": "even"}
	if feeds > 0 {
		everywhere["power-spread"] = "even"
	}
	c.addService(c.Perm(hosts), everywhere)
}

// keepApart makes each pair of the applications from a number on keep apart, with a chance in percent. prefix names
// the kind of domain.
func (c *scenario) keepApart(from, percent int, prefix string) {
	for a := from; a < len(c.apps); a++ {
		var others []string
		for b := from; b < a; b++ {
			if c.IntN(100) < percent {
				others = append(others, prefix+appName(b))
			}
		}
		if len(others) > 0 {
			c.apps[appName(a)].Annotations["apart-from"] = strings.Join(others, ", ")
		}
	}
}

// racksApart has applications on machines of their own, which take nearly all the fleet. They are spread over zones,
// racks and feeds, and many may not share a rack.
func (c *scenario) racksApart() {
	racks, perRack := pick(c, 3, 4, 5), pick(c, 6, 8)
	c.addRacks(racks, perRack, 2, func(zone int) *machine { return c.addMachine(zone, pick(c, 128, 256, 256)*gib) })
	for left := len(c.machines) - c.IntN(4); left >= 3; {
		notes := pick(c,
			annotations{"zone-spread": "even", "rack-spread": "distinct"},
			annotations{"zone-spread": "even", "power-spread": "even"},
			annotations{"rack-spread": "distinct", "power-spread": "even"})
		left -= c.addApp(min(left, pick(c, 3, 3, 5, 6)), memory(pick(c, 128, 128, 256)*gib), notes).Units
	}
	c.keepApart(0, pick(c, 10, 15, 20, 25), "rack:")
}

// membersApart fills the memory of LXD members in racks with replicated services, each on distinct members. Some may
// not share a member.
func (c *scenario) membersApart() {
	room := 0
	c.addRacks(2, pick(c, 2, 2, 3, 4, 6), 0, func(zone int) *machine {
		m := c.addMember(zone, 128, (238+c.IntN(12))*gib)
		room += m.Capacity["mem"]
		return m
	})
	c.addReplicated(room*pick(c, 95, 97, 98, 99)/100, []int{16, 24, 32, 48, 64, 96}, func(mem int) string { return size(mem/gib/4, mem) })
	c.keepApart(0, pick(c, 5, 10, 20), "")
}

// containers puts replicated services in containers on the hosts of a storage application, which has all the fleet
// or all but a machine in each zone. They nearly fill the hosts' memory, and some may not share a host.
func (c *scenario) containers() {
	c.addRacks(2, pick(c, 2, 2, 3, 4, 5), 2, func(zone int) *machine { return c.addMachine(zone, pick(c, 96, 128, 128)*gib) })
	spare := pick(c, 0, 0, 3)
	room := -spare * 96 * gib
	for _, m := range c.machines {
		room += m.Mem
	}
	c.addApp(len(c.machines)-spare, "", annotations{"zone-spread": "even", "rack-spread": "even"})
	c.addReplicated(room*pick(c, 92, 95, 97, 99)/100, []int{6, 12, 20, 28, 36, 44}, memory)
	for a := 1; a < len(c.apps); a++ {
		c.apps[appName(a)].Annotations["containers-on"] = appName(0)
	}
	c.keepApart(1, pick(c, 5, 10, 20), "")
}

// addReplicated adds services of two to five units on distinct machines, until the smallest would not fit in room.
func (c *scenario) addReplicated(room int, gibs []int, constraints func(mem int) string) {
	for room >= 2*gibs[0]*gib {
		units, mem := pick(c, 2, 3, 3, 3, 5), pick(c, gibs...)*gib
		if units*mem > room {
			continue
		}
		notes := pick(c, annotations{}, annotations{"zone-spread": "even"}, annotations{"rack-spread": "distinct"})
		if _, hasFeeds := c.machines[0].Domains["power"]; hasFeeds && c.IntN(3) == 0 {
			notes["power-spread"] = "even"
		}
		notes["machine-spread"] = "distinct"
		c.addApp(units, constraints(mem), notes)
		room -= units * mem
	}
}
