package sources

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/source"
)

// maxProgressInterval is the longest that a slow listing goes without a line of progress.
const maxProgressInterval = 15 * time.Second

const noteFailureTimeout = 10 * time.Second

// Refresh reads the machines of the named sources again, or of all. The caller holds a pin.
func (r *Registry) Refresh(ctx context.Context, names []string, operator provider.Operator) (*provider.Refresh, error) {
	sources, err := r.WithKeys(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if _, known := Find(sources, name); !known {
			return nil, notFound(name)
		}
	}
	result := &provider.Refresh{}
	var failures []error
	for _, config := range sources {
		if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, config.Name) }) {
			continue
		}
		a, err := r.beginAttempt(ctx, config.Name)
		if err == nil {
			err = r.refreshOne(access.Unlimited(ctx), config, a, operator, result)
		}
		// One source that is down must not leave the others unread.
		if err != nil {
			failures = append(failures, fmt.Errorf("cannot read source %s: %w", config.Name, err))
			failures = append(failures, r.noteFailure(ctx, a, err))
		}
	}
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	if len(access.CallerOf(ctx).Models) > 0 {
		return result, r.DB.View(ctx, func(tx *state.Tx) error { return conceal(tx, result) })
	}
	return result, nil
}

// conceal leaves out what a refresh may have to say of the models that the caller lacks.
func conceal(tx *state.Tx, result *provider.Refresh) error {
	if tx.Empty() {
		return nil
	}
	fleet, err := tx.Inventory()
	if err != nil {
		return err
	}
	result.Notices = nil
	result.Changes = slices.DeleteFunc(result.Changes, func(c provider.Change) bool {
		m, _ := fleet.Machine(c.Name)
		return m.Model == "" || m.Model == provider.OtherModel
	})
	return nil
}

// attempt is one reading of a source. Several may overlap, since a listing can take most of an hour and none waits for another.
type attempt struct {
	source string
	began  time.Time
	// previous is when the listing began that was stored at the time.
	previous int64
}

func (r *Registry) beginAttempt(ctx context.Context, name string) (attempt, error) {
	previous, err := state.Read(ctx, r.DB, func(tx *state.Tx) (int64, error) { return tx.ListingBegan(name) })
	return attempt{source: name, began: time.Now(), previous: previous}, err
}

// overtaken reports whether a listing that began later has been stored meanwhile.
// One that was there already never counts, so a clock that once ran ahead holds nothing up.
func (a attempt) overtaken(tx *state.Tx) (bool, error) {
	stored, err := tx.ListingBegan(a.source)
	return stored != a.previous && stored > a.began.UnixNano(), err
}

func (r *Registry) refreshOne(ctx context.Context, config provider.Source, a attempt, operator provider.Operator, result *provider.Refresh) error {
	driver, err := r.Open(ctx, config)
	if err != nil {
		return err
	}
	defer driver.Close()
	if instances, ok := driver.(source.InstanceDriver); ok {
		owners, err := state.Read(ctx, r.DB, guestOwners)
		if err != nil {
			return err
		}
		instances.SetOwners(owners)
	}
	if inspecting, ok := driver.(source.InspectingDriver); ok {
		stored, err := state.Read(ctx, r.DB, func(tx *state.Tx) (map[string]string, error) { return inspections(tx, config.Name) })
		if err != nil {
			return err
		}
		inspecting.SetInspections(stored)
	}
	reports, notices, err := list(ctx, driver, config.Name, operator)
	if err != nil {
		return err
	}
	held, err := state.Read(ctx, r.DB, func(tx *state.Tx) ([][]source.Request, error) { return heldIn(tx, config.Name) })
	if err != nil {
		return err
	}
	observed, err := observe(ctx, driver, held)
	if err != nil {
		return err
	}
	changes, err := state.Write(ctx, r.DB, func(tx *state.Tx) ([]provider.Change, error) {
		sources, err := tx.Sources()
		if err != nil {
			return nil, err
		}
		var known bool
		config, known = Find(sources, config.Name)
		if !known {
			return nil, errors.New("it was removed meanwhile")
		}
		if overtaken, err := a.overtaken(tx); overtaken || err != nil {
			return nil, err
		}
		config.Refreshed, config.Machines, config.Failure = provider.Time(a.began.Unix()), len(reports), ""
		if err := cmp.Or(tx.PutSource(config), tx.SetListingBegan(config.Name, a.began.UnixNano())); err != nil {
			return nil, err
		}
		isStored := func(name string) bool {
			_, stored := Find(sources, name)
			return stored
		}
		if err := machines.AdoptDump(tx, config.Name, reports, isStored); err != nil {
			return nil, err
		}
		return machines.Refresh(tx, config.Name, reports, observed)
	})
	config.Key = ""
	result.Sources = append(result.Sources, config)
	result.Changes = append(result.Changes, changes...)
	result.Notices = slices.Concat(result.Notices, notices, unusedTagNotices(config, reports))
	if err != nil || len(changes) == 0 {
		return err
	}
	return r.observeNewlyListed(ctx, driver, config.Name, observed)
}

// noteFailure records a failure, even that of running out of time. Being cancelled says nothing about the source.
func (r *Registry) noteFailure(ctx context.Context, a attempt, cause error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), noteFailureTimeout)
	defer cancel()
	return r.DB.Update(ctx, func(tx *state.Tx) error {
		if overtaken, err := a.overtaken(tx); overtaken || err != nil {
			return err
		}
		return recordFailure(tx, a.source, cause)
	})
}

// recordFailure notes why a source could not be read, so that a status can say that its knowledge is not current.
func recordFailure(tx *state.Tx, name string, cause error) error {
	sources, err := tx.Sources()
	config, known := Find(sources, name)
	failure := strings.ToValidUTF8(fmt.Sprintf("%.500s", strings.Join(strings.Fields(cause.Error()), " ")), "?")
	if err != nil || !known || config.Failure == failure {
		return err
	}
	config.Failure = failure
	return tx.PutSource(config)
}

// guestOwners gives each LXD instance that a model holds, with that model's owner mark.
func guestOwners(tx *state.Tx) (map[string]string, error) {
	owners := map[string]string{}
	return owners, tx.EachModel(func(model *provider.Model) {
		for _, h := range model.Holding() {
			if h.Guest != nil {
				owners[h.Machine] = model.Owner
			}
		}
	})
}

// inspections gives the inspection of each of a source's stored machines that has one, by instance id.
func inspections(tx *state.Tx, source string) (map[string]string, error) {
	fleet, err := tx.Inventory()
	if err != nil {
		return nil, err
	}
	stored := map[string]string{}
	for m := range fleet.All() {
		if m.Source == source && m.Inspection() != "" {
			stored[m.InstanceID] = m.Inspection()
		}
	}
	return stored, nil
}

// list reads all of a source's valid machines.
func list(ctx context.Context, driver source.Driver, name string, operator provider.Operator) (reports []inventory.Machine, notices []string, err error) {
	var count atomic.Int64
	defer showProgress(operator, name, &count)()
	driverNotices, err := driver.List(ctx, func(m inventory.Machine) {
		m.Source = name
		if err := inventory.Validate([]inventory.Machine{m}); err != nil {
			notices = append(notices, fmt.Sprintf("source %s: left out %v", name, err))
			return
		}
		reports = append(reports, m)
		count.Add(1)
	})
	return reports, append(notices, driverNotices...), err
}

// showProgress tells the operator how many machines have been read, until stop is called.
func showProgress(operator provider.Operator, source string, count *atomic.Int64) (stop func()) {
	var reporter sync.WaitGroup
	began, stopped := time.Now(), make(chan struct{})
	operator.Tell(provider.Progress{Message: "reading source " + source})
	reporter.Go(func() {
		for pause := time.Second; ; pause = min(2*pause, maxProgressInterval) {
			select {
			case <-stopped:
				return
			case <-time.After(pause):
				elapsed := time.Since(began).Round(time.Second)
				operator.Tell(provider.Progress{Message: fmt.Sprintf("source %s: %d machines after %s", source, count.Load(), elapsed)})
			}
		}
	})
	return func() {
		close(stopped)
		reporter.Wait()
	}
}
