package provision_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

// newDrainLab has two instances of web on each of three members.
func newDrainLab(t *testing.T) *lab {
	l := newClusterLab(t)
	l.mustApply(l.request("applications: {web: {charm: web, num_units: 6, constraints: mem=4G}}", provider.DeployerBerth))
	l.lxd.Writes()
	return l
}

func (l *lab) drain(ctx context.Context, selectors ...string) (*provider.Relocation, error) {
	return l.e.Drain(ctx, provider.DrainRequest{Selectors: selectors}, provider.Operator{})
}

func (l *lab) drainFails(selector string, texts ...string) {
	l.Helper()
	_, err := l.drain(l.Context(), selector)
	if err == nil {
		l.Fatalf("the drain succeeded, want an error with %q", texts)
	}
	l.mentions(err.Error(), texts...)
}

// on lists the instances on a member.
func (l *lab) on(member string) (names []string) {
	for name, instance := range l.lxd.Instances() {
		if instance.Location == member {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (l *lab) stopped() (names []string) {
	for name, instance := range l.lxd.Instances() {
		if instance.StatusCode != api.Running {
			names = append(names, name)
		}
	}
	return names
}

// isSettled checks that berth has each instance where LXD does, and that none was made or deleted.
func (l *lab) isSettled() {
	l.Helper()
	status := l.status()
	for _, h := range status.Hosts {
		l.equal(h.Guest.Member, l.lxd.Instance(h.Machine).Location)
		l.equal(l.machine(h.Machine).Migration, (*inventory.Migration)(nil))
	}
	for _, call := range l.lxd.Writes() {
		if call.Route == lxdtest.CreateInstance || call.Route == lxdtest.DeleteInstance {
			l.Errorf("LXD was sent %v", call)
		}
	}
}

func TestDrainMigratesWithinTheAllowance(t *testing.T) {
	l := newDrainLab(t)
	var mostStopped atomic.Int64
	l.lxd.Before(func(lxdtest.Call) { mostStopped.Store(max(mostStopped.Load(), int64(len(l.stopped())))) })
	result, err := l.drain(t.Context(), "zone=az1")
	storetest.Check(t, err)
	l.equal([]int{len(result.Moves), len(result.Waves()), int(mostStopped.Load()), len(l.on("m2")), len(l.stopped())}, []int{2, 2, 1, 3, 0})
	l.equal(result.Cordoned, []string{"m1"})
	l.equal(l.status().Verdict.OK, true)
	l.isSettled()
}

// The context ends before each request in turn, which leaves LXD and the state as a kill would.
func TestInterruptedDrainIsFinishedByTheNext(t *testing.T) {
	l := newDrainLab(t)
	for cut := int64(1); ; cut++ {
		member := fmt.Sprint("m", 1+cut%3)
		ctx, cancel := context.WithCancel(t.Context())
		var calls, sinceLastWrite atomic.Int64
		l.lxd.Before(func(call lxdtest.Call) {
			// Of the reads between two writes, the first stands for all.
			if call.Route == lxdtest.SetInstanceState || call.Route == lxdtest.MoveInstance {
				sinceLastWrite.Store(0)
			}
			if sinceLastWrite.Add(1) <= 3 && calls.Add(1) == cut {
				cancel()
			}
		})
		_, _ = l.drain(ctx, member)
		interrupted := ctx.Err() != nil
		cancel()
		l.lxd.Before(nil)
		l.refresh()
		shown, err := l.e.Drain(t.Context(), provider.DrainRequest{Selectors: []string{member}, DryRun: true}, provider.Operator{})
		storetest.Check(t, err)
		_, err = l.e.Drain(t.Context(), provider.DrainRequest{Selectors: []string{member}, Expected: shown}, provider.Operator{})
		storetest.Check(t, err)
		l.equal([]int{len(l.on(member)), len(l.stopped())}, []int{0, 0})
		l.isSettled()
		if !interrupted || t.Failed() {
			return
		}
		_, err = l.e.EditMachines(t.Context(), provider.MachineEdit{Names: []string{member}, Set: inventory.Overrides{Cordoned: new(false)}})
		storetest.Check(t, err)
		_, err = l.e.Rebalance(t.Context(), provider.RebalanceRequest{}, provider.Operator{})
		storetest.Check(t, err)
		l.equal(len(l.on(member)), 2)
	}
}

func TestApplyFinishesAMigrationThatHasBegun(t *testing.T) {
	l := newDrainLab(t)
	ctx, cancel := context.WithCancel(t.Context())
	l.lxd.Before(func(call lxdtest.Call) {
		if call.Route == lxdtest.MoveInstance {
			cancel()
		}
	})
	_, err := l.drain(ctx, "m1")
	l.equal([]any{err != nil, len(l.stopped())}, []any{true, 1})
	l.mustApply(provider.Request{})
	l.equal([]int{len(l.on("m1")), len(l.stopped())}, []int{1, 0})
}

func TestFailedMigrationRestartsTheInstanceAndStopsTheDrain(t *testing.T) {
	l := newDrainLab(t)
	l.lxd.Inject(lxdtest.MoveInstance, lxdtest.Fault{InOperation: true, Message: "no space left"})
	l.drainFails("m1", "wave 1", "no space left")
	l.equal([]int{len(l.on("m1")), len(l.stopped())}, []int{2, 0})
	l.isSettled()

	l.lxd.Inject(lxdtest.MoveInstance, lxdtest.LostAnswer)
	_, err := l.drain(t.Context(), "m1")
	storetest.Check(t, err)
	l.equal([]int{len(l.on("m1")), len(l.stopped())}, []int{0, 0})
}

func TestDrainStopsWhenAUnitIsLostMeanwhile(t *testing.T) {
	l := newDrainLab(t)
	other := l.on("m3")[0]
	l.lxd.Before(func(call lxdtest.Call) {
		if call.Route == lxdtest.MoveInstance {
			l.lxd.Stop(other)
		}
	})
	l.drainFails("m1", "wave 2", "web of model default past its allowance")
	l.equal([]any{len(l.on("m1")), l.stopped()}, []any{1, []string{other}})
}

func TestDrainLeavesAStoppedInstanceStopped(t *testing.T) {
	l := newDrainLab(t)
	idle := l.on("m1")[1]
	l.lxd.Stop(idle)
	result, err := l.drain(t.Context(), "m1")
	storetest.Check(t, err)
	l.equal([]any{len(l.on("m1")), l.stopped(), len(result.Breaks)}, []any{0, []string{idle}, 1})
}

func TestDrainMovesNothingThatItCannotMoveSafely(t *testing.T) {
	for want, spoil := range map[string]func(l *lab, instance string){
		"no longer the model's": func(l *lab, instance string) {
			l.lxd.Delete(instance)
			l.lxd.Launch(lxdtest.Instance{Name: instance, Member: "m2"})
		},
		"its member m2 is down": func(l *lab, _ string) { l.lxd.SetOffline("m2", true) },
		"ephemeral": func(l *lab, instance string) {
			l.lxd.EditInstance(instance, func(put *api.InstancePut) { put.Ephemeral = true })
		},
		"/srv/data of its member": func(l *lab, instance string) {
			l.lxd.EditInstance(instance, func(put *api.InstancePut) {
				put.Devices["data"] = map[string]string{"type": "disk", "source": "/srv/data", "path": "/data"}
			})
		},
	} {
		t.Run(want, func(t *testing.T) {
			l := newDrainLab(t)
			spoil(l, l.on("m2")[0])
			l.drainFails("m2", want)
			l.equal(len(l.lxd.Writes()), 0)
		})
	}
}

func TestInstanceThatIsSwappedAtTheLastMomentIsLeftAlone(t *testing.T) {
	l := newDrainLab(t)
	first := l.on("m1")[0]
	_, err := l.e.Drain(t.Context(), provider.DrainRequest{Selectors: []string{"m1"}}, provider.Operator{Progress: func(p provider.Progress) {
		if strings.HasPrefix(p.Message, "moving") {
			l.lxd.Delete(first)
			l.lxd.Launch(lxdtest.Instance{Name: first, Member: "m1"})
		}
	}})
	l.mentions(fmt.Sprint(err), "did not create")
	l.equal([]int{len(l.on("m1")), len(l.stopped())}, []int{2, 0})
}

func TestMigrationsKeepTheirRoom(t *testing.T) {
	t.Parallel()
	l := newLab(t, lxdtest.NewCluster(t, lxdtest.Member{}, lxdtest.Member{}))
	l.addSource()
	request := func(model, constraints string) provider.Request {
		r := l.request("applications: {db: {charm: db, num_units: 1, constraints: "+constraints+"}}", provider.DeployerBerth)
		r.Model = model
		return r
	}
	from := l.mustApply(request("", "mem=20G")).Hosts[0].Guest.Member
	var whileMoving error
	_, err := l.e.Drain(t.Context(), provider.DrainRequest{Selectors: []string{from}}, provider.Operator{Progress: func(p provider.Progress) {
		if strings.HasPrefix(p.Message, "moving") {
			_, whileMoving = l.e.Plan(t.Context(), request("other", "mem=20G"))
		}
	}})
	storetest.Check(t, err)
	l.mentions(fmt.Sprint(whileMoving), "lacks room for 1 instance")
}

// Once there are whole machines, a model that names no source takes those. Its instances still migrate.
func TestDrainOfAModelWithInstancesAndMachines(t *testing.T) {
	l := newDrainLab(t)
	_, err := l.e.AddMachines(t.Context(), []inventory.Machine{{Name: "old", Zone: "az1", Mem: 8 * inventory.GiB}, {Name: "spare", Zone: "az1", Mem: 8 * inventory.GiB}})
	storetest.Check(t, err)
	_, err = l.e.Reserve(t.Context(), l.request("applications: {web: {num_units: 7}}", provider.DeployerBerth))
	storetest.Check(t, err)
	l.drainFails("zone=az1", "1 machine short")
	_, err = l.drain(t.Context(), "m?")
	l.mentions(fmt.Sprint(err), "lacks room for")
	result, err := l.drain(t.Context(), "m1", "old")
	storetest.Check(t, err)
	l.equal([]any{len(result.Moves), len(l.on("m1")), l.status().Hosts[6].Machine}, []any{3, 0, "spare"})
}

func TestInstanceThatIsOnlyReservedChangesItsMember(t *testing.T) {
	l := newClusterLab(t)
	_, err := l.e.Reserve(t.Context(), l.request("applications: {web: {charm: web, num_units: 3}}", provider.DeployerBerth))
	storetest.Check(t, err)
	_, err = l.drain(t.Context(), "m1")
	storetest.Check(t, err)
	l.mustApply(provider.Request{})
	l.equal(len(l.on("m1")), 0)
}
