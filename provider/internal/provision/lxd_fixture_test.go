package provision_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/format/juju"
	"github.com/berth-project/berth/provider/store/storetest"
)

// lab is an engine beside a fake LXD.
type lab struct {
	*testing.T
	lxd *lxdtest.Server
	e   *engine.Engine
}

func newLab(t *testing.T, lxd *lxdtest.Server) *lab {
	l := &lab{T: t, lxd: lxd, e: engine.New()}
	t.Cleanup(func() { storetest.Check(t, l.e.Close()) })
	storetest.Check(t, l.e.Configure(t.Context(), provider.Config{State: t.TempDir()}))
	return l
}

func (l *lab) file(text string) string {
	path := filepath.Join(l.TempDir(), "input.yaml")
	storetest.Check(l, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (l *lab) request(text string, deployer provider.Deployer) provider.Request {
	l.Helper()
	request, _, err := bundle.Read(l.file(text))
	storetest.Check(l, err)
	request.Settings.Deployer = &deployer
	return *request
}

func (l *lab) apply(request provider.Request) (*provider.Plan, error) {
	return l.e.Apply(l.Context(), provider.ApplyRequest{Request: request}, provider.Operator{})
}

func (l *lab) mustApply(request provider.Request) *provider.Plan {
	l.Helper()
	plan, err := l.apply(request)
	storetest.Check(l, err)
	return plan
}

// applyFails returns the error, which must have each of some texts.
func (l *lab) applyFails(request provider.Request, texts ...string) string {
	l.Helper()
	_, err := l.apply(request)
	if err == nil {
		l.Fatalf("apply succeeded, want an error with %q", texts)
	}
	l.mentions(err.Error(), texts...)
	return err.Error()
}

func (l *lab) release(request provider.ReleaseRequest) *provider.Plan {
	l.Helper()
	plan, err := l.e.Release(l.Context(), request)
	storetest.Check(l, err)
	return plan
}

// commit carries out a plan that was shown earlier.
func (l *lab) commit(shown *provider.Plan) *provider.Plan {
	l.Helper()
	plan, err := l.e.Commit(l.Context(), shown)
	storetest.Check(l, err)
	return plan
}

func (l *lab) importStatus(text string) {
	l.Helper()
	request, _, err := juju.ReadRunning(l.file(text))
	storetest.Check(l, err)
	_, err = l.e.Import(l.Context(), request)
	storetest.Check(l, err)
}

func (l *lab) status() *provider.Plan {
	l.Helper()
	plan, err := l.e.Status(l.Context(), "")
	storetest.Check(l, err)
	return plan
}

func (l *lab) machine(name string) inventory.Machine {
	l.Helper()
	list, err := l.e.Machines(l.Context(), provider.MachineQuery{Names: []string{name}})
	storetest.Check(l, err)
	return list.Machines[0]
}

func (l *lab) equal(got, want any) {
	l.Helper()
	if !reflect.DeepEqual(got, want) {
		l.Errorf("got %+v, want %+v", got, want)
	}
}

func (l *lab) mentions(text string, parts ...string) {
	l.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			l.Errorf("%q lacks %q", text, part)
		}
	}
}

// hasInstances checks all that LXD has.
func (l *lab) hasInstances(names ...string) {
	l.Helper()
	l.equal(slices.Sorted(maps.Keys(l.lxd.Instances())), names)
}

// hasDown checks all the hosts and containers that status calls down.
func (l *lab) hasDown(ids ...string) {
	l.Helper()
	l.equal(l.status().Verdict.Down, ids)
}

// hasChanges checks all of a plan's changes of one kind, by name.
func (l *lab) hasChanges(plan *provider.Plan, action provider.Action, names ...string) {
	l.Helper()
	var got []string
	for _, c := range plan.Changes {
		if c.Action == action {
			got = append(got, c.Name)
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), names) {
		l.Errorf("%s: got %q, want %q, in %+v", action, got, names, plan.Changes)
	}
}

func (l *lab) hasNotice(plan *provider.Plan, text string) {
	l.Helper()
	l.mentions(fmt.Sprint(plan.Notices), text)
}

// takeName has someone else replace an instance with their own.
func (l *lab) takeName(name string) {
	l.lxd.Delete(name)
	l.lxd.Launch(lxdtest.Instance{Name: name})
}
