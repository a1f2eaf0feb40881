package maas

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// Type is MAAS as a source. Many allocations at once only make MAAS's database contend.
var Type = source.Type{Connect: connect, Open: open, AtOnce: atOnce}

const atOnce = 4

// ownerKey is the annotation that marks a machine as ours while it is being
// released, since MAAS clears agent_name even when the release then fails.
const ownerKey = "berth-owner"

type driver struct {
	api      API
	pools    []string
	answered atomic.Bool
}

// NewDriver returns a source's driver on any client. Unless pools is empty, it takes machines only from those.
func NewDriver(api API, pools []string) source.Driver { return &driver{api: api, pools: pools} }

func open(_ context.Context, config provider.Source) (source.Driver, error) {
	client, err := NewClient(config)
	if err != nil {
		return nil, err
	}
	return NewDriver(client, config.Pools), nil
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
		if _, err = client.WhoAmI(ctx); err == nil && len(config.Pools) > 0 {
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
	config.URL, config.Key, config.Pools = strings.TrimSuffix(client.base, "/api/2.0/"), provider.Secret(strings.TrimSpace(config.Key.Reveal())), slices.Compact(pools)
	return config, nil
}

func (d *driver) Close() { d.api.Close() }

func (d *driver) List(ctx context.Context, visit func(inventory.Machine)) (notices []string, _ error) {
	// Before 3.3, a list takes one pool.
	pools := d.pools
	if len(pools) == 0 {
		pools = []string{""}
	}
	visited := map[string]bool{}
	for _, pool := range pools {
		err := d.list(ctx, Filter{Pool: pool}, func(m *Machine) {
			if !visited[m.SystemID] {
				machine, unknown := report(m)
				visited[m.SystemID], notices = true, append(notices, unknown...)
				visit(machine)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return notices, nil
}

// list may visit a machine twice, if the answer broke off.
func (d *driver) list(ctx context.Context, filter Filter, visit func(*Machine)) error {
	return d.retry(ctx, func(bool) error { return d.api.Machines(ctx, filter, visit) })
}

func report(m *Machine) (inventory.Machine, []string) {
	machine, notices := m.Inventory()
	if m.Status == StatusDeployed && m.OS == "ubuntu" {
		machine.SSHUser = "ubuntu"
	}
	return machine, notices
}

func (d *driver) Vet(_ context.Context, order source.Order) error {
	if order.Host.InstanceID == "" {
		return errors.New("its machine has no MAAS system id")
	}
	_, err := distroSeries(order.Host.Base)
	return err
}

// distroSeries is MAAS's name for a base. For none it is empty, which gets the server's default.
func distroSeries(base inventory.Base) (string, error) {
	system, release, _ := strings.Cut(string(base), "@")
	switch {
	case base == "":
		return "", nil
	case base == "centos@7":
		return "centos/centos70", nil
	case system != "ubuntu":
		return system + "/" + release, nil
	case base.Series() != "":
		return base.Series(), nil
	case strings.IndexFunc(release, unicode.IsLetter) == 0:
		return release, nil
	}
	return "", fmt.Errorf("MAAS names releases by series, and berth does not know that of %s: write the base as ubuntu@SERIES", base)
}

func (d *driver) Acquire(ctx context.Context, order source.Order) (source.Sighting, error) {
	id := order.Host.InstanceID
	seen, err := d.change(ctx, order, isPhase(source.Free), func() (Machine, error) {
		m, err := d.api.Allocate(ctx, id, order.Owner)
		if err == nil && m.SystemID != id {
			if err = d.dismiss(ctx, &m); err == nil {
				err = &Error{Status: http.StatusConflict, Message: fmt.Sprintf("MAAS gave out %s instead, which berth has released", m.Hostname)}
			}
		}
		return m, err
	})
	if hasStatus(err, http.StatusConflict) && !isPassing(err) && seen.Machine != nil {
		// MAAS shows it as free, but will not give it to this user.
		seen.Phase, seen.Detail, seen.Machine.Unavailable = source.Lost, oneLine(err.Error()), "MAAS would not allocate it"
		return seen, nil
	}
	return seen, err
}

// dismiss gives back a machine that MAAS allocated to us unasked. Releasing a composed VM deletes it.
func (d *driver) dismiss(ctx context.Context, m *Machine) error {
	if _, err := d.api.Release(ctx, m.SystemID); err != nil && !hasStatus(err, http.StatusNotFound) {
		return fmt.Errorf("MAAS allocated %s (%s) unasked, and berth could not release it: %s", m.Hostname, m.SystemID, err.Error())
	}
	return nil
}

func (d *driver) Start(ctx context.Context, order source.Order) (source.Sighting, error) {
	series, err := distroSeries(order.Host.Base)
	if err != nil {
		return source.Sighting{}, err
	}
	return d.change(ctx, order, isPhase(source.Held), func() (Machine, error) {
		return d.api.Deploy(ctx, order.Host.InstanceID, order.Owner, series, order.UserData)
	})
}

func (d *driver) Release(ctx context.Context, order source.Order) (source.Sighting, error) {
	id := order.Host.InstanceID
	return d.change(ctx, order, func(p source.Phase) bool { return p.Ours() && p != source.Releasing }, func() (Machine, error) {
		if err := d.api.Annotate(ctx, id, ownerKey, order.Owner); err != nil {
			return Machine{}, err
		}
		return d.api.Release(ctx, id)
	})
}

func isPhase(want source.Phase) func(source.Phase) bool {
	return func(p source.Phase) bool { return p == want }
}

// change makes a call that is never repeated blindly. After a failure it reads
// the machine, and goes on only if that shows the call to be needed still.
func (d *driver) change(ctx context.Context, order source.Order, needed func(source.Phase) bool, call func() (Machine, error)) (seen source.Sighting, _ error) {
	overtaken := func() (bool, error) {
		sightings, err := d.Observe(ctx, []source.Order{order})
		if err != nil {
			return false, err
		}
		seen = sightings[0]
		return !needed(seen.Phase), nil
	}
	err := d.retry(ctx, func(again bool) error {
		if again {
			if done, err := overtaken(); done || err != nil {
				return err
			}
		}
		m, err := call()
		if err == nil {
			seen = d.sight(order, &m, m.Owner != "")
			return nil
		}
		// A 409 can mean that an earlier request won, and a 403 or 404 that the machine has gone.
		if hasStatus(err, http.StatusConflict) && !isPassing(err) || hasStatus(err, http.StatusForbidden) || hasStatus(err, http.StatusNotFound) {
			if done, err := overtaken(); done || err != nil {
				return err
			}
		}
		return err
	})
	return seen, err
}

func isPassing(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Passing
}
