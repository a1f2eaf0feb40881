//go:build linux

// Package upgrade_test checks that today's berth reads what release c6893b9 wrote, and works with that
// release's programs. It uses only the built commands, so that it holds however the code changes.
// testdata/README.md describes the files.
package upgrade_test

import (
	"compress/gzip"
	"encoding/json/v2"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/source/maas/maastest"
)

const releasedCommit = "c6893b9"

// scratch is a folder that lasts as long as all the tests.
var scratch string

func TestMain(m *testing.M) {
	var err error
	scratch, err = os.MkdirTemp("", "berth-upgrade")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	rig.Main(m)
}

// kept is the path of a file that the release wrote.
func kept(name string) string { return filepath.Join("testdata", releasedCommit, name) }

// keptState returns a copy of the released state, which no later berth has opened.
func keptState(t *testing.T) string {
	t.Helper()
	return filepath.Dir(write(t, "berth.db", gunzip(t, kept("berth.db.gz"))))
}

// restore puts a backup into a new state, and returns that state.
func restore(t *testing.T, state, backup string) string {
	t.Helper()
	today(t, state).run("restore", "--yes", backup)
	return state
}

// client is a berth, with the flags that say which state or server it uses.
type client struct {
	t     *testing.T
	path  string
	flags []string
}

// listSources reads every folder of the checkout. go test reuses a result until a file or folder that the
// test read has changed, and it cannot see that the built commands depend on these.
var listSources = sync.OnceValue(func() error {
	return filepath.WalkDir(rig.Root(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return filepath.SkipDir
		}
		return err
	})
})

// today is today's berth on a state.
func today(t *testing.T, state string) client {
	t.Helper()
	if err := listSources(); err != nil {
		t.Fatal(err)
	}
	return client{t, rig.Binary("berth"), []string{"--state", state}}
}

func (c client) try(args ...string) rig.Result {
	c.t.Helper()
	return rig.RunProgram(c.t, "", c.path, slices.Concat(c.flags, args)...)
}

// run returns a command's output, and ends the test if it fails.
func (c client) run(args ...string) string {
	c.t.Helper()
	got := c.try(args...)
	if got.Code != 0 {
		c.t.Fatalf("berth %s: %+v", strings.Join(args, " "), got)
	}
	return got.Stdout
}

// backup saves the state, and returns the file.
func (c client) backup() string {
	c.t.Helper()
	path := filepath.Join(c.t.TempDir(), "backup.gz")
	c.run("backup", path)
	return path
}

// model is the part of the documented JSON that the tests read.
type model struct {
	Owner      string     `json:"owner"`
	Hosts      []instance `json:"hosts"`
	Former     []instance `json:"former-hosts"`
	Containers []instance `json:"containers"`
}

// instance is a host or a container.
type instance struct {
	Machine    string `json:"machine"`
	State      string `json:"state"`
	Cause      string `json:"cause"`
	InstanceID string `json:"instance-id"`
}

// model runs a command that prints a model.
func (c client) model(args ...string) model {
	c.t.Helper()
	return decode[model](c.t, c.run(append(args, "--format", "json")...))
}

// keptModel is a model as the release showed it.
func keptModel(t *testing.T, name string) model {
	t.Helper()
	return decode[model](t, read(t, kept("answers/status-"+name+".json")))
}

// newMAAS starts an empty fake, which every program that the test starts from now on reaches as
// the kept source's maas.test. So the source keeps its stored URL and key.
func newMAAS(t *testing.T) *maastest.Server {
	fake := maastest.New(t)
	t.Setenv("HTTP_PROXY", strings.TrimSuffix(fake.URL, "/MAAS"))
	t.Setenv("NO_PROXY", "localhost")
	return fake
}

// enlist adds a kept model's machines to the fake, as the release left them in MAAS. prepare may be nil for free ones.
func enlist(t *testing.T, fake *maastest.Server, name string, prepare func(m *maastest.Machine, owner string)) {
	t.Helper()
	was := keptModel(t, name)
	type listed struct {
		Name string   `json:"name"`
		Zone string   `json:"zone"`
		Tags []string `json:"tags"`
	}
	inventory := decode[struct {
		Machines []listed `json:"machines"`
	}](t, read(t, kept("answers/machines.json"))).Machines
	for _, h := range slices.Concat(was.Hosts, was.Former) {
		known := inventory[slices.IndexFunc(inventory, func(m listed) bool { return m.Name == h.Machine })]
		m := maastest.Ready(known.Name, known.Zone, 8, 32<<10)
		m.Tags = known.Tags
		if prepare != nil {
			prepare(&m, was.Owner)
		}
		fake.Add(m)
	}
}

func allocated(m *maastest.Machine, owner string) { m.Take("berth", owner) }

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("cannot read %.200q: %v", text, err)
	}
	return value
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// write puts a file in a new folder, and returns its path.
func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func gunzip(t *testing.T, path string) string {
	t.Helper()
	unzipped, err := gzip.NewReader(strings.NewReader(read(t, path)))
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(unzipped)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
