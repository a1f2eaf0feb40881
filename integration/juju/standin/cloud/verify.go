//go:build integration

package cloud

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	constraintKeys = strings.Fields("arch cores cpu-power mem root-disk root-disk-source tags spaces zones " +
		"container virt-type instance-type instance-role allocate-public-ip image-id")
	// target matches a machine or a container on one, or else a unit. Juju takes more forms, in which it chooses the machine.
	target        = regexp.MustCompile(`^(?:(lxd:|kvm:)?(0|[1-9]\d*)|([a-z][a-z0-9-]*)/(\d+))$`)
	charmhubName  = regexp.MustCompile(`^(ch:)?([a-z0-9]+/){0,2}[a-z][a-z0-9]*(-[a-z0-9]*[a-z][a-z0-9]*)*$`)
	endsInANumber = regexp.MustCompile(`-\d+$`)
)

func (m *Model) checkConstraints(text string) error {
	for word := range strings.FieldsSeq(text) {
		key, _, _ := strings.Cut(word, "=")
		if !slices.Contains(constraintKeys, key) && (key != "ip-family" || !m.Juju4) {
			return fmt.Errorf("unknown constraint %q", key)
		}
	}
	return nil
}

func constraintValue(text, key string) string {
	for word := range strings.FieldsSeq(text) {
		if value, found := strings.CutPrefix(word, key+"="); found {
			return value
		}
	}
	return ""
}

// verifyFirstDocument checks what Juju asks of a bundle's first document, before it merges the others in.
func (m *Model) verifyFirstDocument(b *Bundle) error {
	var all []string
	for _, machine := range b.Machines {
		all = append(all, machine.Constraints)
	}
	for name, app := range b.Applications {
		all = append(all, app.Constraints)
		if len(app.Offers) > 0 {
			return fmt.Errorf("applications.%s.offers can only appear in an overlay section", name)
		}
	}
	if constraintValue(strings.Join(all, " "), "image-id") != "" {
		return errors.New("'image-id' constraint in a base bundle not supported")
	}
	return m.verify(b)
}

// verify follows the verifier of juju/charm. It also refuses a bundle that leaves Juju a machine to choose.
func (m *Model) verify(b *Bundle) error {
	var errs []error
	refuse := func(format string, args ...any) { errs = append(errs, fmt.Errorf(format, args...)) }
	if len(b.Applications) == 0 {
		refuse("at least one application must be specified")
	}
	used := map[string]bool{}
	for name, app := range b.Applications {
		errs = append(errs, m.checkConstraints(app.Constraints))
		if app.Charm == "" || len(app.To) != app.Count {
			refuse("application %s has no charm, or not a placement for each unit", name)
		}
		for _, to := range app.To {
			parts := target.FindStringSubmatch(to)
			if parts == nil {
				refuse("invalid placement %q", to)
			} else if _, declared := b.Machines[parts[2]]; !declared && b.Applications[parts[3]] == nil {
				refuse("placement %q refers to a machine not defined in this bundle", to)
			} else {
				used[parts[2]] = true
			}
		}
	}
	for key, machine := range b.Machines {
		errs = append(errs, m.checkConstraints(machine.Constraints))
		if !used[key] {
			refuse("machine %q is not referred to by a placement directive", key)
		}
	}
	for _, ends := range b.Relations {
		for _, end := range ends {
			name, _, _ := strings.Cut(end, ":")
			if _, remote := b.Saas[name]; !remote && b.Applications[name] == nil {
				refuse("relation %q refers to application %q not defined in this bundle", ends, name)
			}
		}
	}
	return errors.Join(errs...)
}

// verifyCharm checks an application of a bundle in the folder dir.
func verifyCharm(name string, app *Application, dir string) error {
	switch {
	case strings.HasPrefix(app.Charm, ".") || filepath.IsAbs(app.Charm):
		if !exists(dir, app.Charm) {
			return fmt.Errorf("charm path in application %q does not exist: %s", name, app.Charm)
		}
	case !charmhubName.MatchString(endsInANumber.ReplaceAllString(app.Charm, "")):
		return fmt.Errorf("invalid charm URL in application %q", name)
	case endsInANumber.MatchString(app.Charm):
		return fmt.Errorf("cannot specify revision in %q, please use revision", app.Charm)
	case app.Revision != nil && app.Channel == "":
		return fmt.Errorf("application %q with a revision requires a channel for future upgrades, please use channel", name)
	}
	return nil
}

func exists(dir, path string) bool {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	_, err := os.Stat(path)
	return err == nil
}
