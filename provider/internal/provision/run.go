package provision

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/containers"
	"github.com/berth-project/berth/provider/internal/sources"
	"github.com/berth-project/berth/provider/lifecycle"
	"github.com/berth-project/berth/provider/source"
)

// run is one call's work on a model.
type run struct {
	*Provisioner
	request provider.ApplyRequest

	operator   provider.Operator
	operatorMu sync.Mutex

	// These are as last read from the state.
	model    *provider.Model
	configs  []provider.Source
	profiles []profiles.Profile

	drivers map[string]source.Driver // the open ones, by source

	specsMu    sync.Mutex
	specs      *containers.Specs
	specsModel *provider.Model // what specs is of

	jobs []*job
	// added holds the machines that this run reserved, and started those that it brought up.
	added, started map[string]bool
	// toRelease holds the machines that the run's plan gives back, and named those that the operator asked for one by one.
	// Any other that goes back is left over from an earlier run.
	toRelease, named map[string]bool
	// letGo says what became of each machine that the model has stopped holding in its source.
	letGo []provider.Change
	// lost holds each host with a machine that it could not have.
	lost map[hostOnMachine]bool
	// unmet is why the model's hosts cannot all be had, once that is known.
	unmet error
	// deferred are the failures of hosts that were up before the run. They stop no other work, and end the run with an error.
	deferred []error

	// annotationFailures counts the machines that could not be annotated.
	annotationFailures atomic.Int64

	// notDeleted are the planned deletions of containers that did not happen.
	notDeleted []provider.Change

	changes []provider.Change
	notices []string
}

type hostOnMachine struct{ host, machine string }

func (p *Provisioner) newRun(request provider.ApplyRequest, operator provider.Operator) *run {
	return &run{
		Provisioner: p, request: request, operator: operator, drivers: map[string]source.Driver{},
		added: map[string]bool{}, started: map[string]bool{}, lost: map[hostOnMachine]bool{},
	}
}

func (r *run) close() {
	for _, driver := range r.drivers {
		driver.Close()
	}
}

// driver opens a source once.
func (r *run) driver(ctx context.Context, name string) (source.Driver, error) {
	if driver, open := r.drivers[name]; open {
		return driver, nil
	}
	config, known := sources.Find(r.configs, name)
	if !known {
		return nil, fmt.Errorf("berth knows the machines of source %s only from a file, and has no API to reach them by; "+
			"add one with berth sources add %[1]s, or leave them to Juju with --deployer juju", name)
	}
	driver, err := r.Sources.Open(ctx, config)
	if err == nil {
		r.drivers[name] = driver
	}
	return driver, err
}

// hasAPI reports whether a source is stored, and not known only from a file.
func (r *run) hasAPI(name string) bool {
	_, stored := sources.Find(r.configs, name)
	return stored
}

// typeOf is zero for a source that is not stored.
func (r *run) typeOf(name string) source.Type {
	config, _ := sources.Find(r.configs, name)
	return r.Sources.Types[config.Type]
}

// provisions reports whether it falls to berth to bring a host up in its source.
func (r *run) provisions(model *provider.Model, h *provider.Host) bool {
	return inventory.Controls(h.Source) && lifecycle.Provisionable(&h.Instance) &&
		(model.Settings.Deployer == provider.DeployerBerth || r.typeOf(h.Source).ForJuju || h.Owned)
}

// joins reports whether a host is to get the agent through its user data. An LXD instance has its member's.
func (r *run) joins(h *provider.Host) bool { return r.request.Join && !r.typeOf(h.Source).ForJuju }

// requestFor is what a driver is told of a host.
func (r *run) requestFor(model *provider.Model, h *provider.Host) source.Request {
	request := source.Request{Model: model.Name, Owner: model.Owner, Host: *h, Stored: model}
	if r.typeOf(h.Source).Capacity {
		request.Instance, request.Profiles = r.specsOf(model).Host(h), r.profiles
	}
	return request
}

// specsOf indexes a model once for all of its hosts.
func (r *run) specsOf(model *provider.Model) *containers.Specs {
	r.specsMu.Lock()
	defer r.specsMu.Unlock()
	if r.specsModel != model {
		r.specs, r.specsModel = containers.NewSpecs(model, r.request.SSHKeys), model
	}
	return r.specs
}

func (r *run) tell(p provider.Progress) {
	r.operatorMu.Lock()
	defer r.operatorMu.Unlock()
	r.operator.Tell(p)
}

// addReport takes in what was done in LXD.
func (r *run) addReport(report containers.Report) {
	r.changes = append(r.changes, report.Changes...)
	r.notices = append(r.notices, report.Notices...)
	for _, progress := range report.Progress {
		r.tell(progress)
	}
}
