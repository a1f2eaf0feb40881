//go:build integration

package lxd_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

func TestTwoTeamsOnOneCluster(t *testing.T) {
	t.Parallel()
	host := rig.NewLXDHost(t)
	lxd, admin := host.Cluster("az1", "az1", "az1")[0], newOperator(t, host)
	lxd.LXC("profile", "set", "default", "boot.host_shutdown_timeout=1")
	admin.run(0, "sources", "add", "far", "--type", "lxd", "--url", lxd.Address, "--key-file", write(t, "token", lxd.Token()))
	admin.run(0, "machines", "set", "m1", "m2", "--pool", "web")
	admin.run(0, "apply", bundle(t, 1, "constraints: maas-name=m2"), "--model", "payroll", small)
	credentials := filepath.Join(t.TempDir(), "web.json")
	admin.run(0, "credentials", "issue", "web", "--models", "web", "--pools", "web", "--out", credentials)
	server := rig.Serve(t, rig.ServerOptions{State: admin.state, Under: host.Under()})
	web := func(code int, args ...string) string {
		t.Helper()
		cmd := host.Command(append([]string{rig.Binary("berth"), "--server", server.Address, "--credentials", credentials}, args...)...)
		output, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != code || strings.Contains(string(output), "payroll") {
			t.Fatalf("berth %s: exit status %d, want %d and no word of payroll\n%s", strings.Join(args, " "), cmd.ProcessState.ExitCode(), code, output)
		}
		return string(output)
	}

	mentions(t, web(3, "apply", bundle(t, 1, "constraints: maas-name=m3"), "--model", "web", small), "in pool default")
	web(0, "apply", bundle(t, 1, "constraints: pool=web"), "--model", "web", small)
	from := lxd.Instances("default")["berth-web-0"].Location
	lxd.LXC("stop", "--force", "berth-payroll-0")
	for _, args := range []string{"sources refresh", "machines --format=json", "status --model web --refresh --check", "waves zone=az1 --format=json", "capacity", "log"} {
		web(0, strings.Fields(args)...)
	}
	lxd.LXC("start", "berth-payroll-0")
	web(0, "sources", "refresh")
	mentions(t, web(5, "what-if", "m2"), "other@1")
	mentions(t, web(1, "drain", "m2", "--yes"), "an instance of a model that the credentials lack")
	// The other member is empty, and would be the first choice if it were in the pool.
	web(0, "drain", "m1", "--yes")
	if to := lxd.Instances("default")["berth-web-0"].Location; from != "m1" || to != "m2" {
		t.Errorf("the instance went from %s to %s, not from m1 to m2", from, to)
	}
	web(0, "models", "destroy", "web", "--yes")
	if instances := lxd.Instances("default"); len(instances) != 1 || instances["berth-payroll-0"].Status != "Running" {
		t.Errorf("LXD has %+v", instances)
	}
}
