package daemon_test

import (
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/daemon"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/profiles/lxdstate"
)

// fixture is a fake LXD, and the profiles that its instances can name.
type fixture struct {
	*lxdtest.Server
	t        *testing.T
	profiles []profiles.Profile
}

func newFixture(t *testing.T, known ...profiles.Profile) *fixture {
	return &fixture{lxdtest.New(t, lxdtest.Member{MissingModules: []string{"missing"}}), t, known}
}

func newCluster(t *testing.T, members ...lxdtest.Member) *fixture {
	return &fixture{Server: lxdtest.NewCluster(t, members...), t: t}
}

func (f *fixture) connect() *daemon.Daemon {
	f.t.Helper()
	d, err := daemon.Connect(f.t.Context(), daemon.Endpoint{URL: f.URL})
	if err != nil {
		f.t.Fatal(err)
	}
	return d
}

// converge makes one run, on a connection of its own.
func (f *fixture) converge(instances ...lxdstate.InstanceSpec) *lxdstate.Observed {
	f.t.Helper()
	observed, err := f.connect().Converge(f.t.Context(), lxdstate.Desired{Profiles: f.profiles, Instances: instances})
	if err != nil {
		f.t.Fatal(err)
	}
	return observed
}

// expect converges on one instance, which must end in a phase after a change, with no error.
func (f *fixture) expect(spec lxdstate.InstanceSpec, phase lxdstate.Phase, change lxdstate.Change) lxdstate.InstanceStatus {
	f.t.Helper()
	status := f.converge(spec).Instances[0]
	if status.Phase != phase || status.Change != change || status.Error != "" {
		f.t.Fatalf("%s %s: got %+v, want phase %q and change %q", spec.Goal, spec.Name, status, phase, change)
	}
	return status
}

// expectError converges on one instance, which must end in a phase with an error.
func (f *fixture) expectError(spec lxdstate.InstanceSpec, phase lxdstate.Phase, text string) {
	f.t.Helper()
	if status := f.converge(spec).Instances[0]; status.Phase != phase || !strings.Contains(status.Error, text) {
		f.t.Fatalf("%s %s: got %+v, want phase %q and an error with %q", spec.Goal, spec.Name, status, phase, text)
	}
}

func (f *fixture) expectNoWrites(action func()) {
	f.t.Helper()
	f.Calls()
	action()
	equal(f.t, f.Writes(), nil)
}

// ours is an instance that berth creates.
func ours(name string, goal lxdstate.Goal, profiles ...string) lxdstate.InstanceSpec {
	return lxdstate.InstanceSpec{Name: name, Goal: goal, Owner: "us", Profiles: profiles}
}

// theirs is an instance that someone else created.
func theirs(name string, profiles ...string) lxdstate.InstanceSpec {
	return lxdstate.InstanceSpec{Name: name, Goal: lxdstate.Keep, Profiles: profiles}
}

func profile(name, key, value string) profiles.Profile {
	return profiles.Profile{Name: name, Owner: "us", Config: map[string]string{key: value}}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func errorHas(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got the error %v, want one with %q", err, text)
		}
	}
}

func TestConnectNamesTheSocket(t *testing.T) {
	url := daemon.UnixScheme + filepath.Join(t.TempDir(), "none")
	_, err := daemon.Connect(t.Context(), daemon.Endpoint{URL: url})
	errorHas(t, err, "cannot reach LXD at "+url)
}

func TestLocalSocketFollowsTheEnvironment(t *testing.T) {
	dir := t.TempDir()
	socket := filepath.Join(dir, "unix.socket")
	t.Setenv("LXD_SOCKET", "")
	t.Setenv("LXD_DIR", dir)
	equal(t, daemon.LocalSocket(), "")
	if err := os.WriteFile(socket, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	equal(t, daemon.LocalSocket(), socket)
	t.Setenv("LXD_SOCKET", filepath.Join(dir, "other"))
	equal(t, daemon.LocalSocket(), "")
}

func TestDescribe(t *testing.T) {
	for domain, want := range map[string]string{"rack7": "rack7", "default": ""} {
		f := newCluster(t, lxdtest.Member{FailureDomain: domain, VMs: true})
		f.AddPool("ceph", "ceph")
		d := f.connect()
		got, err := d.Describe(t.Context())
		equal(t, err, nil)
		image := inventory.Image{Fingerprint: got.Project.Images[0].Fingerprint, Aliases: []string{lxdtest.Image}, Arch: inventory.AMD64}
		equal(t, got, &inventory.LXD{
			Project: &inventory.Project{Name: "default", Images: []inventory.Image{image}},
			ID:      d.Server.Environment.CertificateFingerprint[:12] + "/m1", Version: "5.0.2",
			Pools: []string{"ceph", "default"}, VMs: true, RootPool: lxdtest.Pool, Member: "m1", FailureDomain: want,
		})

		f.Inject(lxdtest.ListPools, lxdtest.Fault{Status: http.StatusInternalServerError, Message: "database is locked"})
		_, err = d.Describe(t.Context())
		errorHas(t, err, "database is locked")
	}
}

func TestValidateReportsEveryObstacleAndWritesNothing(t *testing.T) {
	f := newFixture(t, profile("p", "limits.cpu", "1"))
	f.Launch(lxdtest.Instance{Name: "taken"})
	f.EditProfile("p", func(*api.ProfilePut) {})
	f.expectNoWrites(func() {
		validator, err := f.connect().NewValidator(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		validate := func(spec lxdstate.InstanceSpec) error { return validator.Validate(t.Context(), &spec, f.profiles) }
		equal(t, validate(ours("new", lxdstate.Make)), nil)
		errorHas(t, validate(ours("taken", lxdstate.Make, "p", "nosuch")),
			"instance called taken", "profile called p that berth did not create", `no LXD profile "nosuch"`)
		errorHas(t, validate(lxdstate.InstanceSpec{Name: "new", Goal: lxdstate.Make, Image: "nosuch"}), "has no image nosuch")
	})
}
