//go:build integration && linux

package enlist_test

import (
	"encoding/base64"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

// parts takes user data apart.
func parts(t *testing.T, data string) (bodies []string) {
	message, err := mail.ReadMessage(strings.NewReader(data))
	storetest.Check(t, err)
	_, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	storetest.Check(t, err)
	for reader := multipart.NewReader(message.Body, params["boundary"]); ; {
		part, err := reader.NextPart()
		if err != nil {
			return bodies
		}
		body, err := io.ReadAll(base64.NewDecoder(base64.StdEncoding, part))
		storetest.Check(t, err)
		bodies = append(bodies, string(body))
	}
}

func TestMAASMachinesJoinByThemselves(t *testing.T) {
	for _, program := range []string{"curl", "wget"} {
		if _, err := exec.LookPath(program); err != nil {
			rig.Missing(t, program)
		}
	}
	s := newSite(t)
	fleet := maastest.Fleet(2)
	for i := range fleet {
		fleet[i].Architecture = runtime.GOARCH + "/generic"
	}
	maas := maastest.New(t, fleet...)
	// The fake listens on the test's own loopback, so these run outside the network.
	berth := func(code int, args ...string) string {
		got := rig.Run(t, "", "berth", append(args, "--state", s.state)...)
		if got.Code != code || strings.Contains(got.Stdout+got.Stderr, "berth1_") {
			t.Fatalf("%q: %+v", args, got)
		}
		return got.Stderr
	}
	berth(0, "sources", "add", "dc1", "--type", "maas", "--url", maas.URL, "--key-file", s.write("key", maastest.Key))
	const own = "#cloud-config\npackages: [café]\n"
	apply := []string{
		"apply", s.write("bundle.yaml", "applications: {web: {charm: web, num_units: 2}}"),
		"--deployer", "berth", "--join", "--user-data", s.write("own.yaml", own), "--plugin", rig.Binary("berth-provider"),
	}
	s.contains(berth(1, apply...), "berth serve")
	local := rig.Serve(t, rig.ServerOptions{State: s.state})
	s.contains(berth(1, apply...), "advertises only 127.0.0.1:", "berth serve --listen")
	local.Stop(15)
	bare := s.serve("--agent", t.TempDir())
	s.contains(berth(1, apply...), "has no agent for")
	storetest.Equal(t, len(maas.Held("berth")), 0)
	bare.Stop(15)

	s.serve()
	berth(0, apply...)
	for name, hidden := range map[string]string{"node0": "wget", "node1": "curl"} {
		bodies := parts(t, maas.Machine("id-"+name).UserData)
		if len(bodies) != 2 || bodies[0] != own {
			t.Fatalf("got the parts %q", bodies)
		}
		h := s.host("not-" + name)
		h.Sh(`mkdir /run/bin /run/bin.work; mount -t overlay -o lowerdir=/usr/bin,upperdir=/run/bin,workdir=/run/bin.work bin /usr/bin; rm "/usr/bin/$1"`, hidden)
		s.contains(h.Sh(`printf %s "$1" >/run/script; chmod +x /run/script; /run/script`, bodies[1]), name, "detached")
		if m := s.machines()[name]; m.Source != "dc1" || m.Model != "default" || m.MemUsableKiB == 0 {
			t.Errorf("got %+v", m)
		}
		storetest.Equal(t, len(strings.Fields(h.Sh(listAgents))), 1)
	}
	storetest.Equal(t, len(s.machines()), 2)
	for _, token := range s.tokens() {
		if token.Machine == "" || token.Used != 1 || token.Uses != 1 {
			t.Errorf("got the token %+v", token)
		}
	}
}
