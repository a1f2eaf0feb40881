package provision_test

import (
	"fmt"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

func inRack(rack string) func(*maastest.Machine) {
	return func(m *maastest.Machine) { m.Tags = []string{"rack-" + rack} }
}

// newRackedSite has one zone with node0 in rack 0, and so on. Its model has reserved node0 and node1 under a spread over racks.
func newRackedSite(t *testing.T, machines int, spread provider.Spread) *site {
	s := newSite(t, 0, "berth")
	for i := range machines {
		m := maastest.Ready(fmt.Sprint("node", i), "az1", 8, 32<<10)
		inRack(fmt.Sprint(i))(&m)
		s.Add(m)
	}
	source := provider.Source{Name: "dc1", Type: "maas", URL: s.URL, Key: maastest.Key, DomainTags: inventory.DomainTags{inventory.KindRack: "rack-"}}
	_, err := s.e.AddSource(t.Context(), source, provider.Operator{})
	storetest.Check(t, err)
	request := units(2)
	request.Applications[0].Spreads = map[inventory.DomainKind]provider.Spread{inventory.KindRack: spread}
	_, err = s.e.Reserve(t.Context(), request)
	storetest.Check(t, err)
	return s
}

func (s *site) applyReserved() error {
	_, err := s.e.Apply(s.Context(), provider.ApplyRequest{}, agreeing)
	return err
}

func TestAHostIsPlannedAgainIfItsNewRackBreaksAHardPolicy(t *testing.T) {
	for name, c := range map[string]struct {
		spread provider.Spread
		rack   string
		want   []string
	}{
		"into the other's rack": {provider.SpreadDistinct, "0", []string{"node0", "node2"}},
		"into an empty rack":    {provider.SpreadDistinct, "9", []string{"node0", "node1"}},
		"under a preference":    {provider.SpreadBest, "0", []string{"node0", "node1"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newRackedSite(t, 3, c.spread)
			s.Edit("id-node1", inRack(c.rack))
			storetest.Check(t, s.applyReserved())
			s.has(c.want...)
			storetest.Equal(t, s.status().Verdict.OK, true)
		})
	}
}

func TestNothingIsDeployedAgainstAHardPolicyThatANewRackBreaks(t *testing.T) {
	s := newRackedSite(t, 2, provider.SpreadDistinct)
	s.beforeAllocating(maastest.Options{}, "id-node0", inRack("1"))
	storetest.Is(t, s.applyReserved(), provider.ErrNoPlacement)
	storetest.Equal(t, s.Held("berth"), map[string]string{})
	// The inventory knows the new rack by now, which is no reason to go on.
	storetest.Is(t, s.applyReserved(), provider.ErrNoPlacement)
	storetest.Equal(t, s.Held("berth"), map[string]string{})
	s.Edit("id-node0", inRack("0"))
	storetest.Check(t, s.applyReserved())
	s.has("node0", "node1")
}
