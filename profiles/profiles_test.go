package profiles

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func read(t *testing.T, file, name, text string) (Profile, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), file)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path, name)
}

func parse(t *testing.T, name, text string) Profile {
	t.Helper()
	p, err := read(t, "p.yaml", name, text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestRead(t *testing.T) {
	want := Profile{
		Name:    "lab",
		Config:  map[string]string{"security.nesting": "true", "raw.lxc": "a=1\nb=2\n", "environment.DEBUG": "no"},
		Devices: map[string]Device{"tun": {"type": "unix-char", "path": "/dev/net/tun", "mode": "0660"}},
	}
	const body = "config:\n  security.nesting: True\n  environment.DEBUG: no\n  raw.lxc: |\n    a=1\n    b=2\n  limits.cpu:\n  user.berth.profile: lab\n" +
		"devices:\n  tun: {type: unix-char, path: /dev/net/tun, mode: 0660}\n"
	for what, c := range map[string]struct{ file, name, text string }{
		"as lxc shows it":        {"x.yaml", "", body + "name: lab\nused_by: [/1.0/instances/c1]\nproject: default\n"},
		"a charm's":              {"lxd-profile.yaml", "lab", "name: other\n" + body},
		"named by its file":      {"lab.yaml", "", "name: juju-##MODEL##\n" + body},
		"as Windows saves files": {"lab.yml", "", "\uFEFF" + strings.ReplaceAll(body, "\n", "\r\n")},
	} {
		if got, err := read(t, c.file, c.name, c.text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", what, got, err)
		}
	}
}

func TestReadMistakes(t *testing.T) {
	const nesting = "config: {security.nesting: true}\n"
	for text, want := range map[string]string{
		"":                                       "no profile in it",
		nesting:                                  "has no name",
		nesting + "name: Default":                "LXD's own",
		nesting + "name: kvm":                    "built in",
		nesting + "name: a\n---\n" + nesting:     "a second profile",
		"name: a":                                "would do nothing",
		"name: a\nconfg: {}":                     `:2: unknown key "confg"`,
		"name: a\nconfig: [x]":                   "must be a mapping",
		"name: a\nconfig: {volatile.uuid: x}":    "not a setting",
		"name: a\nconfig: {security.Nesting: 1}": "lower case",
		"name: a\ndevices: {d: {path: /x}}":      "device d has no type",
		"name: a\ndevices: {d: {type: Disk}}":    "not a type of LXD device",
		strings.Repeat("#", MaxSize+1):           "over the limit",
	} {
		if _, err := read(t, "lxd-profile.yaml", "", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestPrivileges(t *testing.T) {
	for text, want := range map[string]bool{
		"config: {security.privileged: ON}":                                   true,
		"config: {security.privileged: false}":                                false,
		"config: {raw.idmap: both 0 0}":                                       true,
		"config: {security.syscalls.intercept.mount.allowed: ext4}":           true,
		"config: {security.syscalls.deny_default: false}":                     true,
		"config: {security.nesting: true, linux.kernel_modules: nbd}":         false,
		"devices: {d: {type: disk, source: /, path: /host}}":                  true,
		"devices: {d: {type: disk, source: /etc, pool: p, path: /host}}":      true,
		"devices: {d: {type: disk, source: data, pool: p, path: /data}}":      false,
		"devices: {d: {type: disk, path: /, pool: p}}":                        false,
		"devices: {d: {type: unix-block, path: /dev/sda}}":                    true,
		"devices: {d: {type: unix-char, path: /dev/fuse}}":                    false,
		"devices: {d: {type: unix-char, path: /dev/kvm, source: /dev/mem}}":   true,
		"devices: {d: {type: unix-char, path: /dev/kvm, major: 1, minor: 1}}": true,
		"devices: {d: {type: proxy, connect: 'unix:/run/x'}}":                 true,
		"devices: {d: {type: nic, nictype: physical, parent: eno1}}":          true,
		"devices: {d: {type: nic, network: lxdbr0}}":                          false,
		"devices: {d: {type: pci, address: '0000:01:00.0'}}":                  true,
	} {
		if p := parse(t, "p", text); (p.CheckPrivileges() != nil) != want {
			t.Errorf("%s: privileges are %q", text, p.Privileges())
		}
	}
}

func TestBuiltinsAreSafeTogether(t *testing.T) {
	for _, p := range Builtin() {
		if err := p.CheckPrivileges(); err != nil {
			t.Error(err)
		}
	}
	if conflicts := Conflicts(Builtin(), false); conflicts != nil {
		t.Error(conflicts)
	}
	if got := Conflicts(Builtin(), true); len(got) != len(Builtin()) {
		t.Errorf("on a VM: %q", got)
	}
}

func TestNeeds(t *testing.T) {
	p := parse(t, "p", "config: {linux.kernel_modules: 'nbd, openvswitch,ip_tables'}\ndevices: {k: {type: unix-char, source: /dev/kvm}}")
	if got := p.Features(); !slices.Equal(got, []string{"kvm", "openvswitch"}) {
		t.Errorf("features are %q", got)
	}
	if got := p.UncheckedModules(); !slices.Equal(got, []string{"ip_tables", "nbd"}) {
		t.Errorf("unchecked modules are %q", got)
	}
	p = parse(t, "p", "devices: {k: {type: unix-char, path: /dev/kvm, required: false}}")
	if len(p.Features()) > 0 {
		t.Errorf("an optional device needs %q", p.Features())
	}
}

func TestClashes(t *testing.T) {
	for _, c := range []struct{ a, b, want string }{
		{"config: {limits.cpu: 1}", "config: {limits.cpu: 2}", "limits.cpu"},
		{"config: {security.nesting: '1'}", "config: {security.nesting: true}", ""},
		{"config: {linux.kernel_modules: a}", "config: {linux.kernel_modules: b}", ""},
		{"devices: {eth0: {type: nic, network: a}}", "devices: {eth0: {type: nic, network: b}}", "device eth0"},
		{"devices: {x: {type: disk, path: /d/, source: /a}}", "devices: {y: {type: disk, path: /d, source: /b}}", "the disk at /d"},
		{"devices: {k: {type: unix-char, path: /dev/kvm}}", "devices: {k: {type: unix-char, path: /dev/kvm, mode: '0666'}}", ""},
	} {
		got := strings.Join(Conflicts([]Profile{parse(t, "a", c.a), parse(t, "b", c.b)}, false), "")
		if !strings.HasSuffix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s with %s: got %q, want %q", c.a, c.b, got, c.want)
		}
	}
}
