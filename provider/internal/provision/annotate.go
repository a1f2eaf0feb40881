package provision

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/source"
)

// The annotations that tell a source's users what a machine is for. berth decides nothing by them.
const (
	modelAnnotation = "berth-model"
	hostAnnotation  = "berth-host"
	unitsAnnotation = "berth-units"
)

// Annotations are a courtesy, so a source that fails at them must not hold a run up for long.
const (
	annotationTimeout     = 15 * time.Second
	maxAnnotationFailures = 4
)

// annotate corrects the annotations of some hosts that have just been observed, once a run. A failure is only a notice.
func (r *run) annotate(ctx context.Context, jobs []*job) {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool {
		started := j.status.Phase == source.Starting || j.status.Phase == source.Running
		return j.annotated || j.goal != bringUp || j.next == release || j.err != nil || !started || j.status.Annotations == nil
	})
	if len(jobs) == 0 {
		return
	}
	units := map[string][]string{}
	for _, u := range r.model.Units {
		units[u.Host] = append(units[u.Host], u.Name)
	}
	var group errgroup.Group
	group.SetLimit(max(1, r.typeOf(jobs[0].host.Source).Concurrency))
	for _, j := range jobs {
		j.annotated = true
		wanted := map[string]string{modelAnnotation: r.model.Name, hostAnnotation: j.host.ID, unitsAnnotation: strings.Join(units[j.host.ID], " ")}
		driver, annotates := r.drivers[j.host.Source].(source.AnnotatingDriver)
		if !annotates || shows(j.status.Annotations, wanted) {
			continue
		}
		request := r.requestFor(r.model, &j.host)
		group.Go(func() error {
			if r.annotationFailures.Load() >= maxAnnotationFailures {
				return nil
			}
			bounded, cancel := context.WithTimeout(ctx, annotationTimeout)
			defer cancel()
			err := driver.Annotate(bounded, request, wanted)
			if err != nil && r.annotationFailures.Add(1) == 1 {
				r.notices = append(r.notices, annotationNotice(j.host.Source, err))
			}
			return nil
		})
	}
	_ = group.Wait() // nothing returns an error
}

func shows(annotations, wanted map[string]string) bool {
	for key, value := range wanted {
		if annotations[key] != value {
			return false
		}
	}
	return true
}

func annotationNotice(name string, err error) string {
	return fmt.Sprintf("source %s does not show the model and units of every machine, until the next berth apply: %v", name, err)
}

// AnnotateAfterRelease corrects the annotations of the hosts that a recorded plan takes units from, and returns notices.
func (p *Provisioner) AnnotateAfterRelease(ctx context.Context, plan *provider.Plan) []string {
	vacated := map[string]bool{}
	for _, change := range plan.Changes {
		if change.Action == provider.RemoveUnit {
			vacated[change.Machine] = true
		}
	}
	if len(vacated) == 0 {
		return nil
	}
	r := p.newRun(provider.ApplyRequest{}, provider.Operator{})
	defer r.close()
	r.model = &plan.Model
	bySource := map[string][]*job{}
	for _, h := range plan.Hosts {
		if vacated[h.Machine] && h.Owned && h.State == provider.Ready && h.Guest == nil {
			bySource[h.Source] = append(bySource[h.Source], &job{host: h})
		}
	}
	for name, jobs := range bySource {
		if err := r.peek(ctx, name, jobs); err != nil {
			r.notices = append(r.notices, annotationNotice(name, err))
		}
		r.annotate(ctx, jobs)
	}
	return r.notices
}

// peek gives some jobs their status in a source, without the model's lock, and records nothing.
func (r *run) peek(ctx context.Context, name string, jobs []*job) (err error) {
	ctx, cancel := context.WithTimeout(ctx, annotationTimeout)
	defer cancel()
	if r.configs, err = state.Read(ctx, r.DB, (*state.Tx).Sources); err != nil {
		return err
	}
	driver, err := r.driver(ctx, name)
	if err != nil {
		return err
	}
	requests := make([]source.Request, len(jobs))
	for i, j := range jobs {
		requests[i] = r.requestFor(r.model, &j.host)
		requests[i].ReadOnly = true
	}
	statuses, err := driver.Observe(ctx, requests)
	for i, status := range statuses {
		jobs[i].status = status
	}
	return err
}
