//go:build integration

package juju

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/berth-project/berth/integration/juju/standin/cloud"
	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
)

var randomBundles = flag.Int("bundles", 100, "how many random bundles to deploy")

// The ways in which a deployment may end.
const (
	asPlanned       = "as planned"
	refusedByPlan   = "refused by reserve"
	refusedByExport = "refused by export"
	refusedByScript = "refused by the script"
)

// attempt takes a bundle as far as it goes. It fails the test unless every
// unit ends where it was planned, or Juju is left without a machine.
func (s *site) attempt(args ...string) (outcome, reason string) {
	s.Helper()
	reserved := s.tryBerth(append([]string{"reserve", "--format", "json"}, args...)...)
	if reserved.Code != 0 {
		return refusedByPlan, reserved.Stdout + reserved.Stderr
	}
	if r := s.tryBerth("export", "--as", "juju", "--out", s.path(out)); r.Code != 0 {
		for _, h := range s.model("status").Hosts {
			s.wantEqual("the state of a host after a refused export", h.State, provider.Reserved)
		}
		return refusedByExport, r.Stderr
	}
	if r := s.script("prod"); r.Code != 0 {
		s.wantEqual("machines taken by a script that stopped with\n"+r.Stderr, len(s.cloud().Machines), 0)
		return refusedByScript, r.Stderr
	}
	s.wantAsPlanned(s.decode(reserved))
	return asPlanned, ""
}

// wantAsPlanned compares the stand-in's own state with a plan: each host and container, and the units in it.
func (s *site) wantAsPlanned(plan *provider.Plan) {
	s.Helper()
	m := s.cloud()
	planned, got := map[string][]string{}, map[string][]string{}
	instances := map[string]string{}
	for _, h := range plan.Hosts {
		instances[h.ID] = h.InstanceID
		if h.InstanceID == "" {
			instances[h.ID] = "manual:" + h.Address
		}
		planned[h.ID] = []string{instances[h.ID], "host"}
	}
	for _, c := range plan.Containers {
		planned[c.ID] = []string{instances[c.Host], string(c.Type)}
	}
	for _, u := range plan.Units {
		if u.Container != "" {
			planned[u.Container] = append(planned[u.Container], u.Name)
		} else if u.Host != "" {
			planned[u.Host] = append(planned[u.Host], u.Name)
		}
	}
	for id, machine := range m.Machines {
		parts := append(strings.Split(id, "/"), "host")
		if parts[1] == "lxd" && strings.Contains(machine.Constraints, "virt-type=virtual-machine") {
			parts[1] = "kvm"
		}
		got[id] = []string{m.Machines[parts[0]].InstanceID, parts[1]}
	}
	for _, app := range m.Applications {
		for unit, id := range app.Units {
			got[id] = append(got[id], unit)
		}
	}
	describe := func(places map[string][]string) (lines []string) {
		for _, words := range places {
			slices.Sort(words[2:])
			lines = append(lines, fmt.Sprintln(words))
		}
		slices.Sort(lines)
		return lines
	}
	s.wantEqual("places", describe(got), describe(planned))
	s.wantEqual("applications and relations", []int{len(m.Applications), len(m.Relations)}, []int{len(plan.Applications), len(plan.Relations)})
}

// randomBundle has at least one shared container. An application refers only to earlier ones, whose names are in no order.
func randomBundle(random *rand.Rand) string {
	hosts := 1 + random.IntN(3)
	text := "default-base: ubuntu@24.04\nmachines:\n"
	var units, contained, first []string
	for i := range hosts {
		text += fmt.Sprintf("  %d: {}\n", i)
		first = append(first, fmt.Sprint("lxd:", i))
	}
	text += "applications:\n"
	pick := func(list []string) string { return list[random.IntN(len(list))] }
	for i, letter := range random.Perm(2 + random.IntN(4)) {
		name := string(rune('a' + letter))
		to := first
		if i > 0 {
			to = nil
			for range 1 + random.IntN(3) {
				host := fmt.Sprint(random.IntN(hosts))
				choices := []string{pick(contained), pick(contained), pick(units), "lxd:" + pick(units), "lxd:" + host, "lxd:" + host, host}
				if random.IntN(8) == 0 {
					choices = []string{"kvm:" + host, "lxd:new", "new"}
				}
				to = append(to, pick(choices))
			}
		}
		if i == 1 {
			to[0] = pick(contained)
		}
		text += fmt.Sprintf("  %s: {charm: %[1]s, num_units: %d, to: [%s]}\n", name, len(to), strings.Join(to, ", "))
		for n, target := range to {
			unit := fmt.Sprint(name, "/", n)
			units = append(units, unit)
			if strings.Contains(target, ":") || slices.Contains(contained, target) {
				contained = append(contained, unit)
			}
		}
	}
	return text
}

// TestRandomBundles plays Juju 3.6 for even seeds and 4.0 for odd ones.
func TestRandomBundles(t *testing.T) {
	var lock sync.Mutex
	outcomes := map[string]int{}
	t.Cleanup(func() { t.Log(outcomes) })
	for seed := range *randomBundles {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newSite(t)
			s.editJuju(func(m *cloud.Model) { m.Juju4 = seed%2 == 1 })
			bundle := randomBundle(rand.New(rand.NewPCG(uint64(seed), 0)))
			defer func() {
				if t.Failed() {
					t.Log(bundle)
				}
			}()
			outcome, reason := s.attempt(s.write("bundle.yaml", bundle))
			// An application with units both in and out of VMs needs kvm:, which Juju 4.0 lacks.
			if outcome != asPlanned && (seed%2 == 0 || !strings.Contains(reason, "kvm guests")) {
				t.Errorf("%s: %s", outcome, reason)
			}
			lock.Lock()
			defer lock.Unlock()
			outcomes[outcome]++
		})
	}
}

var (
	storeCharm = regexp.MustCompile(`(?m)(charm: *)["']?cs:(?:\S*/)?([a-z0-9-]+?)(?:-\d+)?["']? *$`)
	localCharm = regexp.MustCompile(`(?m)(charm: *)["']?[./]\S*`)
	listed     = regexp.MustCompile(`\b(tags|zones|spaces)=([\w,^-]+)`)
	spaceName  = regexp.MustCompile(`[\w-]+`)
)

// TestRealBundles deploys each published bundle as it is. One that is refused for a charm of the
// closed Charm Store, or for a charm's file, must deploy once it names charms that can be had.
func TestRealBundles(t *testing.T) {
	dir := rig.Corpus(t, "juju/bundles")
	table, err := os.ReadFile(filepath.Join(dir, "expected.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		files := slices.DeleteFunc(strings.Split(row, "\t")[:2], func(name string) bool { return name == "-" })
		t.Run(strings.Join(files, "+"), func(t *testing.T) {
			t.Parallel()
			attempt := func(edit func(*site, string) string) (outcome, reason string) {
				s := emptySite(t)
				s.ok(os.CopyFS(s.path("bundles"), os.DirFS(dir)))
				var args []string
				all := ""
				for _, name := range files {
					name = "bundles/" + name
					all += s.read(name)
					args = append(args, "--overlay", s.write(name, edit(s, s.read(name))))
				}
				s.addFleetFor(all)
				return s.attempt(args[1:]...)
			}
			outcome, reason := attempt(func(_ *site, text string) string { return text })
			t.Log("as published:", outcome)
			if outcome != asPlanned && strings.Contains(reason, "charm") {
				outcome, reason = attempt(func(s *site, text string) string {
					s.write("bundles/local.charm", "")
					return localCharm.ReplaceAllString(storeCharm.ReplaceAllString(text, "$1$2"), "$1./local.charm")
				})
			}
			s := &site{T: t}
			s.wantEqual(reason, outcome, asPlanned)
		})
	}
}

// addFleetFor adds large MAAS machines, with the tags and zones that a bundle's text asks for.
// They are in every space that it could name, since a binding may be written in many ways.
func (s *site) addFleetFor(bundle string) {
	asked := map[string][]string{}
	for _, match := range listed.FindAllStringSubmatch(bundle, -1) {
		for word := range strings.SplitSeq(match[2], ",") {
			if !strings.HasPrefix(word, "^") && !slices.Contains(asked[match[1]], word) {
				asked[match[1]] = append(asked[match[1]], word)
			}
		}
	}
	spaces := slices.Compact(slices.Sorted(slices.Values(spaceName.FindAllString(strings.ToLower(bundle), -1))))
	spaces = slices.DeleteFunc(spaces, func(word string) bool { return word[0] < 'a' || len(word) > 30 })
	zones := asked["zones"]
	if zones == nil {
		zones = []string{"az1", "az2", "az3"}
	}
	nodes := map[string]string{}
	fleet := "machines:\n"
	for i := range 24 {
		id := fmt.Sprintf("sys%03d", i)
		nodes[id] = "node-" + id
		fleet += fmt.Sprintf("- {name: %s, source: maas, instance-id: %s, arch: amd64, cores: 128, mem: 1T, root-disk: 4T, zone: %s, "+
			"features: [kvm], disks: [4T, 4T, 4T, 4T, 4T, 4T, 4T, 4T], tags: [%s], spaces: [\"%s\"]}\n",
			nodes[id], id, zones[i%len(zones)], strings.Join(asked["tags"], ", "), strings.Join(spaces, `", "`))
	}
	s.berth("machines", "add", s.write("fleet.yaml", fleet))
	s.save(&cloud.Model{Name: "prod", Nodes: nodes, Sequence: map[string]int{"machine": 40}})
}
