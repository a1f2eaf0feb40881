package provision_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/source/maas"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

var (
	aspeed = maas.Device{PCIAddress: "0000:03:00.0", VendorID: "1a03", ProductID: "2000"}
	a100   = maas.Device{PCIAddress: "0000:41:00.0", VendorID: "10de", ProductID: "20f1", VendorName: "NVIDIA Corporation", ProductName: "GA100 [A100 PCIe 40GB]"}
)

// commission gives every machine a management controller's display, and the named ones a GPU too.
func (s *site) commission(withGPU ...string) {
	for _, m := range s.Machines() {
		s.Edit(m.SystemID, func(m *maastest.Machine) {
			if slices.Contains(withGPU, m.Hostname) {
				m.Commission("sse2 lm avx2", aspeed, a100)
			} else {
				m.Commission("sse2 lm", aspeed)
			}
		})
	}
}

// inspections refreshes the source, and counts the requests for devices and for lshw's output.
func (s *site) inspections() [2]int {
	s.Calls()
	s.reread()
	counts := map[string]int{}
	for _, c := range s.Calls() {
		counts[c.Op]++
	}
	return [2]int{counts["devices"], counts["download"]}
}

func oneUnitWith(text string) provider.Request {
	request := units(1)
	request.Applications[0].Constraints = constraints.MustParse(text)
	return request
}

func TestGPUsAndFlagsAreReadOnceForEachCommissioning(t *testing.T) {
	s := newSite(t, 3, "berth")
	s.commission("node1")
	storetest.Equal(t, s.inspections(), [2]int{3, 3})
	storetest.Equal(t, s.inspections(), [2]int{0, 0})
	plain := s.listed("node0")
	storetest.Equal(t, []any{len(plain.GPUs), plain.KnowsGPUs(), plain.Hardware.CPUFlags}, []any{0, true, inventory.CPUFlags("lm sse2")})

	storetest.Check(t, s.applyRequest(oneUnitWith("gpus=1:nvidia:a100 cpu-flags=avx2,lm")))
	s.has("node1")
	storetest.Equal(t, s.count()["devices"], 0)
	storetest.Equal(t, s.inspections(), [2]int{0, 0})
	want := inventory.GPU{Address: "0000:41:00.0", Vendor: "10de", Device: "20f1", VendorName: "NVIDIA", Model: "GA100 [A100 PCIe 40GB]"}
	storetest.Equal(t, s.listed("node1").GPUs, []inventory.GPU{want})

	for _, c := range []struct {
		sync  string
		reads int
	}{{"2026-03-01T10:00:00.000", 1}, {"2026-03-01T10:15:00.000", 0}, {"2026-03-02T00:00:00.000", 1}} {
		s.Edit("id-node1", func(m *maastest.Machine) { m.LastSync = c.sync })
		storetest.Equal(t, s.inspections(), [2]int{c.reads, c.reads})
	}

	s.Edit("id-node0", func(m *maastest.Machine) {
		m.Commission("sse2", a100)
		m.Status = maas.StatusCommissioning
	})
	storetest.Equal(t, s.inspections(), [2]int{0, 0})
	s.Edit("id-node0", func(m *maastest.Machine) { m.Status = maas.StatusReady })
	storetest.Equal(t, s.inspections(), [2]int{1, 1})
	storetest.Equal(t, s.listed("node0").GPUs, []inventory.GPU{want})
}

func TestAGPUThatWasRemovedSinceTheRefreshIsMissedBeforeDeploying(t *testing.T) {
	s := newSite(t, 3, "berth")
	s.commission("node0", "node2")
	s.reread()
	s.commission("node2")
	storetest.Check(t, s.applyRequest(oneUnitWith("gpus=1")))
	s.has("node2")
}

func TestAFailedInspectionLosesNothing(t *testing.T) {
	s := newSite(t, 1, "berth")
	s.commission("node0")
	s.reread()
	s.commission()
	s.Inject("download", maastest.Fault{Status: http.StatusBadRequest})
	refresh, err := s.e.RefreshSources(t.Context(), nil, provider.Operator{})
	storetest.Check(t, err)
	if notices := strings.Join(refresh.Notices, "\n"); !strings.Contains(notices, "left for the next refresh") {
		t.Errorf("got the notices %q", notices)
	}
	storetest.Equal(t, len(s.listed("node0").GPUs), 1)
	s.reread()
	storetest.Equal(t, len(s.listed("node0").GPUs), 0)
}

func TestAMAASWithoutDevicesIsNotAskedAboutEachMachine(t *testing.T) {
	s := newSite(t, 30, "berth")
	s.Set(maastest.Options{Version: "2.9.2"})
	s.commission("node0")
	if asked := s.inspections(); asked[0] > maas.Type.Concurrency || asked[1] > 0 {
		t.Errorf("it was asked %v times", asked)
	}
	m := s.listed("node0")
	storetest.Equal(t, m.KnowsGPUs(), false)
}
