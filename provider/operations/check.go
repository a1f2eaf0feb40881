package operations

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/runbook"
)

// newJob makes one without inputs, a folder or a session.
func newJob(view *runbook.View, step *provider.Step) (*job, *Type, error) {
	j := &job{step: step, operation: view.Operation(step), model: view.Model.Name, files: map[string][]byte{}}
	for name, digest := range j.operation.Files {
		j.files[name] = view.Book.Files[digest]
	}
	j.files[j.operation.File] = bytes.TrimPrefix(j.files[j.operation.File], byteOrderMark)
	t, err := typeNamed(j.operation.Type)
	if err == nil && !t.hostless && runbook.Place(step).Host == "" {
		err = errors.New("its node has no host, and berth runs nothing but HTTP calls without one")
	}
	return j, t, err
}

var byteOrderMark = []byte("\uFEFF")

// Check finds what is wrong with some steps' files and types, and the programs that they need and this machine lacks.
// It touches no host. The view must have the runbook's files. The error is document.Mistakes.
func Check(view *runbook.View, steps []provider.Step) error {
	var mistakes document.Mistakes
	seen := map[string]bool{}
	report := func(format string, args ...any) {
		if message := fmt.Sprintf(format, args...); !seen[message] {
			seen[message] = true
			mistakes.Add(document.Position{}, "%s", message)
		}
	}
	users := map[string]*provider.Step{} // of each program, the first
	for i := range steps {
		step := &steps[i]
		j, t, err := newJob(view, step)
		var n needs
		if err == nil {
			n, err = t.check(j)
		}
		if err != nil {
			report("%s of node %s (%s): %v", step.Operation, step.Of.Node, step.File, err)
			continue
		}
		if h, _ := view.Locate(runbook.Place(step)); !t.hostless && h.Guest != nil {
			n.local = append(n.local, "lxc|ssh")
		} else if !t.hostless {
			n.local = append(n.local, "ssh")
		}
		for _, program := range n.local {
			users[program] = cmp.Or(users[program], step)
		}
	}
	for _, program := range slices.Sorted(maps.Keys(users)) {
		if !slices.ContainsFunc(strings.Split(program, "|"), isInstalled) {
			report("this machine has no %s in its PATH, which %s needs", firstOf(program), runbook.StepName(users[program]))
		}
	}
	return mistakes.Err()
}

func isInstalled(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// survey is what some steps need of one place.
type survey struct {
	destination
	programs []string
	// earlier holds the files of the steps so far, by digest.
	earlier map[string][]byte
}

// Inspect logs in to the hosts of some checked steps, if they are up, and finds the programs that they lack. It changes nothing there.
// A program that an earlier step on the same host names may be one that it installs, and is not looked for.
// A host that cannot be reached is no error here: its steps fail, and the others run. The error is document.Mistakes.
func (r *Runner) Inspect(ctx context.Context, view *runbook.View, steps []provider.Step) error {
	surveys := r.surveys(view, steps)
	missing := make([][]string, len(surveys))
	var group errgroup.Group
	group.SetLimit(r.options.Parallel)
	for i, s := range surveys {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, bootTimeout+time.Minute)
			defer cancel()
			_ = r.sessions.use(ctx, s.destination, func(open *session) error {
				missing[i] = open.lacks(ctx, s.programs)
				return nil
			})
			return nil
		})
	}
	_ = group.Wait()
	lacking := map[string][]string{}
	for i, s := range surveys {
		r.inspected[s.place] = true
		for _, program := range missing[i] {
			lacking[firstOf(program)] = append(lacking[firstOf(program)], cmp.Or(s.container, s.machine))
		}
	}
	var mistakes document.Mistakes
	for _, program := range slices.Sorted(maps.Keys(lacking)) {
		mistakes.Add(document.Position{}, "the operations need %s on %s: install it there, or have an earlier operation do so", program, spelling.Some(lacking[program], 5, 6))
	}
	return cmp.Or(ctx.Err(), mistakes.Err())
}

func (r *Runner) surveys(view *runbook.View, steps []provider.Step) (surveys []*survey) {
	byPlace := map[place]*survey{}
	for i := range steps {
		j, t, err := newJob(view, &steps[i])
		at := runbook.Place(j.step)
		if err != nil || t.hostless || r.inspected[placeOf(at)] {
			continue
		}
		if h, _ := view.Locate(at); !IsRunning(h) || at.Container != "" && !view.IsUp(at) {
			r.starting[h.Machine] = !IsRunning(h)
			continue
		}
		s := byPlace[placeOf(at)]
		if s == nil {
			s = &survey{destination: r.destination(view, at), earlier: map[string][]byte{}}
			byPlace[s.place], surveys = s, append(surveys, s)
		}
		n, _ := t.check(j)
		for _, program := range n.onHost {
			if !slices.Contains(s.programs, program) && !s.mayInstall(program) {
				s.programs = append(s.programs, program)
			}
		}
		for _, digest := range j.operation.Files {
			s.earlier[digest] = view.Book.Files[digest]
		}
	}
	return surveys
}

// IsRunning reports whether a host can be logged in to. A machine that no source controls runs before it is marked ready.
func IsRunning(h *provider.Host) bool {
	return h.Taken == "" && (h.State == provider.Ready || !inventory.Controls(h.Source))
}

func (s *survey) mayInstall(program string) bool {
	name := []byte(path.Base(firstOf(program)))
	for _, content := range s.earlier {
		if bytes.Contains(content, name) {
			return true
		}
	}
	return false
}

// lacks lists the programs that a host does not have. If the connection fails, the first step says so.
func (s *session) lacks(ctx context.Context, programs []string) (missing []string) {
	var script strings.Builder
	for i, program := range programs {
		fmt.Fprintf(&script, "find_program %s >/dev/null || echo %d\n", quoteAll(strings.Split(program, "|")), i)
	}
	report, _ := s.shell.Supervise(ctx, stepLibrary+script.String())
	for i, program := range programs {
		if slices.Contains(strings.Fields(report), strconv.Itoa(i)) {
			missing = append(missing, program)
		}
	}
	return missing
}
