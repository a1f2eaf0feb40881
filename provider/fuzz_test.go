package provider_test

import (
	"strings"
	"testing"

	"github.com/berth-project/berth/internal/fuzztest"
	"github.com/berth-project/berth/provider"
)

func FuzzTarget(f *testing.F) {
	fuzztest.RoundTrip(f, provider.ParseTarget, provider.Target.String, "new", "LXC: 0", "kvm:db / 12", "lxd:zone=az 1", "new/0")
}

func FuzzStorage(f *testing.F) {
	fuzztest.RoundTrip(f, provider.ParseStorage, provider.Storage.String, "maas,3,1.5T", "10G, loop", "0", "")
}

func FuzzMachineMap(f *testing.F) {
	write := func(m provider.MachineMap) string {
		var items []string
		if m.Existing {
			items = append(items, "existing")
		}
		if m.New {
			items = append(items, provider.NewHost)
		}
		for from, to := range m.Pairs {
			items = append(items, from+"="+to)
		}
		return strings.Join(items, ",")
	}
	fuzztest.RoundTrip(f, provider.ParseMachineMap, write, "Existing, 0 = node1,db=new", "new,,1=2,1=2")
}
