package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/format/ansible/hosts"
	"github.com/berth-project/berth/provider/format/recognize"
	"github.com/berth-project/berth/provider/source/manual"
	"github.com/berth-project/berth/provider/source/manual/ssh"
)

// addInventories adds the hosts of Ansible inventories to the targets.
func (e *enlistRun) addInventories() (notices []string, err error) {
	read, err := hosts.Read(e.inventories, func(text []byte, documents []*document.Node) string {
		if kind := recognize.File(text, documents); kind != recognize.Ansible {
			return string(kind)
		}
		return ""
	})
	if err != nil {
		return nil, err
	}
	selected, notices, err := read.Select(e.only)
	if err != nil {
		return nil, err
	}
	if len(selected) == 0 {
		return notices, errors.New("the inventory has no host to reach over SSH, or --only leaves none")
	}
	var mistakes document.Mistakes
	var aliases []string
	e.PerHost, e.names = map[ssh.Target]manual.Labels{}, map[ssh.Target]string{}
	for _, h := range selected {
		target := ssh.Target{User: h.User, Host: h.Address, Port: h.Port}
		labels := manual.Labels{Zone: h.Zone, Domains: h.Domains, Tags: h.Tags}
		// A port or a user in ansible_host would pass for one of their own.
		if parsed, err := ssh.ParseTarget(target.String()); err != nil || parsed != target {
			mistakes.Add(h.At, "host %.80q: ssh cannot take %.80q: a name or user has letters, digits, dots, hyphens and underscores, and a port is 1 to 65535", h.Name, target)
		}
		if invalid, found := errors.AsType[document.Mistakes](validateLabels(h.Name, labels)); found {
			mistakes.Add(h.At, "%s", invalid[0].Message)
		}
		if len(mistakes) > document.MaxMistakes {
			break
		}
		if first, taken := e.names[target]; taken {
			aliases = append(aliases, h.Name+" (as "+first+")")
			continue
		}
		e.targets = append(e.targets, target)
		e.PerHost[target], e.names[target] = labels, h.Name
	}
	if len(aliases) > 0 {
		notices = append(notices, "hosts that are left out, since they are reached just as another is: "+spelling.And(aliases))
	}
	return notices, mistakes.Err()
}

func validateLabels(name string, labels manual.Labels) error {
	if labels.Zone == "" && labels.Domains == nil && labels.Tags == nil {
		return nil
	}
	return inventory.Validate([]inventory.Machine{{Name: name, Zone: labels.Zone, Domains: labels.Domains, Tags: labels.Tags}})
}

// checkNotFiles refuses an inventory or a fleet given as a host, or with -i, which is Ansible's flag for an inventory and ssh's for a key.
func checkNotFiles(args, identities []string) error {
	for _, path := range identities {
		if kindOfFile(path) == recognize.Ansible {
			return command.Usage("-i is for a private key: give an Ansible inventory with --inventory %s", path)
		}
	}
	for _, path := range args {
		switch kind := kindOfFile(path); {
		case kind == recognize.Ansible:
			return command.Usage("%s is an Ansible inventory: give it with --inventory %[1]s", path)
		// The output of a probe may well be saved under its host's name.
		case kind != "" && (kind != recognize.Fleet || strings.HasSuffix(path, ".yaml") || strings.HasSuffix(path, ".json")):
			return command.Usage("%s: %s", path, kind)
		}
	}
	return nil
}

func kindOfFile(path string) recognize.Kind {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || path == document.Stdin {
		return ""
	}
	text, _ := document.ReadText(path, hosts.MaxBytes) // a file that cannot be read is of no kind
	documents, _ := document.Parse(path, text, new(document.Mistakes))
	return recognize.File(text, documents)
}

// listHosts prints the hosts that would be worked on.
func (a *app) listHosts(e *enlistRun) error {
	listed := make([]view.HostToEnlist, len(e.targets))
	for i, target := range e.targets {
		listed[i] = view.HostToEnlist{Host: target.String(), Name: e.names[target], Labels: e.LabelsOf(target)}
	}
	return a.print(map[string][]view.HostToEnlist{"hosts": listed}, func(printer *view.Printer) { printer.HostsToEnlist(listed) })
}
