package provision_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

func manualMachine(name, zone string) inventory.Machine {
	return inventory.Machine{Name: name, Zone: zone, Mem: 32 * inventory.GiB}
}

func (s *site) report(machines ...inventory.Machine) {
	s.Helper()
	_, err := s.e.AddMachines(s.Context(), machines)
	storetest.Check(s, err)
}

// newManualSite has reserved its three hosts on a1, b1 and c1.
func newManualSite(t *testing.T) *site {
	s := newSite(t, 0, "berth")
	s.report(manualMachine("a1", "az1"), manualMachine("b1", "az2"), manualMachine("c1", "az3"))
	_, err := s.e.Reserve(t.Context(), units(3))
	storetest.Check(t, err)
	return s
}

var troubles = map[string]struct {
	edit func(*inventory.Machine)
	says string
}{
	"down":   {func(m *inventory.Machine) { m.Unavailable = "no power" }, "is down (no power)"},
	"taken":  {func(m *inventory.Machine) { m.InUse = "a database" }, "is taken (in use: a database)"},
	"shrunk": {func(m *inventory.Machine) { m.Mem /= 2 }, "has 16G, against mem=32G"},
}

func TestATroubledManualHostIsPlannedAgainOrNotStarted(t *testing.T) {
	for name, trouble := range troubles {
		t.Run(name, func(t *testing.T) {
			s := newManualSite(t)
			a1 := manualMachine("a1", "az1")
			trouble.edit(&a1)
			s.report(a1)

			err := s.apply()
			storetest.Is(t, err, provider.ErrNoPlacement)
			storetest.Equal(t, s.hostOn("a1").State, provider.Failed)
			storetest.Equal(t, strings.Contains(s.hostOn("a1").Cause, trouble.says), true)

			s.report(manualMachine("a2", "az1"))
			_, err = s.e.Apply(t.Context(), provider.ApplyRequest{}, provider.Operator{})
			storetest.Says(t, err, trouble.says)
			storetest.Says(t, err, "berth replace --model default "+s.hostOn("a1").ID)

			storetest.Check(t, s.apply())
			storetest.Equal(t, s.hostOn("a2").State, provider.Ready)
			storetest.Equal(t, s.status().Verdict.OK, true)
		})
	}
}

func TestAMendedManualHostIsStartedWhereItIs(t *testing.T) {
	s := newManualSite(t)
	a1 := manualMachine("a1", "az1")
	a1.Unavailable = "no power"
	s.report(a1)
	storetest.Is(t, s.apply(), provider.ErrNoPlacement)
	s.report(manualMachine("a1", "az1"))
	storetest.Check(t, s.apply())
	storetest.Equal(t, s.hostOn("a1").State, provider.Ready)
}

func TestADeadHostBlocksOnlyWhatWouldTouchIt(t *testing.T) {
	s := newManualSite(t)
	storetest.Check(t, s.apply())
	a1 := manualMachine("a1", "az1")
	a1.Unavailable = "no power"
	s.report(a1, manualMachine("b2", "az2"))

	plan, err := s.e.Apply(t.Context(), provider.ApplyRequest{Request: units(4)}, provider.Operator{})
	storetest.Check(t, err)
	storetest.Equal(t, s.hostOn("b2").State, provider.Ready)
	storetest.Equal(t, strings.Count(fmt.Sprint(plan.Notices), "(a1) is down (no power)"), 1)

	onIt := provider.ApplicationRequest{Name: "web", Units: 1, To: []provider.Target{{Name: "x"}}}
	_, err = s.e.Plan(t.Context(), provider.Request{
		Applications: []provider.ApplicationRequest{onIt}, Hosts: []provider.HostSpec{{Key: "x"}},
		MapMachines: provider.MachineMap{Pairs: map[string]string{"x": s.hostOn("a1").ID}},
	})
	storetest.Says(t, err, "machine a1 does not fit")
}

func TestAUseThatTheOperatorAcceptedDoesNotMakeAHostTaken(t *testing.T) {
	s := newSite(t, 0, "berth")
	a1 := manualMachine("a1", "az1")
	a1.InUse = "a build server"
	s.report(a1)
	request := units(1)
	request.Free = []string{"a1"}
	plan, err := s.e.Apply(t.Context(), provider.ApplyRequest{Request: request}, provider.Operator{})
	storetest.Check(t, err)
	storetest.Equal(t, []any{plan.Hosts[0].State, plan.Hosts[0].Taken}, []any{provider.Ready, ""})

	a1.InUse = "a database"
	s.report(a1)
	storetest.Equal(t, s.hostOn("a1").Taken, "in use: a database")
}
