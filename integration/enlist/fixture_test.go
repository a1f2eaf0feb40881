//go:build integration && linux

package enlist_test

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/source/manual"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestMain(m *testing.M) { rig.Main(m) }

// site is an operator's machine, with its state and ssh config, and the hosts around it.
type site struct {
	*testing.T
	*rig.Network
	dir, state, config, known string
	// stateFlags name the state or the server.
	stateFlags []string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, Network: rig.NewNetwork(t), dir: t.TempDir()}
	s.state = filepath.Join(s.dir, "state")
	s.known = s.write("known_hosts", "")
	s.stateFlags = []string{"--state", s.state}
	s.configure("")
	return s
}

func (s *site) write(name, text string) string {
	path := filepath.Join(s.dir, name)
	storetest.Check(s.T, os.MkdirAll(filepath.Dir(path), 0o700))
	storetest.Check(s.T, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) configure(text string) {
	s.config = s.write("ssh config", fmt.Sprintf("%s\nHost *\nIdentityFile %s\nUserKnownHostsFile %s\nGlobalKnownHostsFile none\n", text, s.Key(), s.known))
}

func (s *site) serve(flags ...string) *rig.Server {
	return rig.Serve(s, rig.ServerOptions{State: s.state, Listen: ":7441", Under: s.Under, Flags: append(flags, "--advertise", rig.NetworkAddress)})
}

// host adds a host whose key is known.
func (s *site) host(name string) *rig.SSHHost {
	h := s.AddHost(name)
	s.trust(h.Address, h.Key)
	return h
}

func (s *site) trust(address, key string) {
	s.write("known_hosts", s.Must("cat", s.known)+address+" "+key+"\n")
}

func (s *site) argv(args ...string) []string {
	return slices.Concat([]string{rig.Binary("berth"), "--format", "json"}, s.stateFlags, args)
}

func decode[T any](s *site, text string) (value T) {
	s.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		s.Fatalf("%v in %q", err, text)
	}
	return value
}

// enlist runs berth enlist, whose hosts must come out as wanted says, with a word for each.
func (s *site) enlist(wanted string, args ...string) []manual.Result {
	s.Helper()
	got := s.Network.Run(s.argv(append([]string{"enlist", "-F", s.config}, args...)...)...)
	if got.Stdout == "" {
		s.Fatalf("enlist %q: %+v", args, got)
	}
	results := decode[map[string][]manual.Result](s, got.Stdout)["hosts"]
	var outcomes []string
	for _, r := range results {
		outcomes = append(outcomes, string(r.Outcome))
	}
	if strings.Join(outcomes, " ") != wanted || (got.Code == 1) != strings.Contains(wanted, "failed") || strings.Contains(got.Stdout+got.Stderr, "berth1_") {
		s.Fatalf("enlist %q: want %s, got %+v", args, wanted, got)
	}
	return results
}

func (s *site) machines() map[string]*inventory.Machine {
	s.Helper()
	machines := map[string]*inventory.Machine{}
	for _, m := range decode[provider.MachineList](s, s.Must(s.argv("machines")...)).Machines {
		machines[m.Name] = &m
	}
	return machines
}

func (s *site) tokens() []access.Token {
	return decode[map[string][]access.Token](s, s.Must(s.argv("token", "list")...))["tokens"]
}

func (s *site) contains(text any, words ...string) {
	s.Helper()
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(text), word) {
			s.Errorf("%q is missing from: %v", word, text)
		}
	}
}

const listAgents = `grep -lx berth-agent /proc/[0-9]*/comm 2>/dev/null || :`

// footprint lists the files that a host has where berth might write, and its agents.
func footprint(h *rig.SSHHost) string {
	return h.Sh(`find /usr/local /var /tmp /dev/shm /root /home /run /etc/systemd/system ! -path '/run/etc*' ! -path '*/sudo*' | sort; ` + listAgents)
}

// newerAgent returns a folder with an agent that differs from the built one.
func (s *site) newerAgent() string {
	agent, err := os.ReadFile(rig.Binary("berth-agent"))
	storetest.Check(s.T, err)
	return filepath.Dir(s.write("newer/berth-agent", string(agent)+"newer"))
}
