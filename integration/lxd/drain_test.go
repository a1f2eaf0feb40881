//go:build integration

package lxd_test

import (
	"slices"
	"testing"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
)

func TestDrainOfAMember(t *testing.T) {
	t.Parallel()
	host := rig.NewLXDHost(t)
	members, o := host.Cluster("az1", "az2", "az3"), newOperator(t, host)
	lxd := members[0]
	// Busybox ignores the signal that asks for a shutdown.
	lxd.LXC("profile", "set", "default", "boot.host_shutdown_timeout=1")
	o.run(0, "sources", "add", "far", "--type", "lxd", "--url", lxd.Address, "--key-file", write(t, "token", lxd.Token()))
	o.run(0, "apply", bundle(t, 3, ""), "--model", "a", small)
	o.run(0, "apply", bundle(t, 1, "constraints: 'zones=az2,az3'"), "--model", "b", small)
	for name := range lxd.Instances("default") {
		lxd.LXC("exec", name, "--", "sh", "-c", "echo "+name+" >/root/precious")
	}
	lxd.LXC("init", rig.LXDImage, "theirs", "--target", "m2")
	isEmpty := func(member string) {
		t.Helper()
		instances := lxd.Instances("default")
		if len(instances) != 5 || instances["theirs"].Location != "m2" {
			t.Fatalf("LXD has %+v", instances)
		}
		for _, model := range []string{"a", "b"} {
			for _, h := range o.plan("status", "--model", model, "--refresh", "--check").Hosts {
				instance := instances[h.Machine]
				if instance.Status != "Running" || instance.Location == member || instance.Location != h.Guest.Member {
					t.Fatalf("host %+v is %+v", h, instance)
				}
				if got := lxd.LXC("exec", h.Machine, "--", "cat", "/root/precious"); got != h.Machine {
					t.Errorf("the file in %s holds %q", h.Machine, got)
				}
			}
		}
	}

	r := o.run(0, "drain", "m2", "--yes", "--format=json")
	mentions(t, r.Stderr, "something outside berth's models uses theirs")
	if moves := decode[provider.Relocation](t, r.Stdout).Moves; len(moves) != 2 || moves[0].From != "m2" || moves[0].Model == moves[1].Model {
		t.Errorf("the moves are %+v", moves)
	}
	isEmpty("m2")

	t.Log("a drain is killed while LXD stops an instance, and the next while LXD copies it")
	o.run(0, "machines", "uncordon", "machine=m2")
	// Under load, starting lxc for each look could take as long as the step that is to be cut short.
	socket := newTranscript(t, lxd.Socket)
	for _, operation := range []string{"Stopping instance", "Migrating instance"} {
		began := time.Now()
		cmd := o.command("drain", "m3", "--yes")
		must(t, cmd.Start())
		rig.Eventually(t, operation, func() bool {
			// Finished ones stay listed for some seconds, so a short one is not missed.
			response, _, _ := socket.send("GET", "/operations?recursion=1", nil, "")
			var byStatus map[string][]api.Operation
			must(t, response.MetadataAsStruct(&byStatus))
			for _, listed := range byStatus {
				if slices.ContainsFunc(listed, func(op api.Operation) bool { return op.Description == operation && op.CreatedAt.After(began) }) {
					return true
				}
			}
			return false
		})
		must(t, cmd.Process.Kill())
		_ = cmd.Wait()
	}
	o.run(0, "drain", "m3", "--yes")
	isEmpty("m3")
	if writes := lxd.Writes(func() { o.run(0, "drain", "m3", "--yes") }); len(writes) > 0 {
		t.Errorf("a repeat sent %q", writes)
	}
}
