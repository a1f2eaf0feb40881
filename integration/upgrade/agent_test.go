//go:build integration && linux

package upgrade_test

import (
	"encoding/base64"
	"encoding/json/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

// machine is the part of the documented JSON that these tests read.
type machine struct {
	Mem         int      `json:"mem"`
	Zone        string   `json:"zone"`
	Tags        []string `json:"tags"`
	Unavailable string   `json:"unavailable"`
	LXD         any      `json:"lxd"`
}

func (c client) machine(name string) machine {
	c.t.Helper()
	return decode[struct {
		Machines []machine `json:"machines"`
	}](c.t, c.run("machines", "show", name, "--format", "json")).Machines[0]
}

// serveKeptState serves the kept state, in which every agent has turned stale.
func serveKeptState(t *testing.T) *rig.Server {
	// An impatient server goes first. It also forgets the release's server, whose address agents would be given.
	first := rig.Serve(t, rig.ServerOptions{State: keptState(t), Flags: []string{"--stale-after", "1s"}})
	rig.Eventually(t, "live1 is stale", func() bool { return today(t, first.State).machine("live1").Unavailable != "" })
	first.Stop(syscall.SIGTERM)
	return rig.Serve(t, rig.ServerOptions{State: first.State})
}

// agentHost is a made-up machine with a real LXD, for an agent to run on.
type agentHost struct {
	t                  *testing.T
	program, dir, root string
	lxd                *rig.LXD
}

// newAgentHost copies live1's files.
func newAgentHost(t *testing.T, program string, lxd *rig.LXD) agentHost {
	h := agentHost{t: t, program: program, dir: t.TempDir(), root: t.TempDir(), lxd: lxd}
	if err := os.CopyFS(h.root, os.DirFS(kept("agent-root"))); err != nil {
		t.Fatal(err)
	}
	t.Setenv("LXD_SOCKET", lxd.Socket)
	return h
}

func (h agentHost) setFile(path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		h.t.Fatal(err)
	}
}

// checkWorks runs the agent, and has it report a change and make a container with a kept profile.
func (h agentHost) checkWorks(berth client, name, model string) {
	t := h.t
	rig.Start(t, h.program, "run", "--dir", h.dir, "--root", h.root, "--probe-interval", "200ms")
	rig.Eventually(t, name+" is live, with LXD", func() bool {
		m := berth.machine(name)
		return m.Unavailable == "" && m.LXD != nil
	})
	h.setFile(filepath.Join(h.root, "proc/meminfo"), "MemTotal: 134217728 kB\n")
	rig.Eventually(t, name+" reports its new memory", func() bool { return berth.machine(name).Mem == 128<<10 })

	bundle := write(t, "bundle.yaml", `{machines: {0: {}}, applications: {vpn: {charm: vpn, num_units: 1, to: ["lxd:0"],
  constraints: image-id=`+rig.LXDImage+`, annotations: {lxd-profiles: tun}}}}`)
	made := berth.model("apply", bundle, "--model", model, "--deployer", "berth", "--map-machines", "0="+name).Containers
	if len(made) != 1 || made[0].State != "ready" {
		t.Fatalf("the containers are %+v", made)
	}
	h.lxd.LXC("exec", made[0].InstanceID, "--", "test", "-c", "/dev/net/tun")

	berth.run("release", "--all", "--yes", "--model", model)
	if left := h.lxd.Instances("default"); len(left) > 0 {
		t.Errorf("the release left %v", left)
	}
}

// withServer replaces the addresses under some keys of a JSON object, since a test's server has a new port.
func withServer(t *testing.T, text string, server *rig.Server, keys ...string) []byte {
	object := decode[map[string]any](t, text)
	for _, key := range keys {
		object[key] = []string{server.Address}
	}
	changed, err := json.Marshal(object)
	if err != nil {
		t.Fatal(err)
	}
	return changed
}

func TestAgentsWorkWithTodaysServer(t *testing.T) {
	lxd := rig.NewLXDHost(t).Start()
	lxd.AddBridge()

	withKeptIdentity := func(t *testing.T, program string) {
		server, h := serveKeptState(t), newAgentHost(t, program, lxd)
		identity := withServer(t, read(t, kept("agent/identity.json")), server, "servers", "learnt")
		h.setFile(filepath.Join(h.dir, "identity.json"), string(identity))
		h.checkWorks(today(t, server.State), "live1", "agents")
	}
	t.Run("today's, with the kept identity", func(t *testing.T) { withKeptIdentity(t, rig.Binary("berth-agent")) })
	t.Run("the release's, with the kept identity", func(t *testing.T) { withKeptIdentity(t, released(t, "bin/berth-agent")) })

	t.Run("the release's, by a fresh join", func(t *testing.T) {
		server, h := rig.Serve(t, rig.ServerOptions{}), newAgentHost(t, released(t, "bin/berth-agent"), lxd)
		berth := today(t, server.State)
		berth.run("profiles", "add", "tun", released(t, "examples/lxd/tun.yaml"))
		h.join(server.Token(t), "fresh1")
		h.checkWorks(berth, "fresh1", "fresh")
	})

	t.Run("today's joins with the kept token", func(t *testing.T) {
		server, h := serveKeptState(t), newAgentHost(t, rig.Binary("berth-agent"), lxd)
		prefix, encoded, _ := strings.Cut(strings.TrimSpace(read(t, kept("token"))), "_")
		decoded, err := base64.RawURLEncoding.DecodeString(encoded)
		if err != nil {
			t.Fatal(err)
		}
		h.join(prefix+"_"+base64.RawURLEncoding.EncodeToString(withServer(t, string(decoded), server, "servers")), "fresh1")
		if m := today(t, server.State).machine("fresh1"); m.Zone != "az2" || !slices.Equal(m.Tags, []string{"joined"}) {
			t.Errorf("the token's zone and tags are lost: %+v", m)
		}
	})
}

func (h agentHost) join(token, name string) {
	h.t.Helper()
	if got := rig.RunProgram(h.t, token, h.program, "join", "--dir", h.dir, "--root", h.root, "--name", name); got.Code != 0 {
		h.t.Fatalf("cannot join: %+v", got)
	}
}
