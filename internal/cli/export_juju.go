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
	"github.com/berth-project/berth/provider/juju"
)

// exportJuju writes a bundle and a script to a folder, and hands the hosts over.
// Without a folder it prints the bundle, and changes nothing.
func (a *app) exportJuju(ctx context.Context, p provider.Provider, dir string) error {
	status, err := a.status(ctx, p)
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
			a.notify(append(notices, "this is only the bundle, and Juju would choose other machines for it; --out DIR adds the script that hands the planned ones over")...)
			_, err = a.Out.Write(text)
		}
		return err
	}
	export, err := juju.Render(&status.Model, machines)
	if err != nil {
		return err
	}
	if err := claimFolder(dir); err != nil {
		return err
	}
	// No script may exist for hosts that berth still counts as its own.
	plan, err := p.HandOver(ctx, provider.HandOverRequest{Model: a.model, Revision: status.Basis.Revision, KnownAs: export.KnownAs})
	if err != nil {
		return err
	}
	if err := a.writeExport(dir, export.Files); err != nil {
		return err
	}
	plan.Notices = export.Notices
	return a.printPlan(plan, func(page *view.Page, plan *provider.Plan) {
		page.Exported(plan, strings.TrimSuffix(dir, "/")+"/"+juju.ScriptFile, status.Deployment.Name, export.Idle)
	})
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

// claimFolder makes a private folder, and sees that an export would replace nobody's own file.
func claimFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("--out must be a folder: %w", err)
	}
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

// writeExport removes an earlier export, the script first, and writes the script last. So it never meets another's files.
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
