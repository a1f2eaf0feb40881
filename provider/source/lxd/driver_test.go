package lxd

import (
	"context"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// guest is a host whose instance berth creates.
func guest(name, member string) source.Request {
	return source.Request{
		Owner: "us", Host: provider.Host{Machine: name, Guest: &provider.Guest{Member: member}}, Profiles: profiles.Builtin(), UserData: "#cloud-config",
		Instance: lxdstate.InstanceSpec{Name: name, Goal: lxdstate.Keep, Owner: "us", Mem: inventory.GiB, Profiles: []string{"nesting"}},
	}
}

// mapped is a host on an instance that someone else created.
func mapped(name string) source.Request {
	return source.Request{
		Owner: "us", Host: provider.Host{Machine: name, InstanceID: name}, Profiles: profiles.Builtin(),
		Instance: lxdstate.InstanceSpec{Name: name, Goal: lxdstate.Keep, Profiles: []string{"nesting"}},
	}
}

type driverCall func(context.Context, source.Request) (source.Status, error)

func observe(d source.Driver) driverCall {
	return func(ctx context.Context, request source.Request) (source.Status, error) {
		statuses, err := d.Observe(ctx, []source.Request{request})
		if err != nil {
			return source.Status{}, err
		}
		return statuses[0], nil
	}
}

func expect(t *testing.T, call driverCall, request source.Request, phase source.Phase, detail string) source.Status {
	t.Helper()
	status, err := call(t.Context(), request)
	if err != nil || status.Phase != phase || !strings.Contains(status.Detail, detail) {
		t.Fatalf("got %+v, %v; want phase %d and %q", status, err, phase, detail)
	}
	return status
}

func TestLifeOfAGuest(t *testing.T) {
	fake := lxdtest.NewCluster(t, lxdtest.Member{Name: "node"}, lxdtest.Member{Name: "node.b"})
	d := openFake(t, fake)
	host := guest("c", "Node.b.lab") // the inventory adds a suffix to a name that is taken
	equal(t, d.Validate(t.Context(), host), nil)
	expect(t, observe(d), host, source.Free, "no instance c")
	equal(t, fake.Writes(), nil)

	expect(t, d.Acquire, host, source.Held, "")
	instance := fake.Instance("c")
	equal(t, instance.Location, "node.b")
	equal(t, instance.ExpandedConfig["security.nesting"], "true")
	equal(t, instance.Config["cloud-init.user-data"], "#cloud-config")

	expect(t, d.Start, host, source.Starting, "waiting for its address")
	equal(t, expect(t, observe(d), host, source.Running, "").Address, fake.Instance("c").State.Network["eth0"].Addresses[0].Address)
	fake.Stop("c")
	expect(t, observe(d), host, source.Held, "instance c is stopped")

	fake.SetOffline("node.b", true)
	expect(t, observe(d), host, source.Stuck, "does not answer")
	_, err := d.Release(t.Context(), host)
	errorHas(t, err, "does not answer")
	fake.SetOffline("node.b", false)

	fake.Move("c", "node")
	expect(t, d.Release, host, source.Free, "")
	equal(t, len(fake.Instances()), 0)
}

func TestObserveSaysWhereAnInstanceIsAndWhyItIsDown(t *testing.T) {
	for name, host := range map[string]source.Request{"guest": guest("c", "m1"), "mapped": mapped("c")} {
		t.Run(name, func(t *testing.T) {
			fake := lxdtest.NewCluster(t, lxdtest.Member{}, lxdtest.Member{FailureDomain: "az2", Groups: []string{"gpu"}})
			check := func(member string, outage inventory.Outage) source.Status {
				t.Helper()
				status, err := observe(openFake(t, fake))(t.Context(), host)
				if err != nil || status.Member != member || status.Outage != outage {
					t.Fatalf("got %+v, %v; want member %q and outage %q", status, err, member, outage)
				}
				return status
			}
			if host.Host.Guest == nil {
				fake.Launch(lxdtest.Instance{Name: "c"})
			} else {
				equal(t, expect(t, openFake(t, fake).Acquire, host, source.Held, "").Member, "m1")
				expect(t, openFake(t, fake).Start, host, source.Starting, "")
			}
			check("m1", "")
			fake.Stop("c")
			check("m1", inventory.Stopped)
			fake.Move("c", "m2")
			fake.Start("c")
			if m := check("m2", "").Machine; host.Host.Guest == nil {
				equal(t, m.Zone, "az2")
				equal(t, m.Tags, []string{"gpu"})
			}
			fake.SetOffline("m2", true)
			check("m2", inventory.Unreachable)
			machines, _ := list(t, openFake(t, fake))
			equal(t, machines["m2"].Outage, inventory.Unreachable)
			fake.SetOffline("m2", false)
			fake.Delete("c")
			check("", inventory.Missing)
		})
	}
}

func TestGuestWhoseNameIsTakenIsLost(t *testing.T) {
	fake := lxdtest.New(t, lxdtest.Member{})
	fake.Launch(lxdtest.Instance{Name: "c"})
	d, host := openFake(t, fake), guest("c", "m1")
	before := fake.Instance("c")
	errorHas(t, d.Validate(t.Context(), host), "this model did not create")
	for _, call := range []driverCall{observe(d), d.Acquire, d.Start, d.Release} {
		expect(t, call, host, source.Lost, "")
	}
	equal(t, fake.Instance("c"), before)
}

func TestMemberThatCannotTakeAGuest(t *testing.T) {
	fake := lxdtest.NewCluster(t, lxdtest.Member{}, lxdtest.Member{})
	fake.Evacuate("m2")
	d := openFake(t, fake)
	for member, want := range map[string]string{"m2": "LXD shows it as evacuated", "m10": "no longer has a member m10"} {
		errorHas(t, d.Validate(t.Context(), guest("c", member)), want)
		_, err := d.Acquire(t.Context(), guest("c", member))
		errorHas(t, err, want)
	}
	errorHas(t, d.Validate(t.Context(), mapped(memberPrefix+"m1")), "is an LXD server, not an instance")
	equal(t, fake.Writes(), nil)
}

func TestMappedInstanceOnlyGainsProfiles(t *testing.T) {
	fake := lxdtest.New(t, lxdtest.Member{})
	fake.Launch(lxdtest.Instance{Name: "c"})
	d, host := openFake(t, fake), mapped("c")
	expect(t, d.Acquire, host, source.Running, "")
	equal(t, fake.Instance("c").Profiles, []string{"default", "nesting"})

	fake.Stop("c")
	expect(t, d.Start, host, source.Stuck, "berth starts only its own")
	fake.Delete("c")
	equal(t, expect(t, observe(d), host, source.Lost, "no instance c").Gone, true)
}

func TestConvergeFindsOnlyTheAddressesAskedFor(t *testing.T) {
	fake := lxdtest.New(t, lxdtest.Member{})
	fake.Launch(lxdtest.Instance{Name: "a"})
	fake.Launch(lxdtest.Instance{Name: "b"})
	desired := lxdstate.Desired{Profiles: profiles.Builtin(), Instances: []lxdstate.InstanceSpec{mapped("a").Instance, mapped("b").Instance}}
	observed, err := openFake(t, fake).Converge(t.Context(), desired, map[string]bool{"b": true})
	if err != nil || observed.Err() != nil || observed.Instances[0].Address != "" || observed.Instances[1].Address == "" {
		t.Errorf("got %+v, %v", observed, err)
	}
}
