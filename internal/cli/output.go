package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
)

const (
	exitNoPlacement = 3
	exitSearchLimit = 4
)

// format is the value of --format.
type format string

const (
	table format = "table"
	json  format = "json"
	yaml  format = "yaml"
	html  format = "html"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "FORMAT" }

func (f *format) Set(text string) error {
	if *f = format(strings.ToLower(text)); !slices.Contains([]format{table, json, yaml, html}, *f) {
		return errors.New("use table, json, yaml or html")
	}
	return nil
}

// print writes a result to standard output: as data, or for people as draw does.
func (a *app) print(data any, draw func(*view.Page)) error {
	out := bufio.NewWriterSize(a.Out, 64<<10)
	var err error
	switch a.format {
	case json:
		err = document.WriteJSON(out, data)
	case yaml:
		err = document.WriteYAML(out, data)
	case html:
		a.result = data
	default:
		draw(view.NewPage(out))
	}
	return errors.Join(err, out.Flush())
}

// printPlan leaves out what is kept only for export, since options can hold passwords.
func (a *app) printPlan(plan *provider.Plan, draw func(*view.Page, *provider.Plan)) error {
	a.notify(plan.Notices...)
	shown := *plan
	shown.Model, shown.Basis = *plan.Clone(), provider.Basis{}
	shown.Kept, shown.Retired, shown.Deployment = nil, nil, provider.Deployment{}
	for i := range shown.Applications {
		shown.Applications[i].Kept = nil
	}
	for i := range shown.Hosts {
		shown.Hosts[i].Kept = nil
	}
	return a.print(&shown, func(page *view.Page) { draw(page, &shown) })
}

func (a *app) printChanges(changes []provider.Change) error {
	return a.print(map[string][]provider.Change{"changes": changes}, func(page *view.Page) { page.Changes(changes) })
}

// explain reports the failures that have more to say than one line, or an exit code of their own.
func (a *app) explain(err error) int {
	var refusal *provider.Refusal
	var mistakes document.Mistakes
	page := view.NewPage(a.Err)
	switch {
	case errors.As(err, &refusal):
		a.notify(refusal.Notices...)
		page.Refusal(refusal)
		if a.print(map[string]*provider.Refusal{"refusal": refusal}, func(*view.Page) {}) != nil {
			return command.ExitFailure
		}
		return exitNoPlacement
	case errors.As(err, &mistakes) && len(mistakes) > 1:
		page.Line("berth: %d mistakes:\n%s", len(mistakes), mistakes)
		return command.ExitFailure
	case errors.Is(err, provider.ErrSearchLimit):
		page.Line("berth: %v.\nA placement may still exist: raise --search-limit, or tie some machines to zones.", err)
		return exitSearchLimit
	case errors.Is(err, provider.ErrStale):
		page.Line("berth: %v.\nNothing was changed: plan again.", err)
		return command.ExitFailure
	}
	return 0
}

var errNotConfirmed = errors.New("nothing was changed; answer yes, or give --yes")

// confirm asks a question on the terminal, unless --yes has answered it.
func (a *app) confirm(ctx context.Context, question string) error {
	if a.yes {
		return nil
	}
	fmt.Fprintf(a.Err, "%s [y/N] ", command.Plain(question))
	// A read cannot be cancelled. If it is left waiting, the process is about to end.
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.In).ReadString('\n')
		answers <- answer
	}()
	select {
	case answer := <-answers:
		if slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
			return nil
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(a.Err)
	return errNotConfirmed
}

// writeFile writes a private file whole or not at all. "-" is standard output.
func (a *app) writeFile(path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(a.Out)
	}
	// A device or a pipe must be written to, not replaced.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if a.isStateFile(path) {
		return fmt.Errorf("cannot write %s: it is part of the state", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".berth-*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return os.Rename(file.Name(), path)
}

// isStateFile reports whether path is the state's database or one of its logs.
func (a *app) isStateFile(path string) bool {
	folder, _ := os.Stat(filepath.Dir(path))
	state, _ := os.Stat(a.stateLocation())
	return os.SameFile(folder, state) && slices.Contains([]string{"berth.db", "berth.db-wal", "berth.db-shm"}, filepath.Base(path))
}
