// Package profiles models LXD profiles: the built-in ones, the operator's files, the privileges that a profile
// grants and what it requires of a host. It links no LXD client; package daemon writes profiles to LXD.
package profiles

import (
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/document/spelling"
)

// Profile is a named set of LXD settings and devices. Written as YAML or JSON,
// it is a file that berth and lxc profile edit both read.
type Profile struct {
	Name        string            `json:"name"`
	Description string            `json:"description,omitzero"`
	Config      map[string]string `json:"config,omitempty"`
	Devices     map[string]Device `json:"devices,omitempty"`
	// Owner distinguishes the profile from one of the same name that another berth manages on the same LXD. The
	// provider sets it, and it stays the same when the profile changes.
	Owner string `json:"owner,omitzero"`
}

// Device holds a device's options, its type among them.
type Device = map[string]string

// MarkPrefix starts the keys with which berth marks what it creates in LXD.
const MarkPrefix = "user.berth."

// Digest is a hash of the profile's configuration and devices.
func (p *Profile) Digest() string {
	// Text that is not UTF-8 is the only way to fail, and Validate refuses it.
	text, _ := json.Marshal(Profile{Config: p.Config, Devices: p.Devices}, json.Deterministic(true))
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// Find returns the named profiles, in the order of their names.
func Find(known []Profile, names ...string) ([]Profile, error) {
	found := make([]Profile, 0, len(names))
	var errs []error
	for _, name := range names {
		if at := slices.IndexFunc(known, func(p Profile) bool { return p.Name == name }); at >= 0 {
			found = append(found, known[at])
			continue
		}
		var others []string
		for _, p := range known {
			others = append(others, p.Name)
		}
		errs = append(errs, fmt.Errorf("there is no LXD profile %q%s; there are %s", name, spelling.Hint(name, others), strings.Join(others, ", ")))
	}
	return found, errors.Join(errs...)
}

var namePattern = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// CheckName says why an operator's profile cannot have a name, if it cannot.
func CheckName(name string) error {
	switch lower := strings.ToLower(name); {
	case !namePattern().MatchString(name):
		return fmt.Errorf("%.80q cannot name a profile: use up to 63 letters, digits, dots, hyphens and underscores", name)
	case lower == "default":
		return errors.New("the profile called default is LXD's own: give another name")
	case IsBuiltin(lower):
		return fmt.Errorf("profile %s is built in: give another name", lower)
	}
	return nil
}

// isTrue reads a setting as LXD does.
func isTrue(value string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
}

func isFalse(value string) bool {
	return slices.Contains([]string{"false", "no", "off", "0", ""}, strings.ToLower(value))
}

// inNamespace reports whether a dotted key is one of some roots, or lies below one.
func inNamespace(key string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(key+".", root+".") })
}
