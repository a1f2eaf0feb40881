//go:build integration && linux

// Package operations_test runs templates' operations with the built berth, on hosts that run sshd, and with the real Ansible and Puppet.
package operations_test

import (
	"bufio"
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
)

func TestMain(m *testing.M) { rig.Main(m) }

// site is an operator's machine, with its state and ssh config, and the hosts around it.
type site struct {
	testing.TB
	net   *rig.Network
	dir   string
	hosts map[string]*rig.SSHHost
	// flags name the state or the server.
	flags []string
}

// newSite puts machines m1 and on in the inventory. berth logs in as ubuntu, who may use sudo.
func newSite(t testing.TB, machines int) *site {
	t.Helper()
	for _, program := range []string{"/usr/bin/ansible-playbook", "/usr/bin/puppet", "curl"} {
		if _, err := exec.LookPath(program); err != nil {
			rig.Missing(t, program+" (apt-get install ansible-core puppet-agent curl)")
		}
	}
	s := &site{TB: t, net: rig.NewNetwork(t), dir: t.TempDir(), hosts: map[string]*rig.SSHHost{}}
	fleet, known := "machines:\n", ""
	for i := range machines {
		h := s.net.AddHost(fmt.Sprint("m", i+1))
		// The host has a /var of its own, without the folders that the puppet package makes.
		h.Sh("mount -t tmpfs -o mode=755 own /opt; mkdir -p /var/lib/puppet /var/cache/puppet")
		s.hosts[h.Name] = h
		fleet += fmt.Sprintf("  - {name: %s, address: %s, ssh-user: ubuntu}\n", h.Name, h.Address)
		known += h.Address + " " + h.Key + "\n"
	}
	s.write("ssh_config", fmt.Sprintf("IdentityFile %s\nUserKnownHostsFile %s\nGlobalKnownHostsFile none\n", s.net.Key(), s.write("known_hosts", known)))
	s.flags = []string{"--state", filepath.Join(s.dir, "state")}
	s.berth("machines", "add", s.write("fleet.yaml", fleet))
	return s
}

func (s *site) write(name, text string) string {
	s.Helper()
	path := filepath.Join(s.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		s.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
	return path
}

func (s *site) argv(args ...string) []string {
	if args[0] == "apply" || args[0] == "release" {
		args = append(slices.Clip(args), "--yes", "--ssh-config", filepath.Join(s.dir, "ssh_config"))
	}
	return slices.Concat([]string{rig.Binary("berth")}, s.flags, args)
}

func (s *site) berth(args ...string) rig.Result {
	s.Helper()
	return s.exits(0, args...)
}

func (s *site) exits(code int, args ...string) rig.Result {
	s.Helper()
	got := s.net.Run(s.argv(args...)...)
	if got.Code != code {
		s.Fatalf("berth %q: exit code %d, want %d\n%s%s", args, got.Code, code, got.Stdout, got.Stderr)
	}
	return got
}

// report is what berth prints as JSON.
type report struct {
	Units   []provider.Unit `json:"units"`
	Steps   []provider.Step `json:"steps"`
	Outputs map[string]any  `json:"outputs"`
}

func (s *site) json(args ...string) (r report) {
	s.Helper()
	out := s.berth(append(args, "--format", "json")...).Stdout
	if err := json.Unmarshal([]byte(out), &r); err != nil {
		s.Fatalf("%v in %q", err, out)
	}
	return r
}

// hostOf is the host of a unit.
func (s *site) hostOf(unit string) *rig.SSHHost {
	s.Helper()
	for _, u := range s.json("status").Units {
		if u.Name == unit {
			return s.hosts[u.Machine]
		}
	}
	s.Fatalf("there is no unit %s", unit)
	return nil
}

func (s *site) same(what string, got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func (s *site) contains(text string, words ...string) {
	s.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			s.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

// startUntil starts berth, and returns when it has printed so many lines that hold a word. It is nil if berth ends first.
func (s *site) startUntil(word string, count int, args ...string) *exec.Cmd {
	s.Helper()
	cmd := s.net.Command(s.argv(args...)...)
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		s.Fatal(err)
	}
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.Contains(lines.Text(), word) {
			count--
		}
		if count == 0 {
			return cmd
		}
	}
	if err := cmd.Wait(); err != nil {
		s.Fatalf("berth %q: %v", args, err)
	}
	return nil
}

func kill(cmd *exec.Cmd) {
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}

// template writes one whose node app is on some hosts, and has the operations that are given as YAML. files are pairs of a name and a text.
func (s *site) template(hosts int, operations string, files ...string) string {
	for pair := range slices.Chunk(files, 2) {
		s.write("template/"+pair[0], pair[1])
	}
	return s.write("template/service.yaml", fmt.Sprintf(`tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  inputs:
    value: {type: string, default: none}
  node_templates:
    box:
      type: Compute
      capabilities: {scalable: {properties: {default_instances: %d, max_instances: 100}}}
    app:
      type: SoftwareComponent
      requirements: [{host: box}]
      interfaces:
        Standard: {inputs: {value: {get_input: value}}, operations: %s}
`, hosts, operations))
}
