package engine

import (
	"crypto/rand"
	"reflect"
	"slices"

	agentapi "github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/order"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/store"
)

// An agent acts on its machine's furnishing, not on the model, so that reserving touches
// nothing. Apply writes furnishings. A release or an import only amends those that there are.

// makes reports whether it falls to berth to make a container.
func makes(model *provider.Model, c *provider.Container) bool {
	return c.Owned || model.Settings.Deployer == provider.DeployerBerth && slices.Contains(provisionable, c.State)
}

// adopted gives a container that a deploy tool made, if it has profiles to be attached.
func adopted(c *provider.Container) (order.Instance, bool) {
	return order.Instance{Name: c.InstanceID, Goal: order.Keep, Profiles: c.Profiles},
		!c.Owned && c.State == provider.Confirmed && c.InstanceID != "" && len(c.Profiles) > 0
}

func deletions(f store.Furnishing) []order.Instance {
	return slices.DeleteFunc(slices.Clone(f.Order.Instances), func(i order.Instance) bool { return i.Goal != order.Delete })
}

// furnishing is what a host's agent is to keep. was is its last, whose deletions go on.
func (b *blueprint) furnishing(h *provider.Host, was store.Furnishing, all []profiles.Profile) store.Furnishing {
	f := store.Furnishing{Model: b.model.Name, Serial: rand.Text(), Order: order.Order{Instances: deletions(was)}}
	var worn [][]string
	for _, c := range b.containers[h.ID] {
		worn = append(worn, c.Profiles)
		if want, attach := adopted(c); attach {
			f.Order.Instances = append(f.Order.Instances, want)
		} else if c.Owned {
			if want = b.container(c); c.State == provider.Deploying {
				want.Goal = order.Run
			}
			f.Order.Instances = append(f.Order.Instances, want)
		}
	}
	f.Order.Profiles = profilesNamed(all, worn...)
	return f
}

// containerDeletions lists the containers that berth made and that a change removes.
// Those on a host that goes back to its source go with it.
func containerDeletions(before, after *provider.Model) (list []provider.Change) {
	layout.Zip(before.Containers, after.Containers, layout.CompareContainers, func(was, now *provider.Container) {
		if now != nil || !was.Owned {
			return
		}
		_, left := layout.FindHost(after, was.Host)
		if at, err := layout.FindHost(before, was.Host); err == nil && (left == nil || !mustGoBack(&before.Hosts[at])) {
			list = append(list, provider.Change{
				Action: provider.DeleteInstance, Name: was.ID, Machine: before.Hosts[at].Machine, Detail: "LXD instance " + was.InstanceID + ", with its data",
			})
		}
	})
	return list
}

// refurnish amends a model's furnishings to follow a change. It orders the deletions among the
// changes, lets go of what else has left, and has profiles attached to what an import has found.
func (s *session) refurnish(before, after *provider.Model, changes []provider.Change) error {
	stored, err := s.tx.Furnishings()
	if err != nil {
		return err
	}
	doomed := map[string][]order.Instance{}
	for _, change := range changes {
		if change.Action != provider.DeleteInstance {
			continue
		}
		at, found := slices.BinarySearchFunc(before.Containers, change.Name, func(c provider.Container, id string) int { return layout.CompareIDs(c.ID, id) })
		if found {
			doomed[change.Machine] = append(doomed[change.Machine], order.Instance{Name: before.Containers[at].InstanceID, Goal: order.Delete, Owner: before.Owner})
			stored[change.Machine] = store.Furnishing{Model: before.Name, Order: stored[change.Machine].Order}
		}
	}
	if len(stored) == 0 {
		return nil
	}
	containers, had := containersByMachine(after), map[string]bool{}
	for _, c := range before.Containers {
		had[c.InstanceID] = true
	}
	for machine, was := range stored {
		if was.Model != before.Name {
			continue
		}
		now := amended(was.Order, containers[machine], had)
		if now.Instances = append(now.Instances, doomed[machine]...); !reflect.DeepEqual(now, was.Order) {
			if err := s.tx.PutFurnishing(machine, store.Furnishing{Model: was.Model, Serial: rand.Text(), Order: now}); err != nil {
				return err
			}
		}
	}
	return nil
}

// amended fits an order to the containers that its machine now has. It adds no profile that was not applied.
func amended(was order.Order, containers []*provider.Container, had map[string]bool) (now order.Order) {
	present := map[string]bool{}
	var worn [][]string
	var found []order.Instance
	for _, c := range containers {
		present[c.InstanceID], worn = true, append(worn, c.Profiles)
		if want, attach := adopted(c); attach && !had[c.InstanceID] {
			if _, err := profiles.Find(was.Profiles, want.Profiles...); err == nil {
				found = append(found, want)
			}
		}
	}
	for _, i := range was.Instances {
		if i.Goal == order.Delete || present[i.Name] {
			now.Instances = append(now.Instances, i)
		}
	}
	now.Instances = append(now.Instances, found...)
	now.Profiles = append(now.Profiles, profilesNamed(was.Profiles, worn...)...)
	return now
}

// addFurnishings adds to the agents' orders what they are to keep in LXD.
func (s *session) addFurnishings(orders map[string]agentapi.Orders) error {
	stored, err := s.tx.Furnishings()
	for machine, f := range stored {
		o := orders[machine]
		o.LXD = &agentapi.LXDOrders{Serial: f.Serial, Order: f.Order}
		orders[machine] = o
	}
	return err
}
