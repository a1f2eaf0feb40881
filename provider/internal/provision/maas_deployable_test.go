package provision_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

var obstacles = map[string]func(*maastest.Machine){
	"it has no disk":          func(m *maastest.Machine) { m.BootDisk, m.PhysicalDisks = nil, nil },
	"nothing is mounted at /": func(m *maastest.Machine) { m.PhysicalDisks = []maas.BlockDevice{{ID: 1, Bytes: 500e9}} },
	"no interface is configured": func(m *maastest.Machine) {
		m.Interfaces = []maas.Interface{{Links: []maas.Link{{Mode: "link_up", Subnet: maas.Network{Space: "undefined"}}}}}
	},
	"its power state is error": func(m *maastest.Machine) { m.PowerState = "error" },
	"it is a DPU":              func(m *maastest.Machine) { m.IsDPU = true },
	"/ is on bcache": func(m *maastest.Machine) {
		m.PhysicalDisks = []maas.BlockDevice{{ID: 1, Bytes: 500e9, Filesystem: &maas.Filesystem{Type: "bcache-backing"}}}
		m.VirtualDisks = []maas.BlockDevice{{ID: 2, Name: "bcache0", Bytes: 500e9, Filesystem: &maas.Filesystem{MountPoint: "/"}}}
	},
	"suits its minimum kernel": func(m *maastest.Machine) { m.MinKernel = "hwe-26.04" },
}

func (s *site) reread() {
	s.Helper()
	_, err := s.e.RefreshSources(s.Context(), nil, provider.Operator{})
	storetest.Check(s, err)
}

func (s *site) listed(name string) inventory.Machine {
	s.Helper()
	list, err := s.e.Machines(s.Context(), provider.MachineQuery{Names: []string{name}})
	storetest.Check(s, err)
	return list.Machines[0]
}

func (s *site) applyRequest(request provider.Request) error {
	_, err := s.e.Apply(s.Context(), provider.ApplyRequest{Request: request}, agreeing)
	return err
}

func onBase(base inventory.Base) provider.Request {
	request := units(3)
	request.Base = base
	return request
}

func TestAMachineThatCannotDeployIsPassedOver(t *testing.T) {
	for reason, spoil := range obstacles {
		t.Run(reason, func(t *testing.T) {
			s := newSite(t, 6, "berth")
			s.Edit("id-node0", spoil)
			s.reread()
			s.Edit("id-node1", spoil) // which the stored copy does not show
			if got := s.listed("node0").Unavailable; !strings.Contains(got, reason) {
				t.Errorf("node0 is unavailable for %q", got)
			}
			storetest.Check(t, s.apply())
			s.has("node3", "node4", "node2")
			storetest.Equal(t, s.Machine("id-node1").Deployments, 0)
		})
	}
}

func TestAnEphemeralModelNeedsNoDisk(t *testing.T) {
	s := newSite(t, 5, "berth")
	for _, m := range s.Machines() {
		s.Edit(m.SystemID, obstacles["it has no disk"])
	}
	s.Edit("id-node0", obstacles["its power state is error"])
	s.reread()
	storetest.Is(t, s.apply(), provider.ErrNoPlacement)

	request := units(3)
	request.Settings.Ephemeral = new(true)
	_, err := s.e.Reserve(t.Context(), request)
	storetest.Check(t, err)
	s.reread()
	storetest.Equal(t, len(s.status().Problems), 0)
	storetest.Check(t, s.applyRequest(request))
	s.has("node3", "node1", "node2")
}

func TestARunningHostIsNotJudgedByWhatADeploymentNeeds(t *testing.T) {
	s := newSite(t, 3, "berth")
	storetest.Check(t, s.applyRequest(onBase("ubuntu@22.04")))
	s.Set(maastest.Options{Images: maastest.Images("arm64", "ubuntu/noble")})
	for _, spoil := range obstacles {
		s.Edit("id-node0", spoil)
		s.reread()
		storetest.Equal(t, s.hostOn("node0").Down, "")
		storetest.Equal(t, len(s.status().Problems), 0)
	}
	storetest.Check(t, s.applyRequest(onBase("ubuntu@22.04")))
	storetest.Check(t, s.destroy())
}

func TestAMissingImageIsKnownBeforeAnyMachineIsTaken(t *testing.T) {
	s := newSite(t, 3, "berth")
	s.Set(maastest.Options{Images: append(maastest.Images("amd64", "ubuntu/jammy"), maastest.Images("arm64", "ubuntu/noble")...)})
	storetest.Says(t, s.applyRequest(onBase("ubuntu@24.04")), "no image ubuntu/noble for amd64")
	storetest.Says(t, s.apply(), "no image ubuntu/noble for amd64")
	s.Calls()
	s.reread()
	_, err := s.e.Plan(t.Context(), onBase("ubuntu@24.04"))
	storetest.Is(t, err, provider.ErrNoPlacement)
	storetest.Equal(t, s.Held("berth"), map[string]string{})

	s.Edit("id-node0", func(m *maastest.Machine) { m.Architecture = "s390x/generic" })
	s.reread()
	storetest.Equal(t, s.listed("node0").Unavailable, "MAAS has no image for s390x")
}

func TestUnknownImagesRefuseNothing(t *testing.T) {
	s := newSite(t, 3, "berth")
	forbidden := maastest.Fault{Status: http.StatusForbidden}
	s.Inject("images", forbidden, forbidden)
	s.reread()
	storetest.Check(t, s.applyRequest(onBase("ubuntu@22.04")))
}

func TestABaseReadsBackAsItself(t *testing.T) {
	for base, image := range map[inventory.Base]string{"centos@7": "centos/centos70", "custom@rocky9": "rocky9"} {
		t.Run(image, func(t *testing.T) {
			s := newSite(t, 3, "berth")
			s.Set(maastest.Options{Images: maastest.Images("amd64", image)})
			s.reread()
			storetest.Check(t, s.applyRequest(onBase(base)))
			storetest.Equal(t, s.listed("node0").Base, base)
			storetest.Equal(t, len(s.status().Problems), 0)
		})
	}
}

func TestManualPowerComesLastAndIsAnnounced(t *testing.T) {
	s := newSite(t, 4, "berth")
	s.Edit("id-node0", func(m *maastest.Machine) { m.PowerType = "manual" })
	s.Edit("id-node1", func(m *maastest.Machine) { m.PowerType = "" })
	s.reread()
	var asked []string
	operator := provider.Operator{Progress: func(p provider.Progress) {
		if strings.Contains(p.Message, "power it on") {
			asked = append(asked, p.Machine)
			s.Edit("id-"+p.Machine, (*maastest.Machine).Finish)
		}
	}}
	plan, err := s.e.Apply(t.Context(), provider.ApplyRequest{Request: units(3)}, operator)
	storetest.Check(t, err)
	s.has("node3", "node1", "node2")
	storetest.Equal(t, asked, []string{"node1"})
	if notices := strings.Join(plan.Notices, "\n"); !strings.Contains(notices, "node1 must be powered on by hand") {
		t.Errorf("got the notices %q", notices)
	}
}
