package engine

import (
	"github.com/berth-project/berth/profiles/order"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/store"
)

// guestsLeft lists the instances that have no holder after a change: berth has deleted them, or will never make them.
func guestsLeft(before *provider.Model, holders map[string]string) (machines []string) {
	for _, h := range before.Holding() {
		if h.Guest != nil && holders[h.Machine] == "" {
			machines = append(machines, h.Machine)
		}
	}
	return machines
}

// recordGuests puts a model's new instances in the inventory. Their records are what counts against their members' capacity.
func (s *session) recordGuests(snap snapshot, hosts []provider.Host) error {
	var made []store.Record
	layout.Zip(snap.model.Hosts, hosts, layout.CompareHosts, func(was, now *provider.Host) {
		if now != nil && now.Guest != nil && (was == nil || was.Machine != now.Machine) {
			m := snap.fleet.GuestMachine(now)
			m.SSHUser = order.SSHUser(now.Base)
			made = append(made, store.Record{Reported: m})
		}
	})
	return s.tx.PutRecords(made)
}
