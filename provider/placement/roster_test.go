package placement

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

func TestARememberedRosterChangesNoAnswer(t *testing.T) {
	const names = 2 * minRememberedHosts
	random := rand.New(rand.NewPCG(1, 2))
	machines, model := make([]inventory.Machine, names), &provider.Model{Name: "m"}
	for i := range machines {
		machines[i] = inventory.Machine{Name: fmt.Sprint("n", i), Zone: "az2", Cores: 8}
		if i%4 > 0 {
			model.Hosts = append(model.Hosts, provider.Host{ID: strconv.Itoa(i), Machine: machines[i].Name})
		}
	}
	fleet := NewFleet(slices.Clone(machines))
	for step := range 200 {
		m, at := &machines[random.IntN(names)], random.IntN(len(model.Hosts))
		switch h := &model.Hosts[at]; random.IntN(8) {
		case 0:
			fleet = fleet.WithMachines(nil, []string{m.Name})
		case 1:
			model.Hosts = slices.Delete(model.Hosts, at, at+1)
		case 2:
			h.Machine = anyOf(random, strings.ToUpper(h.Machine), m.Name, "")
		case 3:
			h.Address, h.Zone, h.Guest = anyOf(random, "", "edited"), anyOf(random, "", "az9"), anyOf(random, nil, &provider.Guest{Member: "n0"})
		default:
			m.Address, m.SSHUser, m.InstanceID = anyOf(random, "", "a"), anyOf(random, "", "u"), anyOf(random, "", "i")
			changeOneField(random, m, names)
			fleet = fleet.WithMachines([]inventory.Machine{*m}, nil)
		}
		forgetful := *fleet
		forgetful.rosters = &rosterCache{}
		if !slices.Equal(fleet.MachinesOf(model), forgetful.MachinesOf(model)) {
			t.Fatalf("step %d: the hosts have other machines", step)
		}
		got, want := model.Clone(), model.Clone()
		if !slices.Equal(fleet.updateHosts(got), forgetful.updateHosts(want)) || !reflect.DeepEqual(got, want) {
			t.Fatalf("step %d: the hosts are updated differently", step)
		}
		if len(fleet.rosters.get(model.Name)) < minRememberedHosts {
			t.Fatalf("step %d: no roster is remembered", step)
		}
		// A plan is not always committed.
		model = anyOf(random, model, got, got)
	}
}
