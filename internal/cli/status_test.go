package cli_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/internal/cli"
	"github.com/berth-project/berth/provider/source/maas/maastest"
)

// site is a state with a fake MAAS as its source dc1, and a model that has deployed three machines there.
type site struct {
	*testing.T
	dir  string
	maas *maastest.Server
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, dir: t.TempDir()}
	s.maas = s.addSource("dc1", maastest.Ready("a", "az1", 4, 8192), maastest.Ready("b", "az2", 4, 8192), maastest.Ready("c", "az3", 4, 8192))
	s.run(0, "apply --deployer berth "+s.write("bundle.yaml", "applications: {mon: {charm: ceph-mon, num_units: 3}}"))
	return s
}

func (s *site) write(name, text string) string {
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
	return path
}

func (s *site) addSource(name string, machines ...maastest.Machine) *maastest.Server {
	server := maastest.New(s.T, machines...)
	s.run(0, "sources add "+name+" --type maas --url "+server.URL+" --key-file "+s.write("key", maastest.Key))
	return server
}

// run runs a command line, which must end with the code and print all of want.
func (s *site) run(code int, line string, want ...string) string {
	s.Helper()
	var stdout, stderr strings.Builder
	got := cli.Run(s.Context(), append(strings.Fields(line), "--state", filepath.Join(s.dir, "state")), strings.NewReader(""), &stdout, &stderr)
	output := stdout.String() + stderr.String()
	if got != code {
		s.Fatalf("berth %s: exit code %d, want %d\n%s", line, got, code, output)
	}
	for _, text := range want {
		if !strings.Contains(output, text) {
			s.Errorf("berth %s does not say %q:\n%s", line, text, output)
		}
	}
	return output
}

var unauthorized = maastest.Fault{Status: http.StatusUnauthorized, Body: "Invalid API key."}

func TestRefreshReadsOnlyTheModelsSources(t *testing.T) {
	s := newSite(t)
	other := s.addSource("dc2", maastest.Ready("d", "az1", 4, 8192))
	other.Calls() // forget those so far
	s.maas.Remove("id-a")
	s.run(0, "status --check", "is OK", "source dc1 (3 hosts) was read")
	s.run(5, "status --check --refresh", "1 host down, 1 unit lost", "a is down")
	if len(other.Calls()) > 0 {
		t.Error("it called a source that the model does not use")
	}
}

func TestCheckGivesNoAllClearWithoutItsSource(t *testing.T) {
	s := newSite(t)
	s.maas.Inject("list", unauthorized)
	if output := s.run(1, "status --refresh", "is UNKNOWN", "could not be read since", "mon/0"); strings.Contains(output, "keeps its majority") {
		t.Errorf("an all-clear, though the source cannot be read:\n%s", output)
	}
	s.run(0, "status", "is UNKNOWN")
	s.run(1, "status --check --format json", `"failure"`, "cannot tell whether model default is well")
	s.run(0, "status --check --refresh", "is OK")
	s.run(1, "status --check --max-age 1ns", "cannot tell")

	s.maas.Remove("id-a")
	s.run(0, "status --refresh", "NOT OK")
	s.maas.Inject("list", unauthorized)
	s.run(5, "status --check --refresh", "NOT OK", "cannot read source dc1")
}
