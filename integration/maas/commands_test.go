//go:build integration && unix

package maas_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

func (o *operator) shows(output string, words ...string) {
	o.Helper()
	for _, word := range words {
		if !strings.Contains(output, word) {
			o.Errorf("%q is missing from:\n%s", word, output)
		}
	}
}

func TestLifeOfAModel(t *testing.T) {
	for name, flags := range map[string][]string{"in process": nil, "through the plugin": {"--plugin", rig.Binary("berth-provider")}} {
		t.Run(name, func(t *testing.T) {
			server, o := maastest.New(t, maastest.Fleet(5)[:2]...), newOperator(t, flags...)
			server.Add(maastest.Fleet(5)[4])
			server.Set(maastest.Options{Reads: 1})
			o.shows(o.run(0, "reading source dc1", o.addSource(server.URL)...), "Added 3 machines")
			o.shows(o.run(0, "", "sources", "--format", "json"), server.URL)
			o.run(0, "", "machines", "add", o.file("machines: [{name: metal, arch: amd64, zone: az3}]"))
			bundle := o.file(threeMons)
			o.run(0, "read less than a minute ago", "reserve", bundle)
			storetest.Equal(t, server.Held("berth"), map[string]string{})

			server.Edit("id-node1", func(m *maastest.Machine) { m.Take("other", "") })
			server.Edit("id-node4", func(m *maastest.Machine) { m.Failure = "no disk to install on" })
			apply := []string{"apply", "--deployer", "berth", "--user-data", o.file("#cloud-config\n")}
			o.run(1, "not confirmed", apply...)
			o.stdin = "y\n"
			o.run(1, "move-host", apply...)
			o.shows(o.run(0, "", "status"), "failed", "no disk to install on")
			o.shows(o.run(0, "", "status", "--format", "json"), `"cause"`, "no disk to install on")
			o.shows(o.run(0, "host 1 (node4): ready", apply...), "Provisioned 1 host", "metal")
			storetest.Equal(t, server.Held("berth"), map[string]string{"node0": "Deployed", "node4": "Deployed"})
			storetest.Equal(t, server.Machine("id-node4").UserData, "#cloud-config\n")
			storetest.Equal(t, len(o.plan("apply", bundle).Changes), 0)

			o.run(1, "a model holds it", "sources", "remove", "dc1")
			o.stdin = "n\n"
			o.run(1, "Disks may be erased", "release")
			storetest.Equal(t, len(server.Held("berth")), 2)
			o.stdin = "y\n"
			o.run(0, "host 0 (node0): released", "release")
			storetest.Equal(t, server.Held("berth"), map[string]string{})
			o.shows(o.run(0, "", "sources", "remove", "dc1"), "1 source")
		})
	}
}

func TestKeyIsKeptPrivatelyAndBackedUp(t *testing.T) {
	server, o, restored := maastest.New(t, maastest.Fleet(1)...), newOperator(t), newOperator(t)
	add := []string{"sources", "add", "dc1", "--type", "maas", "--url", server.URL}
	o.run(1, "BERTH_SOURCE_KEY", add...)
	o.run(2, "looks like the key itself", append(add, "--key-file", o.key)...)
	t.Setenv("BERTH_SOURCE_KEY", o.key)
	o.run(0, "", add...)
	files, err := filepath.Glob(filepath.Join(o.flags[1], "*"))
	storetest.Check(t, err)
	for _, file := range files {
		info, err := os.Stat(file)
		storetest.Check(t, err)
		storetest.Equal(t, info.Mode().Perm(), 0o600)
	}
	backup := filepath.Join(t.TempDir(), "state.gz")
	o.run(0, "", "backup", backup)
	restored.run(0, "", "restore", backup, "--yes")
	restored.shows(restored.run(0, "", "sources", "refresh"), "dc1", "No changes")
}

func TestBadSourcesNameTheCause(t *testing.T) {
	server, o := maastest.New(t), newOperator(t)
	moved := httptest.NewServer(http.RedirectHandler(server.URL, http.StatusMovedPermanently))
	defer moved.Close()
	o.run(1, "redirects to "+server.URL, o.addSource(moved.URL)...)
	o.run(1, "check the URL", o.addSource(server.URL+"/nosuch")...)
	server.Set(maastest.Options{Skew: time.Hour})
	o.run(1, "clock", o.addSource(server.URL)...)
	server.Set(maastest.Options{})
	o.key = "wrongConsumer:wrongToken:wrongSecret"
	o.run(1, "refused the API key", o.addSource(server.URL)...)
	o.shows(o.run(0, "", "sources"), "No sources")
}

// TestRealMAAS only reads, unless it is told which machine it may deploy and release.
func TestRealMAAS(t *testing.T) {
	url, o := os.Getenv("BERTH_TEST_MAAS_URL"), newOperator(t)
	o.key = os.Getenv("BERTH_TEST_MAAS_KEY")
	if url == "" || o.key == "" {
		t.Skip("set BERTH_TEST_MAAS_URL and BERTH_TEST_MAAS_KEY to try a real MAAS")
	}
	o.shows(o.run(0, "", o.addSource(url, "--ca-file", os.Getenv("BERTH_TEST_MAAS_CA"))...), "dc1")
	t.Log(o.run(0, "", "machines"))
	machine := os.Getenv("BERTH_TEST_MAAS_MACHINE")
	if machine == "" {
		return
	}
	o.run(0, "", "add-machine", machine, "--deployer", "berth")
	defer o.run(0, "", "release", "--all", "--yes")
	if host := o.plan("apply").Hosts[0]; host.State != "ready" || host.Address == "" {
		t.Errorf("got the host %+v", host)
	}
}

func TestDeployOptionsAndErasure(t *testing.T) {
	server, o := maastest.New(t, maastest.Fleet(3)...), newOperator(t, "--plugin", rig.Binary("berth-provider"))
	server.Set(maastest.Options{Images: maastest.Images("amd64", "ubuntu/jammy")})
	o.run(0, "", o.addSource(server.URL)...)
	o.run(3, "images only of ubuntu@22.04", "plan", o.file(strings.Replace(threeMons, "22.04", "24.04", 1)))
	bundle := o.file(threeMons)
	o.run(1, "Juju would ignore", "apply", bundle, "--ephemeral")
	o.run(2, "not a length of time", "apply", bundle, "--deploy-timeout", "soon")
	o.run(2, "needs --join", "apply", bundle, "--advertise", "berth.example")
	o.run(0, "", "reserve", bundle, "--deployer", "berth", "--kernel", "hwe-22.04", "--hardware-sync", "--ephemeral", "--deploy-timeout", "2h")
	o.run(0, "", "models", "set", "--ephemeral=false")
	o.shows(o.run(0, "", "status"), "kernel hwe-22.04; hardware-sync; deploy-timeout 2h")
	o.run(0, "", "apply")
	m := server.Machine("id-node0")
	storetest.Equal(t, []any{m.Kernel, m.HardwareSync, m.Ephemeral, m.Annotations["berth-units"]}, []any{"hwe-22.04", true, false, "mon/0"})

	o.run(2, "not a way to erase", "release", "--erase", "node0")
	o.stdin = "y\n"
	o.run(0, "which will erase its disks (secure)", "models", "destroy", "default", "--erase", "secure")
	storetest.Equal(t, server.Machine("id-node0").Erased, "secure")
}
