package engine

import (
	"github.com/berth-project/berth/profiles/order"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/store"
)

// recordGuests keeps the inventory in step with a model's instances, once the
// model is written. Their records are what counts against their members' capacity.
// A replaced instance keeps its record, since nothing has deleted it.
func (s *session) recordGuests(snap snapshot, hosts []provider.Host) error {
	var made []store.Record
	var gone []string
	layout.Zip(snap.model.Hosts, hosts, layout.CompareHosts, func(was, now *provider.Host) {
		switch {
		case now == nil && was.Guest != nil && !mustGoBack(was):
			gone = append(gone, was.Machine)
		case now != nil && now.Guest != nil && (was == nil || was.Machine != now.Machine):
			m := snap.fleet.GuestMachine(now)
			m.SSHUser = order.SSHUser(now.Base)
			made = append(made, store.Record{Reported: m})
		}
	})
	if len(gone) > 0 {
		if err := s.tx.DeleteMachines(gone); err != nil {
			return err
		}
	}
	return s.tx.PutRecords(made)
}
