// Package hosts reads an Ansible inventory, in INI or YAML, as a list of hosts to reach over SSH.
package hosts

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
)

// The limits of the inventories that are read together.
const (
	MaxBytes  = 32 << 20 // of all files, with group_vars and host_vars
	MaxHosts  = inventory.MaxMachines
	MaxGroups = 100_000
	// MaxListings counts a host once for each time that a group lists it.
	MaxListings = 2_000_000
	// MaxValues counts the variables that are set, and apart from them the entries in all hosts' tags and domains.
	MaxValues = 2_000_000
)

// The groups that every inventory has.
const (
	groupAll       = "all"
	groupUngrouped = "ungrouped"
)

// variables are those of one place: a host's line, a group's section or a file.
type variables map[string]*document.Node

type host struct {
	name   string
	at     document.Position
	groups []*group
	// variables are in rising order of precedence. The hosts of a range share theirs.
	variables []variables
}

type group struct {
	name              string
	at                document.Position
	declared          bool // false while it has only been named as a child, or given variables
	hosts             []*host
	parents, children []*group
	// own are its variables in the inventory, and filed those in group_vars, which outrank any group's own.
	own, filed variables
	// rank orders groups by the precedence of their variables.
	rank int
}

// Inventory is the hosts and groups of some files.
type Inventory struct {
	hosts       []*host
	groups      []*group // parents first, once the files are read
	hostsByName map[string]*host
	groupByName map[string]*group
	listings    int
	values      int
	lastChild   document.Position // where a group was last made another's child
	bytesLeft   int64
	// overLimit is set once a limit is passed, after which nothing more is read.
	overLimit bool
	mistakes  document.Mistakes
	notices   []string
}

// Refuser says why a file is not an inventory, if it knows the file as something else. documents is nil if the text is not YAML.
type Refuser func(text []byte, documents []*document.Node) string

// Read reads files or folders as Ansible does when each is given with -i, but runs no script or plugin.
// A path may be document.Stdin. The error is document.Mistakes.
func Read(paths []string, refuse Refuser) (*Inventory, error) {
	inv := &Inventory{hostsByName: map[string]*host{}, groupByName: map[string]*group{}, bytesLeft: MaxBytes}
	inv.group(groupAll, document.Position{}).declared = true
	inv.group(groupUngrouped, document.Position{}).declared = true
	var folders []string
	for _, path := range paths {
		folder := filepath.Dir(path)
		if info, err := os.Stat(path); err == nil && info.IsDir() && path != document.Stdin {
			folder = path
			inv.walk(path, isInventoryFile, func(file string) { inv.readFile(file, refuse) })
		} else {
			inv.readFile(path, refuse)
		}
		if path != document.Stdin && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	if len(inv.mistakes) == 0 {
		inv.linkGroups()
		for _, folder := range folders {
			inv.readVariableFiles(folder)
		}
	}
	return inv, inv.mistakes.Err()
}

// isInventoryFile passes over what Ansible does in a folder, except for .ini files.
func isInventoryFile(name string, _ bool) bool {
	ignored := []string{".pyc", ".pyo", ".swp", ".bak", ".rpm", ".md", ".txt", ".rst", ".orig", ".cfg", ".retry"}
	return !slices.Contains(ignored, filepath.Ext(name)) && !slices.Contains([]string{groupVars, hostVars, "vars_plugins"}, name)
}

// walk visits the regular files below a folder in the order of their names, without hidden files, backups and links to folders.
func (inv *Inventory) walk(folder string, wanted func(name string, isFolder bool) bool, visit func(path string)) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		inv.mistakes.Add(document.Position{File: folder}, "cannot read the folder: %v", errors.Unwrap(err))
	}
	for _, entry := range entries {
		name, path := entry.Name(), folder+string(filepath.Separator)+entry.Name()
		if inv.stopped() || strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") || !wanted(name, entry.IsDir()) {
			continue
		}
		if entry.IsDir() {
			inv.walk(path, wanted, visit)
		} else if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			visit(path)
		} else {
			inv.notices = append(inv.notices, path+" is not read: it is no regular file")
		}
	}
}

func (inv *Inventory) stopped() bool {
	return inv.overLimit || len(inv.mistakes) > document.MaxMistakes
}

func (inv *Inventory) refuseOverLimit(at document.Position, limit int, what string) {
	if !inv.overLimit {
		inv.mistakes.Add(at, "the inventory is over the limit of %d %s", limit, what)
	}
	inv.overLimit = true
}

func (inv *Inventory) readText(path string) (text []byte, ok bool) {
	text, err := document.ReadText(path, MaxBytes)
	inv.mistakes.AddError(document.Position{}, err)
	inv.bytesLeft -= int64(len(text))
	if inv.bytesLeft < 0 {
		inv.refuseOverLimit(document.Position{File: document.Name(path)}, MaxBytes>>20, "MiB")
	}
	return text, err == nil && !inv.overLimit
}

const vaultPrefix = "$ANSIBLE_VAULT;"

// askAnsible ends the message for an inventory that only Ansible can read.
const askAnsible = "have Ansible list it: ansible-inventory -i FILE --list | berth enlist --inventory -"

func (inv *Inventory) readFile(path string, refuse Refuser) {
	text, ok := inv.readText(path)
	if !ok {
		return
	}
	at := document.Position{File: document.Name(path)}
	var documents []*document.Node
	var syntax document.Mistakes
	structured := isYAML(text)
	if structured {
		documents, _ = document.Parse(at.File, text, &syntax)
	}
	switch reason := refuse(text, documents); {
	case reason != "":
		inv.mistakes.Add(at, "%s", reason)
	case bytes.HasPrefix(text, []byte(vaultPrefix)):
		inv.mistakes.Add(at, "it is encrypted, so %s", askAnsible)
	case isScript(path, text):
		inv.mistakes.Add(at, "berth runs no inventory script, so %s", askAnsible)
	case structured:
		inv.mistakes = append(inv.mistakes, syntax...)
		for _, root := range documents {
			inv.readYAML(root)
		}
	default:
		inv.readINI(at.File, string(text))
	}
}

func isScript(path string, text []byte) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&0o111 != 0 && bytes.HasPrefix(text, []byte("#!"))
}

// group returns the group of a name, and makes it if need be.
func (inv *Inventory) group(name string, at document.Position) *group {
	g := inv.groupByName[name]
	if g == nil {
		g = &group{name: name, at: at, own: variables{}}
		inv.groupByName[name] = g
		inv.groups = append(inv.groups, g)
	}
	if len(inv.groups) > MaxGroups {
		inv.refuseOverLimit(at, MaxGroups, "groups")
	}
	return g
}

func (inv *Inventory) addChild(parent, child *group, at document.Position) {
	parent.children = append(parent.children, child)
	child.parents = append(child.parents, parent)
	inv.lastChild = at
	inv.countListing(at)
}

func (inv *Inventory) countListing(at document.Position) {
	inv.listings++
	if inv.listings > MaxListings {
		inv.refuseOverLimit(at, MaxListings, "hosts and children in all its groups")
	}
}

// addHosts adds to a group the hosts of a pattern such as node[01:20]:2222.
func (inv *Inventory) addHosts(g *group, pattern string, vars variables, at document.Position) {
	names, port, err := expand(pattern)
	if err != nil {
		inv.mistakes.Add(at, "%.80q: %v", pattern, err)
		return
	}
	var portOnly variables
	if port != "" {
		portOnly = variables{"ansible_port": document.NewString(port, at)}
	}
	for _, name := range names {
		h := inv.hostsByName[name]
		if h == nil {
			h = &host{name: name, at: at}
			inv.hostsByName[name] = h
			inv.hosts = append(inv.hosts, h)
			// Ansible takes such a port only where it first meets the host.
			h.addVariables(portOnly)
		}
		h.addVariables(vars)
		h.groups = append(h.groups, g)
		g.hosts = append(g.hosts, h)
		inv.countListing(at)
		if len(inv.hosts) > MaxHosts {
			inv.refuseOverLimit(at, MaxHosts, "hosts")
		}
		if inv.overLimit {
			return
		}
	}
}

func (inv *Inventory) setVariable(vars variables, name string, value *document.Node) {
	vars[name] = value
	inv.values++
	if inv.values > MaxValues {
		inv.refuseOverLimit(value.At, MaxValues, "variables")
	}
	if lower := strings.ToLower(name); lower != name && (strings.HasPrefix(lower, "ansible_") || strings.HasPrefix(lower, "berth_")) {
		inv.noticeAt(value.At, "%.60s is passed over: only %.60s, in lower case, has a meaning", name, lower)
	}
}

func (h *host) addVariables(vars variables) {
	if len(vars) > 0 {
		h.variables = append(h.variables, vars)
	}
}

func (inv *Inventory) noticeAt(at document.Position, format string, args ...any) {
	const maxNotices = 20
	if len(inv.notices) < maxNotices {
		inv.notices = append(inv.notices, at.String()+": "+fmt.Sprintf(format, args...))
	} else if len(inv.notices) == maxNotices {
		inv.notices = append(inv.notices, at.String()+": from here on, what is passed over is not listed")
	}
}
