//go:build integration

package cloud

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Bundle is the part of a bundle that the stand-in reads and writes.
type Bundle struct {
	Machines     map[string]struct{ Constraints string }
	Applications map[string]*Application
	Relations    [][2]string
}

var (
	constraint = regexp.MustCompile(`^(arch|cores|cpu-power|mem|root-disk|root-disk-source|tags|spaces|zones|virt-type|image-id)=`)
	target     = regexp.MustCompile(`^(?:(lxd:)?(0|[1-9]\d*)|([a-z][a-z0-9-]*)/(\d+))$`)
)

func checkConstraints(text string) error {
	for word := range strings.FieldsSeq(text) {
		if !constraint.MatchString(word) {
			return fmt.Errorf("unknown constraint %q", word)
		}
	}
	return nil
}

// ReadBundle reads a bundle that Juju 4.0 would take, and that leaves it no machine to choose.
func ReadBundle(path string) (*Bundle, error) {
	var b Bundle
	errs := []error{readYAML(path, &b)}
	refuse := func(format string, args ...any) { errs = append(errs, fmt.Errorf(format, args...)) }
	used := map[string]bool{}
	for name, app := range b.Applications {
		if errs = append(errs, checkConstraints(app.Constraints)); app.Charm == "" || len(app.To) != app.Count {
			refuse("application %s has no charm, or not a placement for each unit", name)
		}
		for _, to := range app.To {
			parts := target.FindStringSubmatch(to)
			if parts == nil {
				refuse("invalid placement %q", to)
			} else if _, declared := b.Machines[parts[2]]; !declared && b.Applications[parts[3]] == nil {
				refuse("placement %q refers to nothing in this bundle", to)
			} else {
				used[parts[2]] = true
			}
		}
	}
	for key, machine := range b.Machines {
		if errs = append(errs, checkConstraints(machine.Constraints)); !used[key] {
			refuse("machine %q is not referred to by a placement directive", key)
		}
	}
	return &b, errors.Join(errs...)
}

func (m *Model) deploy(path, pairs string) error {
	b, err := ReadBundle(path)
	if err != nil {
		return err
	}
	mapped := map[string]string{}
	for pair := range strings.SplitSeq(pairs, ",") {
		key, id, _ := strings.Cut(pair, "=")
		mapped[key] = id
	}
	names := slices.Sorted(maps.Keys(b.Applications))
	for _, name := range names {
		app := *b.Applications[name]
		if old := m.Applications[name]; old != nil {
			old.Constraints = app.Constraints
			maps.Copy(old.Options, app.Options)
			continue
		}
		app.Count, app.To, app.Units, m.Applications[name] = 0, nil, map[string]string{}, &app
		if err := m.changed("deploy %s", name); err != nil {
			return err
		}
	}
	for _, name := range names {
		if err := m.deployUnits(name, b.Applications[name], mapped); err != nil {
			return err
		}
	}
	for _, ends := range b.Relations {
		if err := m.relate(ends); err != nil && !errors.Is(err, errExists) {
			return err
		}
	}
	return nil
}

// deployUnits does as Juju does: it skips each placement that some unit meets, and makes up the count with new machines.
func (m *Model) deployUnits(name string, spec *Application, mapped map[string]string) error {
	units := m.Applications[name].Units
	var open []string
	for _, to := range spec.To {
		parts := target.FindStringSubmatch(to)
		id := mapped[parts[2]]
		if parts[3] != "" {
			id = m.Applications[parts[3]].Units[parts[3]+"/"+parts[4]]
		}
		met := func(at string) bool {
			return parts[1] == "" && at == id || parts[1] != "" && strings.HasPrefix(at, id+"/")
		}
		if m.Machines[id] == nil {
			open = append(open, "")
		} else if !slices.ContainsFunc(slices.Collect(maps.Values(units)), met) {
			open = append(open, parts[1]+id)
		}
	}
	for len(units) < spec.Count {
		open = append(open, "")
		if err := m.addUnit(name, open[0]); err != nil {
			return err
		}
		open = open[1:]
	}
	return nil
}

func (m *Model) export() (string, error) {
	b := Bundle{Machines: map[string]struct{ Constraints string }{}, Applications: map[string]*Application{}, Relations: m.Relations}
	for name, deployed := range m.Applications {
		app := *deployed
		for n := range m.Sequence[name] {
			if id := app.Units[name+"/"+strconv.Itoa(n)]; id != "" {
				host, _, inContainer := strings.Cut(id, "/")
				if b.Machines[host] = (struct{ Constraints string }{m.Machines[host].Constraints}); inContainer {
					host = "lxd:" + host
				}
				app.Count, app.To = app.Count+1, append(app.To, host)
			}
		}
		b.Applications[name] = &app
	}
	text, err := yaml.Marshal(b)
	return string(text), err
}
