// Command deploytool is a small deploy tool that asks berth's plugin where a Ceph cluster should go.
//
//	deploytool PATH-TO-BERTH-PROVIDER
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/plugin"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

var fleet = []inventory.Machine{
	{Name: "node1", Zone: "az1", Mem: 64 * inventory.GiB, Tags: []string{"nvme"}},
	{Name: "node2", Zone: "az1", Mem: 64 * inventory.GiB, Tags: []string{"nvme"}},
	{Name: "node3", Zone: "az2", Mem: 64 * inventory.GiB, Tags: []string{"nvme"}},
	{Name: "node4", Zone: "az2", Mem: 32 * inventory.GiB, Tags: []string{"nvme"}},
	{Name: "node5", Zone: "az3", Mem: 64 * inventory.GiB, Tags: []string{"nvme"}},
	{Name: "node6", Zone: "az3", Mem: 64 * inventory.GiB, Tags: []string{"nvme"}},
}

var storageNode = constraints.MustParse("mem=64G tags=nvme")

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: deploytool PATH-TO-BERTH-PROVIDER")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "deploytool:", err)
		os.Exit(1)
	}
}

func run(path string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	berth, err := plugin.Load(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, berth.Close()) }()

	// With a State folder as well, Reserve would hold the machines that Plan only chooses.
	if err := berth.Configure(ctx, provider.Config{Fleet: fleet}); err != nil {
		return err
	}
	matches, err := berth.Machines(ctx, provider.MachineQuery{Constraints: storageNode, FreeOnly: true})
	if err != nil {
		return err
	}
	fmt.Printf("%d of %d machines meet %s\n", len(matches.Machines), len(fleet), storageNode)

	for _, osds := range []int{6, 3} {
		plan, err := berth.Plan(ctx, ceph(osds))
		if refusal, refused := errors.AsType[*provider.Refusal](err); refused {
			fmt.Printf("%d OSDs do not fit:\n", osds)
			explain(refusal)
			continue
		}
		if err != nil {
			return err
		}
		fmt.Printf("%d OSDs fit:\n", osds)
		for _, unit := range plan.Units {
			fmt.Printf("  %s on %s in %s\n", unit.Name, unit.Machine, unit.Zone)
		}
		return nil
	}
	return errors.New("no size of cluster fits")
}

// ceph asks for OSDs spread evenly, and three monitors in containers beside them, in different zones.
func ceph(osds int) provider.Request {
	beside := provider.Target{Container: provider.LXD, Name: "ceph-osd"}
	return provider.Request{Applications: []provider.ApplicationRequest{
		{Name: "ceph-osd", Units: osds, Spread: provider.SpreadEven, Constraints: storageNode},
		{Name: "ceph-mon", Units: 3, Spread: provider.SpreadDistinct, To: []provider.Target{beside, beside, beside}},
	}}
}

// explain prints the refusal's first reason, and the machines that came closest.
func explain(refusal *provider.Refusal) {
	fmt.Printf("  %v\n", refusal)
	for _, shortage := range refusal.Shortages {
		for _, remedy := range shortage.Remedies {
			for _, near := range remedy.Nearest {
				for _, miss := range near.Misses {
					fmt.Printf("  %s fails %s: %s\n", near.Machine, miss.Constraint, miss.Has)
				}
			}
		}
	}
}
