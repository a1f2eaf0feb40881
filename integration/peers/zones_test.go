//go:build integration && linux

package peers_test

import (
	"slices"
	"strconv"
)

// cluster asks LXD members with a little under 256G for instances of four flavours, which take 88 to 97% of it. Over
// several zones, some applications must be even.
func (c *scenario) cluster(zones int) {
	room := 0
	for i := range pick(c, 6, 9, 12, 24, 48) {
		room += c.addMember(i%zones, 256, 250*gib-128*c.IntN(96)).Capacity["mem"]
	}
	room = room * pick(c, 88, 92, 95, 97) / 100
	var flavours []*application
	gibs := []int{16, 24, 32, 48, 64, 96, 128}
	c.Shuffle(len(gibs), func(i, j int) { gibs[i], gibs[j] = gibs[j], gibs[i] })
	for _, mem := range gibs[:4] {
		app := c.addApp(1, size(mem/4, mem*gib), nil)
		if zones > 1 && c.IntN(2) == 0 {
			app.Annotations = annotations{"zone-spread": "even"}
		}
		flavours = append(flavours, app)
		room -= mem * gib
	}
	for i := c.IntN(4); gibs[i]*gib <= room; i = c.IntN(4) {
		flavours[i].Units++
		room -= gibs[i] * gib
	}
}

// converged has services in distinct zones on shared hosts, and no machine to spare. The services are planted on a
// placement, but an odd seed adds a few that are not.
func (c *scenario) converged() {
	shape := pick(c, [2]int{30, 3}, [2]int{60, 3}, [2]int{150, 3}, [2]int{600, 3}, [2]int{60, 6}, [2]int{96, 8})
	hosts, zones := shape[0], shape[1]
	for i := range hosts {
		c.addMachine(i%zones, pick(c, 64, 128, 256)*gib)
	}
	planted := c.declareHosts()
	for range hosts * 2 / 3 {
		c.addService(c.hostsApart(planted, min(zones, 5), zoneOf), annotations{"zone-spread": "distinct"})
	}
	for range c.seed % 2 * 4 {
		c.addService(c.Perm(hosts)[:3], annotations{"zone-spread": "distinct"})
	}
	c.addService(c.Perm(hosts), annotations{"zone-spread": "even"})
}

func zoneOf(m *machine) string { return m.Zone }

// hostsApart draws hosts whose planted machines are in different domains.
func (c *scenario) hostsApart(planted []*machine, count int, domainOf func(*machine) string) (hosts []int) {
	for len(hosts) < count {
		h := c.IntN(len(planted))
		if !slices.ContainsFunc(hosts, func(other int) bool { return domainOf(planted[other]) == domainOf(planted[h]) }) {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// graph is graph colouring: each edge is a pair of units in distinct zones. An even seed has as many zones as the
// graph needs, or for a random graph is likely to need, and an odd seed has one fewer.
func (c *scenario) graph() {
	var vertices, zones int
	var edges [][2]int
	switch c.seed / 2 % 4 {
	case 0:
		zones = pick(c, 5, 5, 6)
		vertices, edges = mycielski(zones)
	case 1:
		board := pick(c, [3]int{5, 5, 5}, [3]int{6, 6, 7}, [3]int{7, 7, 7}, [3]int{6, 8, 8}, [3]int{8, 12, 12})
		vertices, zones = board[0]*board[1], board[2]
		edges = edgesWhere(vertices, func(a, b int) bool { // a queen's moves
			down, across := a/board[1]-b/board[1], a%board[1]-b%board[1]
			return down == 0 || across == 0 || down*down == across*across
		})
	default:
		shape := pick(c, [3]int{40, 50, 9}, [3]int{50, 30, 7}, [3]int{70, 20, 6}, [3]int{100, 10, 5})
		vertices, zones = shape[0], shape[2]
		edges = edgesWhere(vertices, func(int, int) bool { return c.IntN(100) < shape[1] })
	}
	label := c.Perm(vertices)
	for _, edge := range edges {
		c.addService([]int{label[edge[0]], label[edge[1]]}, annotations{"zone-spread": "distinct"})
		for _, vertex := range edge {
			c.hosts[strconv.Itoa(label[vertex])] = host{}
		}
	}
	for i := range (zones - int(c.seed%2)) * vertices {
		c.addMachine(i/vertices, 0)
	}
}

func edgesWhere(vertices int, joined func(a, b int) bool) (edges [][2]int) {
	for a := range vertices {
		for b := range a {
			if joined(a, b) {
				edges = append(edges, [2]int{a, b})
			}
		}
	}
	return edges
}

// mycielski returns the Mycielski graph that needs so many colours, though it has no triangle.
func mycielski(colours int) (vertices int, edges [][2]int) {
	if colours == 2 {
		return 2, [][2]int{{0, 1}}
	}
	n, edges := mycielski(colours - 1)
	for _, e := range edges {
		edges = append(edges, [2]int{e[0], n + e[1]}, [2]int{n + e[0], e[1]})
	}
	for twin := n; twin < 2*n; twin++ {
		edges = append(edges, [2]int{twin, 2 * n})
	}
	return 2*n + 1, edges
}
