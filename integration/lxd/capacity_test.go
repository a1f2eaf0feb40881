//go:build integration

package lxd_test

import (
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

func TestCapacityOfADaemon(t *testing.T) {
	_, o := localSource(t)
	total := func() provider.Supply {
		return decode[provider.CapacityReport](t, o.run(0, "capacity", "--format=json").Stdout).Total
	}
	before := total()
	o.run(0, "apply", bundle(t, 1, ""), small, "--yes")
	o.run(0, "sources", "refresh")
	after := total()
	if held := after.Room.Held; held.Machines != 1 || held.Mem != 128*inventory.MiB || after.Whole != (provider.Stock{}) {
		t.Errorf("want one instance of 128M, and no whole machine; got %+v", after)
	}
	if was, now := before.Room.All().Cores, after.Room.All().Cores; was != now || was == 0 {
		t.Errorf("there were %d CPUs in all, and with an instance there are %d", was, now)
	}
	growth := decode[provider.Growth](t, o.run(0, "capacity", "--grow=web", "--format=json").Stdout)
	o.run(0, "plan", bundle(t, 1+growth.More, ""))
	o.run(3, "plan", bundle(t, 2+growth.More, ""))
}
