package layout

import "github.com/berth-project/berth/provider"

// HostIndex finds the hosts of a model by their IDs, also as more are appended. Most changes look up only a few
// hosts, or all of them in their order, so it makes a map only once searching has cost about as much.
type HostIndex struct {
	model    *provider.Model
	next     int // where a search starts: at the host that was found last
	searched int // how many hosts the searches have passed
	byID     map[string]int
	mapped   int // how many hosts are in byID
}

// searchesPerMap is how many passes over the hosts take as long as making a map of them.
const searchesPerMap = 4

// IndexHosts is valid until a host is removed, or changes its ID or its position.
func IndexHosts(model *provider.Model) *HostIndex { return &HostIndex{model: model} }

// Find returns a host's position in the model.
func (x *HostIndex) Find(id string) (at int, found bool) {
	hosts := x.model.Hosts
	if x.byID == nil && x.searched <= searchesPerMap*len(hosts) {
		for range hosts {
			if hosts[x.next].ID == id {
				return x.next, true
			}
			x.searched++
			x.next++
			if x.next == len(hosts) {
				x.next = 0
			}
		}
		return 0, false
	}
	if x.byID == nil {
		x.byID = make(map[string]int, len(hosts))
	}
	for ; x.mapped < len(hosts); x.mapped++ {
		x.byID[hosts[x.mapped].ID] = x.mapped
	}
	at, found = x.byID[id]
	return at, found
}

// Position is Find, for a host that the model has.
func (x *HostIndex) Position(id string) int {
	at, _ := x.Find(id)
	return at
}
