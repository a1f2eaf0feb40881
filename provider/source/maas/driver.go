package maas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// Type is MAAS as a source. Many allocations at once only make MAAS's database contend.
var Type = source.Type{Connect: connect, Open: open, Concurrency: concurrency}

const concurrency = 4

// driver is an open source. It serves one run, so it caches its user, its images and its listing.
type driver struct {
	api           API
	pools         []string
	domainTags    inventory.DomainTags
	answered      atomic.Bool // set once any call has succeeded
	user          atomic.Pointer[User]
	catalog       cached[catalog]
	vmHosts       cached[map[string]VMHost]
	defaultSeries cached[string]
	version       cached[string]
	// allocated holds, by system id, the machines that had an owner in the last List.
	allocated atomic.Pointer[map[string]*Machine]
	// inspections are the stored ones, and findings those that this run has read. Both are by system id.
	inspections map[string]string
	findings    sync.Map
}

var (
	_ source.UserDriver       = (*driver)(nil)
	_ source.AnnotatingDriver = (*driver)(nil)
	_ source.InspectingDriver = (*driver)(nil)
)

// NewDriver returns a source's driver on any client. Of config it reads only the pools and the tags that name domains.
func NewDriver(api API, config provider.Source) source.Driver {
	return &driver{api: api, pools: config.Pools, domainTags: config.DomainTags}
}

func open(_ context.Context, config provider.Source) (source.Driver, error) {
	client, err := NewClient(config)
	if err != nil {
		return nil, err
	}
	return NewDriver(client, config), nil
}

func connect(ctx context.Context, config provider.Source) (provider.Source, error) {
	if len(config.Options) > 0 {
		return config, errors.New("a MAAS source takes no options")
	}
	client, err := NewClient(config)
	if err != nil {
		return config, err
	}
	defer client.Close()
	var known []string
	err = (&driver{}).retry(ctx, func(bool) (err error) {
		_, err = client.WhoAmI(ctx)
		if err == nil && len(config.Pools) > 0 {
			known, err = client.Pools(ctx)
		}
		return err
	})
	if err != nil {
		return config, err
	}
	var pools []string
	for _, name := range config.Pools {
		at := slices.Index(known, name)
		if at < 0 {
			at = slices.IndexFunc(known, func(pool string) bool { return strings.EqualFold(pool, name) })
		}
		if at < 0 {
			return config, fmt.Errorf("MAAS has no pool %q%s", name, spelling.Hint(name, known))
		}
		pools = append(pools, known[at])
	}
	slices.Sort(pools)
	config.URL = strings.TrimSuffix(client.base, "/api/2.0/")
	config.Key = provider.Secret(strings.TrimSpace(config.Key.Reveal()))
	config.Pools = slices.Compact(pools)
	return config, nil
}

func (d *driver) Close() { d.api.Close() }

func (d *driver) User(ctx context.Context) (name string, admin bool, _ error) {
	if d.user.Load() == nil {
		user, err := fetch(ctx, d, d.api.WhoAmI)
		if err != nil {
			return "", false, err
		}
		d.user.Store(&user)
	}
	user := d.user.Load()
	return user.Name, user.Admin, nil
}

func (d *driver) List(ctx context.Context, visit func(inventory.Machine)) (notices []string, _ error) {
	user, _, err := d.User(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := d.images(ctx); err != nil {
		notices = append(notices, fmt.Sprintf("cannot list MAAS's images, so plans do not check for them: %v", err))
	}
	// Before 3.3, a list takes one pool.
	pools := d.pools
	if len(pools) == 0 {
		pools = []string{""}
	}
	visited := map[string]bool{}
	allocated := map[string]*Machine{}
	var toInspect []*Machine
	report := func(m *Machine) {
		machine, unknown := d.toInventory(ctx, m, user)
		notices = append(notices, unknown...)
		visit(machine)
	}
	for _, pool := range pools {
		err := d.list(ctx, Filter{Pool: pool}, func(m *Machine) {
			if visited[m.SystemID] {
				return
			}
			visited[m.SystemID] = true
			if m.Owner != "" {
				allocated[m.SystemID] = m
			}
			if d.needsInspecting(m, d.inspections[m.SystemID]) {
				toInspect = append(toInspect, m)
			} else {
				report(m)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	d.allocated.Store(&allocated)
	if err := d.inspect(ctx, toInspect, report); err != nil {
		notices = append(notices, err.Error())
	}
	return notices, ctx.Err()
}

// list may visit a machine twice, if the answer broke off.
func (d *driver) list(ctx context.Context, filter Filter, visit func(*Machine)) error {
	return d.retry(ctx, func(bool) error { return d.api.Machines(ctx, filter, visit) })
}

// toInventory gives a machine as the key of a user sees it.
func (d *driver) toInventory(ctx context.Context, m *Machine, user string) (inventory.Machine, []string) {
	machine, notices := m.Inventory()
	notices = append(notices, d.addDomains(ctx, m, &machine)...)
	d.addFindings(&machine)
	if m.ready() {
		images, _ := d.images(ctx) // List reports a failure
		images.describe(m, &machine)
	}
	if machine.Allocation != nil {
		machine.Allocation.SameUser = m.Owner == user
	}
	machine.SSHUser = m.sshUser()
	return machine, notices
}

func (d *driver) Acquire(ctx context.Context, request source.Request) (source.Status, error) {
	id := request.Host.InstanceID
	status, err := d.changeMachine(ctx, request, isPhase(source.Free), func() (Machine, error) {
		m, err := d.api.Allocate(ctx, id, request.Owner)
		if err != nil || m.SystemID == id {
			return m, err
		}
		if err := d.releaseUnrequested(ctx, &m, request.Owner); err != nil {
			return m, err
		}
		return m, &Error{Status: http.StatusConflict, Message: fmt.Sprintf("MAAS gave out %s instead, which berth has released", m.Hostname)}
	})
	if hasStatus(err, http.StatusConflict) && !isTransient(err) && status.Machine != nil {
		// MAAS shows it as free, but will not give it to this user.
		status.Phase, status.Detail = source.Lost, oneLine(err.Error())
		status.Machine.Withhold("MAAS would not allocate it")
		return status, nil
	}
	return status, err
}

// releaseUnrequested releases a machine that MAAS allocated instead of the one asked for. Releasing a composed VM
// deletes it.
func (d *driver) releaseUnrequested(ctx context.Context, m *Machine, owner string) error {
	if _, err := d.api.Release(ctx, m.SystemID, owner, provider.EraseNone); err != nil && !hasStatus(err, http.StatusNotFound) {
		return fmt.Errorf("MAAS allocated %s (%s) unasked, and berth could not release it: %s", m.Hostname, m.SystemID, err.Error())
	}
	return nil
}

func (d *driver) Start(ctx context.Context, request source.Request) (source.Status, error) {
	series, err := distroSeries(request.Host.Base)
	if err != nil {
		return source.Status{}, err
	}
	settings := &request.Stored.Settings
	deployment := Deployment{Series: series, Kernel: settings.Kernel, Ephemeral: settings.Ephemeral, HardwareSync: settings.HardwareSync, UserData: request.UserData}
	return d.changeMachine(ctx, request, isPhase(source.Held), func() (Machine, error) {
		return d.api.Deploy(ctx, request.Host.InstanceID, request.Owner, deployment)
	})
}

func (d *driver) Release(ctx context.Context, request source.Request) (source.Status, error) {
	// A machine that has become Stuck between two attempts was not so when the engine chose to release it.
	needed := func(p source.Phase) bool { return p.Ours() && p != source.Releasing && p != source.Stuck }
	return d.changeMachine(ctx, request, needed, func() (Machine, error) {
		m, err := d.api.Release(ctx, request.Host.InstanceID, request.Owner, request.Host.Erase)
		if hasStatus(err, http.StatusNotFound) {
			return m, cmp.Or(d.refuseController(ctx, request), err)
		}
		return m, err
	})
}

func (d *driver) Annotate(ctx context.Context, request source.Request, annotations map[string]string) error {
	return d.api.Annotate(ctx, request.Host.InstanceID, annotations)
}

func isPhase(want source.Phase) func(source.Phase) bool {
	return func(p source.Phase) bool { return p == want }
}

// changeMachine makes a call that is not safe to repeat blindly. After a failure it reads the machine, and retries
// only if its phase shows that the call is still needed.
func (d *driver) changeMachine(ctx context.Context, request source.Request, needed func(source.Phase) bool, call func() (Machine, error)) (status source.Status, _ error) {
	user, _, err := d.User(ctx)
	if err != nil {
		return status, err
	}
	noLongerNeeded := func() (bool, error) {
		statuses, err := d.Observe(ctx, []source.Request{request})
		if err != nil {
			return false, err
		}
		status = statuses[0]
		return !needed(status.Phase), nil
	}
	err = d.retry(ctx, func(isRetry bool) error {
		if isRetry {
			if done, err := noLongerNeeded(); done || err != nil {
				return err
			}
		}
		m, err := call()
		if err == nil {
			status = d.statusOf(ctx, &request, &m, user, m.Owner != "")
			return nil
		}
		// A 409 can mean that an earlier request won, and a 403 or 404 that the machine has gone.
		if hasStatus(err, http.StatusConflict) && !isTransient(err) || hasStatus(err, http.StatusForbidden) || hasStatus(err, http.StatusNotFound) {
			if done, err := noLongerNeeded(); done || err != nil {
				return err
			}
		}
		return err
	})
	return status, err
}

func isTransient(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Transient
}
