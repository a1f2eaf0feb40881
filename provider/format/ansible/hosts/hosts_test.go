package hosts_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/fuzztest"
	"github.com/berth-project/berth/provider/format/ansible/hosts"
)

func refuseNothing([]byte, []*document.Node) string { return "" }

// list reads the first of some files, given as paths and texts, and gives its hosts and notices, or its error.
func list(t *testing.T, pattern string, files ...string) string {
	t.Helper()
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		if err := os.MkdirAll(filepath.Dir(files[i]), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(files[i], []byte(files[i+1]), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	first, _, _ := strings.Cut(files[0], "/")
	inventory, err := hosts.Read([]string{first}, refuseNothing)
	if err != nil {
		return err.Error()
	}
	selected, notices, err := inventory.Select(pattern)
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, h := range selected {
		login := strings.Trim(h.User+"@"+h.Address, "@") + strings.TrimSuffix(":"+h.Port, ":")
		words = append(words, strings.Fields(login+" "+h.Zone+" "+h.Domains.String()+" "+strings.Join(h.Tags, "+"))...)
	}
	return strings.Join(append(words, notices...), " ")
}

func TestHosts(t *testing.T) {
	for text, want := range map[string]string{
		"a\r\n; note\r\n[g] # note\r\nb:2222 ansible_user='me' # note\r\n":                                       "a me@b:2222",
		"n[08:10]\nr[a:b][0:2:2]\n[2001:db8::1]:22":                                                              "n08 n09 n10 ra0 ra2 rb0 rb2 2001:db8::1:22",
		"[g]\na\n[g:vars]\nansible_user = u # note\nansible_port=\"22\"":                                         "u@a:22",
		"a ansible_host=\"{{ inventory_hostname }}.{{ d }}\" d=example":                                          "a.example",
		"a berth_zone=z berth_tags=\"['x', 'y']\" berth_domains=rack=r1":                                         "a z rack=r1 x+y",
		"g: {hosts: {a: {berth_tags: 'x,y', berth_domains: {Rack: 1}}}}":                                         "a rack=1 x+y",
		"---\nall:\n  vars: {ansible_user: u}\n  children:\n    g:\n      hosts:\n        n[1:2]:\n":             "u@n1 u@n2",
		`{"_meta": {"hostvars": {"a": {"ansible_port": 2}}}, "all": {"children": ["g"]}, "g": {"hosts": ["a"]}}`: "a:2",
		"a\nlocalhost ansible_connection=local":                                                                  "a hosts that are left out, since their ansible_connection is not SSH: localhost (local)",
		"a ansible_password=secret":                                                                              "a berth does not use ansible_password: it takes keys and jump hosts from your ssh config or --identity, and no password",
		"a ANSIBLE_USER=u":                                                                                       "a f:1: ANSIBLE_USER is passed over: only ansible_user, in lower case, has a meaning",
		"g: {hosts: a, host: b}":                                                                                 `a f:1: "host" is passed over: a group has only hosts, children and vars`,
	} {
		if got := list(t, "", "f", text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"a\nn[5:1]":                         `f:2: "n[5:1]": write a range as`,
		"n[1:2":                             `f:1: "n[1:2": write a range as`,
		"n[01:100]":                         `f:1: "n[01:100]": a range with leading zeros`,
		"n[0:999][0:999]":                   `f:1: "n[0:999][0:999]": that is over the limit of 250000 hosts`,
		"a[1:200000]\nb[1:200000]":          "f:2: the inventory is over the limit of 250000 hosts",
		"[my group]\na":                     `f:1: "[my group]" is not a section`,
		"a ansible_password=two words":      "f:1: write a variable as NAME=VALUE",
		"a x='1":                            "f:1: a quote is left open",
		"[web]\na\n[wbe:vars]\nx=1":         "f:3: there is no section [wbe]",
		"[a:children]\nb\n[b:children]\na":  `f:2: the group "b" is among its own children`,
		"[a:children]\nall":                 `f:1: the group "a" is among its own children`,
		"a ansible_host='{{ x | lower }}'":  `f:1: host "a": cannot read ansible_host: it needs Ansible's templates`,
		"a ansible_host='{{ x }}'":          `f:1: host "a": cannot read ansible_host: it needs the variable x`,
		"a ansible_host='{{ansible_host}}'": `f:1: host "a": cannot read ansible_host: it refers to itself`,
		"g: {hosts: {a: {ansible_user: !vault '$ANSIBLE_VAULT;1.1'}}}": `f:1: host "a": cannot read ansible_user: it is encrypted`,
		"plugin: netbox.netbox.nb_inventory":                           "f:1: berth runs no inventory plugin",
		"#!/bin/sh\necho {}":                                           "f: berth runs no inventory script",
		"- hosts: all":                                                 "f:1: an inventory is a mapping of groups",
	} {
		if got := list(t, "", "f", text); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

const groups = "lone\n[web]\nw[1:3]\n[db]\nd1\nw3\n[prod:children]\nweb\ndb\n"

func TestPatterns(t *testing.T) {
	for pattern, want := range map[string]string{
		"prod": "w1 w2 w3 d1", "ungrouped,db": "lone w3 d1", "web:&db": "w3", "!web": "lone d1", "!w2, w*": "w1 w3", "~.1": "w1 d1",
		"prod,!wbe": `no group or host of the inventory matches "wbe": the groups are all, prod, ungrouped, db and web`,
	} {
		if got := list(t, pattern, "f", groups); got != want {
			t.Errorf("%q: got %s, want %s", pattern, got, want)
		}
	}
}

func TestPrecedenceInAFolder(t *testing.T) {
	got := list(t, "",
		"d/hosts", groups+"[prod:vars]\nansible_user=parent\n[web:vars]\nansible_user=child\nansible_port=1\n",
		"d/more.yml", "web: {hosts: {w1: {ansible_port: 2}, w2: {ansible_port: 2}}}",
		"d/README.md", "not an inventory",
		"d/group_vars/all/main.yml", "ansible_port: 3",
		"d/group_vars/all/vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n00",
		"d/host_vars/w2.yaml", "ansible_port: 4",
	)
	if want := "lone:3 child@w1:2 child@w2:4 child@w3:3 parent@d1:3 d/group_vars/all/vault.yml: it is encrypted, and is not read"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// With a walk up the groups for each host, this would take minutes.
func TestManyHostsBelowManyGroups(t *testing.T) {
	var text strings.Builder
	text.WriteString("[g0]\nn[1:50000]\n[g20000:vars]\nansible_user=u\n")
	for i := range 20000 {
		fmt.Fprintf(&text, "[g%d:children]\ng%d\n", i+1, i)
	}
	if got := list(t, "g20000", "f", text.String()); strings.Count(got, "u@n") != 50000 {
		t.Errorf("got %.80s", got)
	}
}

func FuzzInventory(f *testing.F) {
	seeds := []string{
		groups + "[db:vars]\nansible_host='{{ x }}'\nx=y\nberth_domains={'rack': 1}\n",
		"all: {vars: {berth_tags: [a]}, children: {web: {hosts: {'w[a:c]:22': {ansible_user: u}}}, db: {children: web}}}",
	}
	fuzztest.Documents(f, seeds, func(t *testing.T, text string) {
		inventory, err := hosts.Read([]string{fuzztest.File(t, text)}, refuseNothing)
		if fuzztest.HasMistakes(t, err) {
			return
		}
		selected, _, err := inventory.Select("")
		if fuzztest.HasMistakes(t, err) {
			return
		}
		seen := map[string]bool{}
		for _, h := range selected {
			if seen[h.Name] || h.Address == "" || h.At.Line == 0 {
				t.Fatalf("a host is repeated, or has no address or line: %+v", h)
			}
			seen[h.Name] = true
		}
		if all, _, err := inventory.Select("all"); len(all) != len(selected) || err != nil {
			t.Fatalf("the group all has %d of %d hosts (%v)", len(all), len(selected), err)
		}
	})
}
