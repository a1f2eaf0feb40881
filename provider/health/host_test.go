package health

import (
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

func TestOfHost(t *testing.T) {
	type (
		instance = provider.Instance
		machine  = inventory.Machine
	)
	var (
		reserved   = instance{State: provider.Reserved}
		allocating = instance{State: provider.Allocating, Owned: true}
		deployed   = instance{State: provider.Ready, Owned: true}
		handedOver = instance{State: provider.HandedOver}
		confirmed  = instance{State: provider.Confirmed}
		byOther    = &inventory.Allocation{User: "other"}
		bySameUser = &inventory.Allocation{User: "berth", SameUser: true}
		byBerth    = provider.Model{Settings: provider.Settings{Deployer: provider.DeployerBerth}}
		managed    = provider.Model{Settings: provider.Settings{Manager: "tool"}}
		byJuju     = &inventory.Allocation{User: "juju", Workload: "uuid"}
		imported   = provider.Model{Deployment: provider.Deployment{Name: "controller:prod"}}
	)
	usedBy := func(uses ...inventory.Use) machine { return machine{InUse: "it", Uses: uses} }
	inJuju := func(model string) inventory.Use { return inventory.Use{Kind: inventory.UseJuju, Model: model} }
	for name, c := range map[string]struct {
		model   provider.Model
		host    instance
		machine machine
		want    string // the constraint of its miss
	}{
		"nothing is known":            {host: reserved},
		"cordoned":                    {host: deployed, machine: machine{Cordoned: true}},
		"a silent agent":              {host: reserved, machine: machine{Outage: inventory.AgentSilent}, want: provider.Up},
		"unavailable in a file":       {host: confirmed, machine: machine{Unavailable: "RMA"}, want: provider.Up},
		"busy in its source":          {host: reserved, machine: machine{Source: "dc1", Unavailable: "Testing"}, want: provider.Free},
		"left for its tool":           {host: handedOver, machine: machine{Source: "dc1"}},
		"left for its tool, and busy": {host: handedOver, machine: machine{Source: "dc1", Unavailable: "Deployed"}, want: provider.Free},
		"deployed by berth":           {host: deployed, machine: machine{Source: "dc1", Allocation: bySameUser, Custody: inventory.CustodyModel}},
		"broken":                      {host: deployed, machine: machine{Source: "dc1", Outage: inventory.Broken}, want: provider.Up},
		"released outside":            {host: deployed, machine: machine{Source: "dc1", Custody: inventory.CustodyReleased}, want: provider.Up},
		"not allocated yet":           {host: allocating, machine: machine{Source: "dc1", Custody: inventory.CustodyReleased}},
		"deployed, then another's":    {host: deployed, machine: machine{Source: "dc1", Allocation: byOther, Custody: inventory.CustodyTaken}, want: provider.Ours},
		"deployed, then hidden":       {host: deployed, machine: machine{Source: "dc1", Custody: inventory.CustodyUnseen}, want: provider.Ours},
		"reserved, then another's":    {host: reserved, machine: machine{Source: "dc1", Allocation: byOther}, want: provider.Ours},
		"taken by its deploy tool":    {host: reserved, machine: machine{Source: "dc1", Allocation: bySameUser, Unavailable: "Allocated"}},
		"with no tool to take it":     {model: byBerth, host: reserved, machine: machine{Source: "dc1", Allocation: bySameUser}, want: provider.Ours},
		"Juju has it as its user":     {host: confirmed, machine: machine{Source: "dc1", Allocation: byOther, Custody: inventory.CustodyModel}},
		"a later use":                 {host: reserved, machine: usedBy(inJuju("prod")), want: provider.Ours},
		"an accepted use":             {host: reserved, machine: usedBy(inventory.Use{Kind: inventory.UseDeclared, Accepted: true})},
		"Juju's agent once exported":  {host: handedOver, machine: usedBy(inventory.Use{Kind: inventory.UseDetected})},
		"Juju's agent, unasked":       {host: reserved, machine: usedBy(inventory.Use{Kind: inventory.UseDetected}), want: provider.Ours},
		"Juju's mark, unasked":        {host: reserved, machine: machine{Source: "dc1", Allocation: byJuju}, want: provider.Ours},
		"managed, with Juju's agent":  {model: managed, host: reserved, machine: usedBy(inventory.Use{Kind: inventory.UseDetected})},
		"managed, with Juju's mark":   {model: managed, host: reserved, machine: machine{Source: "dc1", Allocation: byJuju}},
		"managed, and another's":      {model: managed, host: reserved, machine: machine{Source: "dc1", Allocation: byOther}, want: provider.Ours},
		"managed, in a Juju model":    {model: managed, host: reserved, machine: usedBy(inJuju("teamb")), want: provider.Ours},
		"its own Juju model":          {model: imported, host: confirmed, machine: usedBy(inJuju("prod"))},
		"another Juju model":          {model: imported, host: confirmed, machine: usedBy(inJuju("prod"), inJuju("teamb")), want: provider.Ours},
	} {
		if got := OfHost(&c.model, &provider.Host{Instance: c.host}, &c.machine); got.Miss().Constraint != c.want {
			t.Errorf("%s: got %+v, want a miss of %q", name, got, c.want)
		}
	}
}
