package hosts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
)

// Host is how to reach a host of an inventory, and where it stands. What is empty is not given.
type Host struct {
	Name string
	At   document.Position
	// Address is its ansible_host, or else its name.
	Address, User, Port string
	// Zone, Domains and Tags are its berth_zone, berth_domains and berth_tags.
	Zone    string
	Domains inventory.Domains
	Tags    []string
}

// sshConnections are the values of ansible_connection for a host that has a shell behind SSH.
var sshConnections = []string{"", "ssh", "smart", "paramiko", "paramiko_ssh"}

// unusedVariables change how Ansible logs in. berth leaves that to the ssh config.
var unusedVariables = []string{
	"ansible_ssh_private_key_file", "ansible_private_key_file", "ansible_ssh_common_args", "ansible_ssh_extra_args", "ansible_ssh_args",
	"ansible_password", "ansible_ssh_pass", "ansible_become_password", "ansible_become_pass",
}

// Select returns the hosts that Ansible would reach over SSH, given a pattern as its --limit, with notices for
// the operator. An empty pattern selects all. A mistake in their variables is a document.Mistakes.
func (inv *Inventory) Select(pattern string) (selected []Host, notices []string, err error) {
	chosen, err := inv.matching(pattern)
	if err != nil {
		return nil, nil, err
	}
	r := hostReader{resolver: resolver{inv.groups, map[string][]definition{}}}
	var others, unused []string
	for _, h := range chosen {
		if len(r.mistakes) > document.MaxMistakes {
			break
		}
		r.host = h
		connection := strings.TrimPrefix(r.first("ansible_connection"), "ansible.builtin.")
		if !slices.Contains(sshConnections, connection) {
			others = append(others, fmt.Sprintf("%s (%.40s)", h.name, connection))
			continue
		}
		selected = append(selected, r.read())
		for _, name := range unusedVariables {
			if !slices.Contains(unused, name) && r.lookup(h, name) != nil {
				unused = append(unused, name)
			}
		}
	}
	notices = slices.Clone(inv.notices)
	if len(others) > 0 {
		notices = append(notices, "hosts that are left out, since their ansible_connection is not SSH: "+spelling.And(others))
	}
	if len(unused) > 0 {
		notices = append(notices, "berth does not use "+spelling.And(unused)+": it takes keys and jump hosts from your ssh config or --identity, and no password")
	}
	return selected, notices, r.mistakes.Err()
}

// hostReader reads the variables of one host after another.
type hostReader struct {
	resolver
	host     *host
	mistakes document.Mistakes
	entries  int // in all lists so far
	domains  inventory.DomainsPool
}

func (r *hostReader) read() Host {
	// The older names, with ssh in them, come first in Ansible too.
	h := Host{
		Name: r.host.name, At: r.host.at,
		Address: cmp.Or(r.first("ansible_ssh_host", "ansible_host"), r.host.name),
		User:    r.first("ansible_ssh_user", "ansible_user"),
		Port:    r.first("ansible_ssh_port", "ansible_port"),
		Zone:    r.first("berth_zone"),
		Tags:    r.list("berth_tags"),
	}
	domains, err := inventory.ParseDomains(r.list("berth_domains")...)
	if err == nil {
		domains, err = domains.Normalized()
	}
	r.check("berth_domains", r.lookup(r.host, "berth_domains"), err)
	h.Domains = r.domains.Share(domains)
	return h
}

func (r *hostReader) check(name string, value *document.Node, err error) {
	if err != nil {
		r.mistakes.Add(value.At, "host %.80q: cannot read %s: %v", r.host.name, name, err)
	}
}

// first gives the text of the first of some variables that the host has.
func (r *hostReader) first(names ...string) string {
	for _, name := range names {
		if value := r.lookup(r.host, name); !value.IsNull() {
			text, err := r.text(r.host, value)
			if len(text) > inventory.MaxNameLength {
				text, err = "", fmt.Errorf("it is over the limit of %d bytes", inventory.MaxNameLength)
			}
			r.check(name, value, err)
			return text
		}
	}
	return ""
}

// list reads a list, a text with commas, or a mapping, whose entries it gives as KEY=VALUE.
func (r *hostReader) list(name string) (entries []string) {
	value := r.lookup(r.host, name)
	if value.IsNull() || r.entries > MaxValues {
		return nil
	}
	// In INI, a list or a mapping is a Python literal, which reads as YAML.
	parsed := value
	if text := value.Text; len(text) <= inventory.MaxNoteLength && (strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "{{")) {
		if documents, _ := document.Parse("", []byte(text), new(document.Mistakes)); len(documents) == 1 {
			parsed = documents[0]
		}
	}
	add := func(prefix string, item *document.Node) {
		text, err := r.text(r.host, item)
		r.check(name, value, err)
		entries = append(entries, inventory.SplitList(prefix+text)...)
	}
	for _, f := range parsed.Fields {
		add(f.Key+"=", f.Value)
	}
	if parsed.Kind != document.Map {
		for _, item := range document.OneOrMore(parsed) {
			add("", item)
		}
	}
	r.entries += max(len(entries), len(parsed.Items))
	if r.entries > MaxValues {
		r.mistakes.Add(value.At, "the hosts are over the limit of %d tags and domains in all", MaxValues)
	}
	return entries
}
