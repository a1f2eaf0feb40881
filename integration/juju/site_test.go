//go:build integration

package juju

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/berth-project/berth/integration/juju/standin/cloud"
	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
)

func TestMain(m *testing.M) { rig.Main(m) }

var buildStandIn = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-tags", "integration", "-o", rig.Binary("juju"), "./standin").CombinedOutput()
})

// site is an operator's folder, with berth's state and a Juju model called prod.
type site struct {
	*testing.T
	dir string
}

// newSite has three MAAS machines in each of three zones, and a spare that berth
// does not know. Juju's numbers for machines start at 40.
func newSite(t *testing.T) *site {
	t.Parallel()
	s := emptySite(t)
	nodes := map[string]string{"spare1": "stranger"}
	fleet := "machines:\n"
	for i := range 9 {
		id, name := fmt.Sprint("sysid", i), fmt.Sprint("node", i)
		nodes[id] = name
		fleet += fmt.Sprintf("- {name: %s, source: maas, instance-id: %s, arch: amd64, mem: 64G, zone: az%d, features: [kvm], disks: [4T, 4T]}\n", name, id, 1+i%3)
	}
	s.berth("machines", "add", s.write("fleet.yaml", fleet))
	s.save(&cloud.Model{Name: "prod", Nodes: nodes, Sequence: map[string]int{"machine": 40}})
	return s
}

func emptySite(t *testing.T) *site {
	if out, err := buildStandIn(); err != nil {
		t.Fatalf("cannot build the stand-in: %v\n%s", err, out)
	}
	return &site{t, t.TempDir()}
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) string {
	s.ok(os.WriteFile(s.path(name), []byte(text), 0o600))
	return s.path(name)
}

func (s *site) read(name string) string {
	text, err := os.ReadFile(s.path(name))
	s.ok(err)
	return string(text)
}

func (s *site) cloud() *cloud.Model {
	var m cloud.Model
	s.ok(json.Unmarshal([]byte(s.read("juju.json")), &m))
	return &m
}

func (s *site) save(m *cloud.Model) {
	text, err := json.Marshal(m)
	s.ok(err)
	s.write("juju.json", string(text))
}

// editJuju changes Juju without telling berth, and clears its log.
func (s *site) editJuju(edit func(*cloud.Model)) {
	m := s.cloud()
	edit(m)
	m.Log = nil
	s.save(m)
}

func (s *site) tryBerth(args ...string) rig.Result {
	return rig.Run(s, "", "berth", append(args, "--state", s.path("state"))...)
}

func (s *site) berth(args ...string) rig.Result {
	s.Helper()
	return s.wantExit(0, s.tryBerth(args...))
}

func (s *site) model(args ...string) *provider.Plan {
	s.Helper()
	return s.decode(s.berth(append(args, "--format", "json")...))
}

func (s *site) decode(r rig.Result) *provider.Plan {
	s.Helper()
	var plan provider.Plan
	s.ok(json.Unmarshal([]byte(r.Stdout), &plan))
	return &plan
}

func (s *site) wantExit(code int, r rig.Result, words ...string) rig.Result {
	s.Helper()
	if r.Code != code {
		s.Fatalf("got the exit code %d, want %d:\n%s%s", r.Code, code, r.Stdout, r.Stderr)
	}
	s.wantContains(r.Stdout+r.Stderr, words...)
	return r
}

func (s *site) wantContains(text string, words ...string) {
	s.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			s.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

func (s *site) wantEqual(what string, got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Fatalf("%s:\ngot  %v\nwant %v", what, got, want)
	}
}

func (s *site) run(program string, args ...string) rig.Result {
	s.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(s.Context(), program, args...)
	cmd.Dir = s.dir
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(os.Environ(), "PATH="+rig.Binary("")+":"+os.Getenv("PATH"), "TMPDIR="+s.dir,
		"STANDIN_STATE="+s.path("juju.json"), "BERTH_POLL=0", "BERTH_WAIT=20")
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		s.ok(err)
	}
	return rig.Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

func (s *site) juju(verb string, args ...string) string {
	s.Helper()
	return s.wantExit(0, s.run(rig.Binary("juju"), append([]string{verb, "-m", "prod"}, args...)...)).Stdout
}

// out has a name that needs quoting.
const out = "it's $out"

func (s *site) export() rig.Result {
	s.Helper()
	return s.berth("export", "--as", "juju", "--out", s.path(out))
}

func (s *site) script(args ...string) rig.Result { return s.run(s.path(out+"/deploy.sh"), args...) }

func (s *site) shellcheck() {
	s.Helper()
	if _, err := exec.LookPath("shellcheck"); err != nil {
		rig.Missing(s, "shellcheck")
	}
	s.wantExit(0, s.run("shellcheck", s.path(out+"/deploy.sh")))
}

func (s *site) status() string { return s.write("status.json", s.juju("status", "--format", "json")) }

// importAndCompare imports, and checks that Juju has exactly what berth had planned.
func (s *site) importAndCompare(files ...string) *provider.Plan {
	s.Helper()
	places := func(plan *provider.Plan) (list []string) {
		for _, h := range plan.Hosts {
			list = append(list, h.Machine+" in "+h.Zone)
		}
		for _, u := range plan.Units {
			list = append(list, fmt.Sprint(u.Application(), " on ", u.Machine, " ", u.Container != ""))
		}
		slices.Sort(list)
		return append(list, fmt.Sprint(len(plan.Containers), " containers, ", len(plan.Relations), " relations"))
	}
	planned := s.model("status")
	imported := s.model(append([]string{"import", s.status()}, files...)...)
	s.wantEqual("differences", imported.Differences, "[]")
	s.wantEqual("places", places(imported), places(planned))
	m := s.cloud()
	s.wantEqual("machines and containers in Juju", len(m.Machines), len(imported.Hosts)+len(imported.Containers))
	for _, h := range imported.Hosts {
		s.wantEqual("host "+h.ID, []any{h.State, h.KnownAs}, []any{provider.Confirmed, m.Machines[h.ID].InstanceID})
	}
	for _, u := range imported.Units {
		s.wantEqual("confirmed "+u.Name, u.Confirmed, true)
	}
	return imported
}
