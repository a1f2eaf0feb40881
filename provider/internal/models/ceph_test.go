package models_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/store/storetest"
)

// cephSite has the models core and edge, each with an OSD in each of three zones. The monitor is core's.
type cephSite struct {
	*testing.T
	e *engine.Engine
}

// newCephSite takes the OSDs' annotations, and the URL of the offer that edge has for its monitor.
func newCephSite(t *testing.T, annotations, offer string) cephSite {
	t.Parallel()
	s := cephSite{t, engine.New()}
	storetest.Check(t, s.e.Configure(t.Context(), provider.Config{State: t.TempDir()}))
	t.Cleanup(func() { storetest.Check(t, s.e.Close()) })
	var fleet []inventory.Machine
	for i := range 9 {
		fleet = append(fleet, inventory.Machine{Name: fmt.Sprint("n", i), Zone: fmt.Sprint("az", i%3)})
	}
	must(s.e.AddMachines(t.Context(), fleet))
	osd := "osd: {charm: ceph-osd, num_units: 3, annotations: {" + annotations + "}}"
	s.reserve("core", "applications: {"+osd+", mon: {charm: ceph-mon, num_units: 3, to: [lxd:osd/0, lxd:osd/1, lxd:osd/2]}}")
	s.reserve("edge", "applications: {"+osd+"}\nsaas: {mon: {url: "+offer+"}}")
	return s
}

func (s cephSite) reserve(model, text string) {
	path := filepath.Join(s.TempDir(), "bundle.yaml")
	storetest.Check(s, os.WriteFile(path, []byte(text+"\nrelations: [[osd:mon, mon:osd]]"), 0o600))
	request, _, err := bundle.Read(path)
	storetest.Check(s, err)
	request.Model = model
	must(s.e.Reserve(s.Context(), *request))
}

// loseOSD takes down the machine of a model's osd/0.
func (s cephSite) loseOSD(model string) {
	h := must(s.e.Status(s.Context(), model)).Hosts[0]
	must(s.e.AddMachines(s.Context(), []inventory.Machine{{Name: h.Machine, Zone: h.Zone, Unavailable: "dead"}}))
}

// notices joins those of a release and of a replacement of a model's osd/1.
func (s cephSite) notices(ctx context.Context, model string) (release, replace string) {
	released := must(s.e.Release(ctx, provider.ReleaseRequest{Model: model, Units: []string{"osd/1"}, DryRun: true}))
	replaced := must(s.e.Replace(ctx, provider.ReplaceRequest{Model: model, Host: "1", DryRun: true}))
	return strings.Join(released.Notices, "\n"), strings.Join(replaced.Notices, "\n")
}

// osdRisks counts the zones and the hosts whose loss a status says that a model's OSDs cannot bear.
func (s cephSite) osdRisks(model string) (zonesAndHosts [2]int) {
	for _, risk := range must(s.e.Status(s.Context(), model)).Risks {
		switch {
		case risk.Application == "mon":
		case risk.Application != "osd":
			s.Errorf("model %s has the risk %+v", model, risk)
		case risk.Zone != "":
			zonesAndHosts[0]++
		default:
			zonesAndHosts[1]++
		}
	}
	return zonesAndHosts
}

func (s cephSite) has(text, part string) {
	s.Helper()
	if !strings.Contains(text, part) {
		s.Errorf("%q lacks %q", text, part)
	}
}

func TestNoticesCountTheOSDsOfEveryModel(t *testing.T) {
	for model, other := range map[string]string{"core": "edge", "edge": "core"} {
		t.Run(model, func(t *testing.T) {
			s := newCephSite(t, "", "admin/core.mon")
			release, replace := s.notices(t.Context(), model)
			storetest.Equal(t, strings.Contains(release+replace, "allowance"), false)

			s.loseOSD(other)
			release, replace = s.notices(t.Context(), model)
			want := "past the allowance of osd (1 machine, with " + other + ":osd/0 lost already)"
			s.has(release, want)
			s.has(replace, want)

			limited := access.WithCaller(t.Context(), access.Credentials{Role: access.Operator, Models: []string{model}})
			release, replace = s.notices(limited, model)
			s.has(release, "past the allowance of osd (1 machine, with other@")
			storetest.Equal(t, strings.Contains(release+replace, other), false)
		})
	}
}

func TestAStatusCountsTheOSDsOfEveryModel(t *testing.T) {
	s := newCephSite(t, "max-unavailable: 1", "admin/core.mon")
	storetest.Equal(t, s.osdRisks("core"), [2]int{3, 0})
	storetest.Equal(t, s.osdRisks("edge"), [2]int{3, 0})
	s.loseOSD("edge")
	storetest.Equal(t, s.osdRisks("core"), [2]int{3, 3})
	status := must(s.e.Status(t.Context(), "core"))
	storetest.Equal(t, status.Verdict.OK, true)
	s.has(strings.Join(status.Notices, "\n"), "edge:osd/0")
	s.loseOSD("core")
	storetest.Equal(t, must(s.e.Status(t.Context(), "edge")).Verdict.Degraded[0].Loses, provider.LossAllowance)
}

func TestRisksStayWhenAnotherModelHasUsedUpTheAllowance(t *testing.T) {
	s := newCephSite(t, "max-unavailable: 0", "admin/core.mon")
	s.loseOSD("edge")
	storetest.Equal(t, s.osdRisks("core"), [2]int{3, 3})
}

func TestTheOSDsOfAnotherCephDoNotCount(t *testing.T) {
	s := newCephSite(t, "max-unavailable: 1", "admin/elsewhere.mon")
	s.loseOSD("edge")
	storetest.Equal(t, s.osdRisks("core"), [2]int{})
	release, replace := s.notices(t.Context(), "core")
	storetest.Equal(t, strings.Contains(release+replace, "allowance"), false)
}
