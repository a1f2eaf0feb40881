package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/juju"
)

// exportJuju writes a bundle and a script to a folder, and hands the hosts over.
// Without a folder it prints the bundle, and changes nothing.
func (a *app) exportJuju(ctx context.Context, p provider.Provider, dir string) error {
	status, err := a.wholeStatus(ctx, p)
	if err != nil {
		return err
	}
	machines, err := machinesOf(ctx, p, &status.Model)
	if err != nil {
		return err
	}
	if dir == "" || dir == "-" {
		text, notices, err := juju.Bundle(&status.Model, machines)
		if err == nil {
			a.notify(problemNotices(status)...)
			a.notify(append(notices, "this is only the bundle, and Juju would choose other machines for it; --out DIR adds the script that hands the planned ones over")...)
			_, err = a.Out.Write(text)
		}
		return err
	}
	export, err := juju.Render(&status.Model, machines)
	if err != nil {
		return err
	}
	undo, err := prepareExportFolder(dir)
	if err != nil {
		return err
	}
	// Hand over first, so that a script never exists for hosts that berth still manages.
	plan, err := p.HandOver(ctx, provider.HandOverRequest{Model: a.model, Revision: status.Basis.Revision, KnownAs: export.KnownAs})
	if err != nil {
		undo()
		return err
	}
	if err := a.writeExport(dir, export.Files); err != nil {
		return err
	}
	plan.Notices = append(plan.Notices, export.Notices...)
	return a.printPlan(plan, func(printer *view.Printer, plan *provider.Plan) {
		printer.Exported(plan, strings.TrimSuffix(dir, "/")+"/"+juju.ScriptFile, status.Deployment.Name, export.UpToDate)
	})
}

// problemNotices names the hosts that were down, taken or unfit when their machines were last reported on.
func problemNotices(status *provider.Plan) (notices []string) {
	for _, p := range status.Problems {
		notices = append(notices, fmt.Sprintf("host %s (%s) %s; berth replace --model %s %[1]s moves it to another machine", p.Host, p.Machine, p.Miss, status.Name))
	}
	return notices
}

func machinesOf(ctx context.Context, p provider.Provider, model *provider.Model) ([]inventory.Machine, error) {
	var query provider.MachineQuery
	for i := range model.Hosts {
		query.Names = append(query.Names, model.Hosts[i].Machine)
	}
	if len(query.Names) == 0 {
		return nil, nil
	}
	list, err := p.Machines(ctx, query)
	if err != nil {
		return nil, err
	}
	return list.Machines, nil
}

// prepareExportFolder creates a private folder, or checks that the export would replace only earlier exports there.
// undo removes the folders that it made.
func prepareExportFolder(dir string) (undo func(), err error) {
	undo, err = makePrivateFolder(dir)
	if err != nil {
		return nil, err
	}
	return undo, checkOnlyExports(dir)
}

// makePrivateFolder makes a folder unless it exists. undo removes those that it made.
func makePrivateFolder(dir string) (undo func(), err error) {
	var made []string
	for path := filepath.Clean(dir); path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		made = append(made, path)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("--out must be a folder: %w", err)
	}
	return func() {
		for _, path := range made {
			_ = os.Remove(path) // it fails only if something else has used the folder since
		}
	}, nil
}

func checkOnlyExports(dir string) error {
	for _, name := range juju.Files {
		path := filepath.Join(dir, name)
		switch text, err := os.ReadFile(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !bytes.Contains(text, []byte(juju.Mark)):
			return fmt.Errorf("%s is not from berth export, and is left alone: give another --out", path)
		}
	}
	return nil
}

// writeExport replaces an earlier export. The script is removed first and written last,
// so that it never exists beside the files of another export.
func (a *app) writeExport(dir string, files map[string][]byte) error {
	script := filepath.Join(dir, juju.ScriptFile)
	for _, name := range append([]string{juju.ScriptFile}, juju.Files...) {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, name := range juju.Files {
		if files[name] == nil {
			continue
		}
		err := a.writeFile(filepath.Join(dir, name), func(w io.Writer) error {
			_, err := w.Write(files[name])
			return err
		})
		if err != nil {
			return err
		}
	}
	return os.Chmod(script, 0o700)
}
