//go:build integration

package cloud

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Bundle is the part of a bundle that the stand-in reads and writes.
type Bundle struct {
	DefaultBase  string                          `yaml:"default-base,omitempty"`
	Saas         map[string]struct{ URL string } `yaml:"saas,omitempty"`
	Machines     map[string]struct{ Constraints string }
	Applications map[string]*Application
	Relations    [][2]string
}

// ReadBundle reads a bundle and verifies its structure. As in Juju, the first document must be valid alone.
func (m *Model) ReadBundle(path string) (*Bundle, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var b, overlay Bundle
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&b); err != nil {
		return nil, err
	}
	if err := m.verifyFirstDocument(&b); err != nil {
		return nil, err
	}
	if err := decoder.Decode(&overlay); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if overlay.Machines != nil {
		b.Machines = overlay.Machines
	}
	for name, more := range overlay.Applications {
		app := b.Applications[name]
		app.Constraints = cmp.Or(more.Constraints, app.Constraints)
		app.Offers = more.Offers
	}
	return &b, m.verify(&b)
}

// deploy makes a bundle's changes one at a time, and undoes none when a later one fails.
func (m *Model) deploy(path string, flags map[string]string) error {
	b, err := m.ReadBundle(path)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	names := slices.Sorted(maps.Keys(b.Applications))
	_, trusted := flags["--trust"]
	for _, name := range names {
		app := b.Applications[name]
		if err := verifyCharm(name, app, dir); err != nil {
			return err
		}
		if app.Count > 0 {
			return fmt.Errorf("application %q has units, which the script must add itself: the stand-in places none from a bundle", name)
		}
		if (app.Trust || app.Options["trust"] == true) && !trusted {
			return errors.New("bundle cannot be deployed without trusting applications with your cloud credentials")
		}
		if m.Charms[app.Charm].Missing {
			return fmt.Errorf("cannot resolve charm or bundle %q", app.Charm)
		}
	}
	// A dry run stops here, so it sees nothing wrong with options, resources, bases or endpoints.
	if _, dryRun := flags["--dry-run"]; dryRun {
		m.DryRuns++
		return nil
	}
	for _, name := range names {
		if err := m.addApplication(name, *b.Applications[name], b.DefaultBase, dir); err != nil {
			return err
		}
	}
	for name, saas := range b.Saas {
		m.Consumed[name] = saas.URL
	}
	for _, name := range names {
		for offer, spec := range b.Applications[name].Offers {
			if err := m.offer(name, offer, spec); err != nil {
				return err
			}
		}
	}
	for _, ends := range b.Relations {
		if err := m.relate(ends); err != nil && !errors.Is(err, errExists) {
			return err
		}
	}
	return nil
}

func (m *Model) addApplication(name string, app Application, defaultBase, dir string) error {
	if old := m.Applications[name]; old != nil {
		old.Constraints = app.Constraints
		maps.Copy(old.Options, app.Options)
		return nil
	}
	charm := m.Charms[app.Charm]
	app.Base = cmp.Or(app.Base, defaultBase, charm.Base, modelBase)
	if charm.Base != "" && charm.Base != app.Base {
		return fmt.Errorf("base %q is not supported by charm %q", app.Base, app.Charm)
	}
	for option := range app.Options {
		if charm.Options != nil && !slices.Contains(charm.Options, option) {
			return fmt.Errorf("unknown option %q", option)
		}
	}
	for resource, value := range app.Resources {
		if path, isFile := value.(string); isFile && !exists(dir, path) {
			return fmt.Errorf("file for resource %q: no such file or directory", resource)
		}
	}
	app.Arch = cmp.Or(constraintValue(app.Constraints, "arch"), constraintValue(m.Constraints, "arch"), "amd64")
	app.Offers = nil
	app.Units = map[string]string{}
	m.Applications[name] = &app
	return m.changed("deploy %s", name)
}

func (m *Model) export() (string, error) {
	b := Bundle{Machines: map[string]struct{ Constraints string }{}, Applications: map[string]*Application{}, Relations: m.Relations}
	for name, deployed := range m.Applications {
		app := *deployed
		for n := range m.Sequence[name] {
			if id := app.Units[name+"/"+strconv.Itoa(n)]; id != "" {
				host, _, inContainer := strings.Cut(id, "/")
				b.Machines[host] = (struct{ Constraints string }{m.Machines[host].Constraints})
				if inContainer {
					host = "lxd:" + host
				}
				app.Count++
				app.To = append(app.To, host)
			}
		}
		b.Applications[name] = &app
	}
	text, err := yaml.Marshal(b)
	return string(text), err
}
