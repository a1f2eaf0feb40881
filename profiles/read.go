package profiles

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
)

// The limits of one profile, and of how many an operator can add.
const (
	MaxSize     = 1 << 20
	MaxProfiles = 1000
)

var (
	fileKeys = []string{"name", "description", "config", "devices"}
	// shownKeys are what lxc profile show adds about the server that it asked.
	shownKeys = []string{"used_by", "project", "access_entitlements"}
	// namespaces are the first parts of LXD's configuration keys. The rest differs by release, and is left for LXD to
	// validate.
	namespaces = []string{
		"agent", "boot", "cloud-init", "cluster", "environment", "limits", "linux", "migration",
		"nvidia", "placement", "raw", "security", "snapshots", "ubuntu_pro", "user",
	}
	deviceTypes = []string{
		"disk", "gpu", "infiniband", "nic", "none", "pci", "proxy", "tpm", "unix-block", "unix-char", "unix-hotplug", "usb",
	}
)

// Read reads what lxc profile show prints, or a charm's lxd-profile.yaml. If name
// is empty, the profile keeps its own, or else takes the file's. The error is a document.Mistakes.
func Read(path, name string) (Profile, error) {
	var mistakes document.Mistakes
	docs, ok := document.Load(path, MaxSize, &mistakes)
	file := document.Position{File: document.Name(path)}
	switch {
	case !ok:
		return Profile{}, mistakes.Err()
	case len(docs) == 0:
		return Profile{}, document.Mistakes{{Position: file, Message: "there is no profile in it"}}
	case len(docs) > 1:
		mistakes.Add(docs[1].At, "a second profile starts here: put each in a file of its own")
	}
	p := decode(docs[0], &mistakes)
	p.Name = cmp.Or(strings.TrimSpace(name), defaultName(p.Name, path))
	if p.Name == "" {
		mistakes.Add(file, "the profile has no name that LXD would take: give it one")
	} else if len(mistakes) == 0 {
		mistakes.AddError(file, p.Validate())
	}
	return p, mistakes.Err()
}

func defaultName(own, path string) string {
	stem := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	switch {
	case namePattern().MatchString(own):
		return own
	case namePattern().MatchString(stem) && !strings.EqualFold(stem, "lxd-profile"): // every charm's is called that
		return stem
	}
	return ""
}

func decode(doc *document.Node, mistakes *document.Mistakes) (p Profile) {
	for _, field := range mistakes.Fields(doc, "a profile") {
		switch key := strings.ToLower(strings.TrimSpace(field.Key)); key {
		case "name":
			p.Name = mistakes.Text(field.Value, key)
		case "description":
			p.Description = mistakes.Text(field.Value, key)
		case "config":
			p.Config = decodeOptions(field.Value, key, p.Config, checkKey, mistakes)
		case "devices":
			for _, entry := range mistakes.Fields(field.Value, key) {
				name := strings.TrimSpace(entry.Key)
				device := decodeOptions(entry.Value, "device "+name, nil, func(string) error { return nil }, mistakes)
				mistakes.AddError(entry.At, checkDevice(name, device))
				if p.Devices == nil {
					p.Devices = map[string]Device{}
				}
				p.Devices[name] = device
			}
		default:
			if !slices.Contains(shownKeys, key) {
				mistakes.Add(field.At, "unknown key %.60q%s: a profile has name, description, config and devices", field.Key, spelling.Hint(key, fileKeys))
			}
		}
	}
	return p
}

func decodeOptions(n *document.Node, what string, options map[string]string, check func(key string) error, mistakes *document.Mistakes) map[string]string {
	for _, field := range mistakes.Fields(n, what) {
		key := strings.TrimSpace(field.Key)
		value := mistakes.Text(field.Value, key)
		switch _, twice := options[key]; {
		case twice:
			mistakes.Add(field.At, "%s has %q twice", what, key)
			continue
		case value == "" || strings.HasPrefix(key, MarkPrefix): // LXD keeps no empty value
			continue
		case field.Value.Kind == document.Bool && !inNamespace(key, "environment", "user"):
			value = fmt.Sprint(isTrue(value) || strings.EqualFold(value, "y"))
		case strings.Contains(field.Value.Text, "\n"):
			value = field.Value.Text
		}
		mistakes.AddError(field.At, check(key))
		if options == nil {
			options = map[string]string{}
		}
		options[key] = value
	}
	return options
}

// Validate checks what an operator's profile must satisfy, whichever way it arrives.
func (p *Profile) Validate() error {
	errs := []error{CheckName(p.Name)}
	switch text, err := json.Marshal(p); {
	case err != nil:
		return fmt.Errorf("profile %.80q is not UTF-8 text", p.Name)
	case len(text) > MaxSize:
		return fmt.Errorf("profile %.80q is over the limit of %d MiB", p.Name, MaxSize>>20)
	case len(p.Config)+len(p.Devices) == 0:
		errs = append(errs, fmt.Errorf("profile %s has no config and no devices, so it would do nothing", p.Name))
	}
	for key := range p.Config {
		errs = append(errs, checkKey(key))
	}
	for name, device := range p.Devices {
		errs = append(errs, checkDevice(name, device))
	}
	return errors.Join(errs...)
}

func checkKey(key string) error {
	namespace, rest, _ := strings.Cut(key, ".")
	switch {
	case strings.HasPrefix(key, MarkPrefix):
		return fmt.Errorf("%.80q is one of berth's own marks", key)
	case rest == "" || !slices.Contains(namespaces, namespace):
		return fmt.Errorf("%.80q is not a setting of an LXD profile%s", key, spelling.Hint(strings.ToLower(namespace), namespaces))
	case inNamespace(key, "security", "raw", "linux") && !inNamespace(key, "linux.sysctl") && key != strings.ToLower(key):
		return fmt.Errorf("LXD reads %.80q only in lower case", key)
	}
	return nil
}

func checkDevice(name string, device Device) error {
	switch kind := device["type"]; {
	case name == "":
		return errors.New("a device has no name")
	case kind == "":
		return fmt.Errorf("device %.80s has no type", name)
	case !slices.Contains(deviceTypes, kind):
		return fmt.Errorf("device %.80s: %.80q is not a type of LXD device%s", name, kind, spelling.Hint(strings.ToLower(kind), deviceTypes))
	}
	return nil
}
