package health

import (
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

func TestNextCustody(t *testing.T) {
	const (
		model, released, taken = inventory.CustodyModel, inventory.CustodyReleased, inventory.CustodyTaken
		unproven, unseen       = inventory.CustodyUnproven, inventory.CustodyUnseen
		preempted              = inventory.CustodyPreempted
	)
	var (
		reserved   = provider.Instance{State: provider.Reserved}
		allocating = provider.Instance{State: provider.Allocating, Owned: true}
		deployed   = provider.Instance{State: provider.Ready, Owned: true}
		handedOver = provider.Instance{State: provider.HandedOver}
		confirmed  = provider.Instance{State: provider.Confirmed}
		hidden     = &inventory.Allocation{}
		sameUser   = &inventory.Allocation{User: "berth", SameUser: true}
		other      = &inventory.Allocation{User: "other"}
		juju       = &inventory.Allocation{User: "juju", Workload: "uuid"}
		otherModel = &inventory.Allocation{User: "juju", Workload: "another"}
	)
	for name, c := range map[string]struct {
		host     provider.Instance
		last     inventory.Custody
		was, now *inventory.Allocation
		toolUser string
		want     inventory.Custody
	}{
		"only reserved":                     {host: reserved, now: other},
		"a lost race":                       {host: allocating, now: hidden, want: taken},
		"deployed, then free":               {host: deployed, last: model, want: released},
		"deployed, then unmarked":           {host: deployed, last: model, was: sameUser, now: sameUser, want: taken},
		"deployed, then hidden":             {host: deployed, last: model, now: hidden, want: unseen},
		"hidden before custody was kept":    {host: deployed, now: hidden, want: unseen},
		"seen free, then hidden":            {host: deployed, last: released, now: hidden, want: taken},
		"waiting for the tool":              {host: handedOver},
		"the tool as berth's user":          {host: handedOver, now: sameUser, want: model},
		"the tool as its own user":          {host: handedOver, now: juju, want: model},
		"not annotated yet":                 {host: handedOver, now: other, want: unproven},
		"not annotated yet, like the rest":  {host: handedOver, now: other, toolUser: "other", want: model},
		"hidden, unlike the rest":           {host: handedOver, now: hidden, toolUser: "berth", want: preempted},
		"unlike the rest, as is seen later": {host: handedOver, last: model, was: other, now: other, toolUser: "juju", want: preempted},
		"another's still":                   {host: handedOver, last: preempted, was: sameUser, now: sameUser, want: preempted},
		"another's, then free":              {host: handedOver, last: preempted, was: other},
		"another's, then the tool's":        {host: handedOver, last: preempted, was: other, now: juju, toolUser: "juju", want: model},
		"the tool's, then free":             {host: handedOver, last: model, was: juju, want: released},
		"the tool tries again":              {host: handedOver, last: released, now: juju, want: model},
		"first seen after an import":        {host: confirmed, now: hidden, want: model},
		"after an import, unlike the rest":  {host: confirmed, now: hidden, toolUser: "berth", want: taken},
		"imported, though unlike the rest":  {host: confirmed, was: other, now: other, toolUser: "berth", want: model},
		"a key that sees more":              {host: confirmed, last: model, was: hidden, now: juju, want: model},
		"the tool's, then another model's":  {host: confirmed, last: model, was: juju, now: otherModel, want: taken},
		"imported, free, then taken by any": {host: confirmed, last: released, now: juju, want: taken},
	} {
		claim := Claim{Allocation: c.now, Hidden: c.now == hidden, ToolUser: c.toolUser}
		if got := NextCustody(&provider.Host{Instance: c.host}, &inventory.Machine{Custody: c.last, Allocation: c.was}, claim); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
