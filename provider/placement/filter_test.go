package placement_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/placement"
)

// placeFiltered places one unit on a host, each with its own constraints.
func placeFiltered(t *testing.T, ofHost, ofApplication string) (*provider.Plan, error) {
	t.Helper()
	fleet := placement.NewFleet([]inventory.Machine{
		{Name: "small", Arch: inventory.AMD64, Cores: 2, Mem: 4 * inventory.GiB, Base: "ubuntu@22.04"},
		{Name: "medium", Arch: inventory.AMD64, Cores: 4, Mem: 8 * inventory.GiB, Base: "debian@12"},
		{Name: "bare", Arch: inventory.AMD64, Cores: 8, Mem: 16 * inventory.GiB},
		{Name: "arm", Arch: inventory.ARM64, Cores: 64, Base: "ubuntu@24.04"},
	})
	model := &provider.Model{Name: "m"}
	draft, err := layout.Expand(model, provider.Request{
		Hosts: []provider.HostSpec{{Key: "h", Constraints: constraints.MustParse(ofHost)}},
		Applications: []provider.ApplicationRequest{
			{Name: "app", Constraints: constraints.MustParse(ofApplication), Units: 1, To: []provider.Target{{Name: "h"}}},
		},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return placement.Place(t.Context(), fleet, model, draft, placement.Options{})
}

func TestUpperBoundsAndChoicesChooseMachines(t *testing.T) {
	for _, c := range []struct{ host, application, want string }{
		{"cores=3 max-cores=4", "", "medium"},
		{"cores-in=2,8", "cores-in=4,8", "bare"},
		{"mem-in=8G,1T", "max-mem=8G", "medium"},
		{"arch-in=arm64,s390x", "", "arm"},
		{"os=debian", "", "medium"},
		{"os=rhel", "", "bare"}, // it runs nothing yet
		{"os=ubuntu os-version=22.04..,^22.04 cores=9", "arch-in=amd64,arm64", "arm"},
	} {
		plan, err := placeFiltered(t, c.host, c.application)
		if err != nil || plan.Hosts[0].Machine != c.want {
			t.Errorf("%s with %s: got %+v and %v, want %s", c.host, c.application, plan, err, c.want)
		}
	}
}

func TestUpperBoundsAndChoicesAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"max-cores=1":             "has 2, against max-cores=1",
		"arch=arm64 max-mem=1T":   "has unknown mem, against max-mem=1T",
		"arch-in=s390x,riscv64":   "has amd64, against arch-in=s390x,riscv64",
		"os=rhel maas-name=small": "has ubuntu@22.04, against os=rhel",
	} {
		_, err := placeFiltered(t, text, "")
		refusal, refused := errors.AsType[*provider.Refusal](err)
		if !refused || len(refusal.Shortages) == 0 {
			t.Fatalf("%s: got %v, want a shortage", text, err)
		}
		var said []string
		for _, near := range refusal.Shortages[0].Remedies[0].Nearest {
			said = append(said, near.Misses[0].String())
		}
		if !strings.Contains(strings.Join(said, "\n"), want) {
			t.Errorf("%s: the nearest misses are %q, want %q", text, said, want)
		}
	}
}

func TestAMinimumAboveAMaximumIsAClash(t *testing.T) {
	_, err := placeFiltered(t, "max-cores=4", "cores=8")
	if refusal, refused := errors.AsType[*provider.Refusal](err); !refused || len(refusal.Clashes) != 1 {
		t.Fatalf("got %v, want a clash", err)
	}
}
