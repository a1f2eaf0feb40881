//go:build integration

package formats_test

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/format/ansible/hosts"
)

const handWrittenINI = `; comments of both kinds
lone.example:2200
192.0.2.[1:3]
[2001:db8::1]:2222
2001:db8::[a:c]
[web]   # front
w[08:11].example ansible_user="deploy" note='two words' # a comment
r[a:c]-n[0:4:2]:2022
[db]
w09.example ansible_port=2201
lone.example:9
old ansible_ssh_host=192.0.2.9 ansible_host=192.0.2.10 ansible_ssh_user=root ansible_ssh_port=23
[prod:children]
web
db
[prod:vars]
ansible_user = 'ops'
ansible_port=24 # a comment
[all:vars]
berth_zone=az1
`

const handWrittenYAML = `all:
  vars: &common {ansible_user: ops}
  hosts: {lone.example: }
  children:
    prod:
      vars: {ansible_port: 24}
      children:
        web:
          hosts:
            w[08:11].example: {ansible_user: deploy}
            "r[a:c]:2022":
        db: {hosts: w09.example, vars: {<<: *common, ansible_port: "25", ansible_group_priority: 5}}
db:
  hosts: {extra: {ansible_host: 192.0.2.9, berth_zone: az2}}
`

// randomInventory gives the files of groups in several layers, with variables in each place that can have them.
func randomInventory(seed uint64) map[string]string {
	random := rand.New(rand.NewPCG(seed, 0))
	files := map[string]string{}
	assignments := func(form string) (text string) {
		for _, name := range []string{"ansible_user", "ansible_host", "berth_zone"} {
			if random.IntN(4) == 0 {
				text += fmt.Sprintf(form, name, fmt.Sprint("v", random.IntN(1000)))
			}
		}
		return text
	}
	const groups = 12
	names := append(strings.Fields("prod web db"), "g3", "g4", "g5", "g6", "g7", "g8", "g9", "g10", "g11")
	var sections []string
	for i, name := range names {
		text := "[" + name + "]\n"
		for range 4 {
			first := random.IntN(60)
			text += fmt.Sprintf("w[%02d:%02d]%s\n", first, first+random.IntN(3), assignments(" %s=%s"))
		}
		text += fmt.Sprintf("[%s:vars]\nansible_group_priority=%d\n%s[%[1]s:children]\n", name, 1+random.IntN(2), assignments("%s=%s\n"))
		for child := i + 1; child < groups; child++ {
			if random.IntN(5) == 0 {
				text += names[child] + "\n"
			}
		}
		sections = append(sections, text)
		if random.IntN(3) == 0 {
			files["group_vars/"+name+".yml"] = assignments("%s: %s\n")
		}
		files[fmt.Sprintf("host_vars/w%02d/vars.yml", random.IntN(60))] = assignments("%s: %s\n")
	}
	random.Shuffle(groups, func(i, j int) { sections[i], sections[j] = sections[j], sections[i] })
	files["hosts"] = "lone.example\n" + strings.Join(sections, "") + "[all:vars]\n" + assignments("%s=%s\n")
	files["group_vars/all"] = assignments("%s: %s\n")
	return files
}

func ansible(t *testing.T, program string, args ...string) []byte {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		rig.Missing(t, program)
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "ANSIBLE_HOME="+t.TempDir())
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v", program, args, err)
	}
	return out
}

// logins describes the hosts that berth selects, in the order of their names.
func logins(t *testing.T, path, pattern string) (described []string) {
	t.Helper()
	inventory, err := hosts.Read([]string{path}, func([]byte, []*document.Node) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	selected, _, err := inventory.Select(pattern)
	if err != nil {
		t.Fatal(err)
	}
	for _, h := range selected {
		described = append(described, fmt.Sprintf("%s %s@%s:%s %s", h.Name, h.User, h.Address, h.Port, h.Zone))
	}
	slices.Sort(described)
	return described
}

func TestInventoriesAreReadAsAnsibleReadsThem(t *testing.T) {
	cases := map[string]map[string]string{"ini": {"hosts": handWrittenINI}, "yaml": {"hosts": handWrittenYAML}}
	for seed := range uint64(6) {
		cases[fmt.Sprint("seed ", seed)] = randomInventory(seed)
	}
	for name, files := range cases {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			write := func(name, text string) string {
				path := filepath.Join(folder, name)
				if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
					t.Fatal(err)
				}
				return path
			}
			for name, text := range files {
				write(name, text)
			}
			path := filepath.Join(folder, "hosts")
			listing := ansible(t, "ansible-inventory", "-i", path, "--list")
			var listed struct {
				Meta struct {
					Variables map[string]map[string]any `json:"hostvars"`
				} `json:"_meta"`
			}
			if err := json.Unmarshal(listing, &listed); err != nil {
				t.Fatal(err)
			}
			for _, pattern := range []string{"all", "prod:ungrouped:!db", "w*,&web"} {
				var want []string
				// The first line counts the hosts.
				_, names, _ := strings.Cut(string(ansible(t, "ansible", "-i", path, "--list-hosts", pattern)), "\n")
				for host := range strings.FieldsSeq(names) {
					vars := listed.Meta.Variables[host]
					first := func(key string, otherwise any) any {
						return cmp.Or(vars["ansible_ssh_"+key], vars["ansible_"+key], otherwise)
					}
					want = append(want, fmt.Sprintf("%s %v@%v:%v %v", host, first("user", ""), first("host", host), first("port", ""), cmp.Or[any](vars["berth_zone"], "")))
				}
				slices.Sort(want)
				if got := logins(t, path, pattern); !slices.Equal(got, want) || len(want) == 0 {
					t.Errorf("%s:\ngot  %q\nwant %q", pattern, got, want)
				}
				if got := logins(t, write("listed/hosts.json", string(listing)), pattern); !slices.Equal(got, want) {
					t.Errorf("%s of Ansible's own list:\ngot  %q\nwant %q", pattern, got, want)
				}
			}
		})
	}
}
