//go:build integration && linux

package peers_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

// family is a set of cases. write puts NAME.bundle.json and NAME.fleet.json for each in a folder, and returns the
// script that models them for CP-SAT.
type family struct {
	name  string
	write func(b *testing.B, dir string) (model string)
}

var families = []family{
	{"given", func(b *testing.B, dir string) string {
		runPython(b, rig.Corpus(b, "peers/cp-sat/cases.py"), dir)
		return rig.Corpus(b, "peers/cp-sat/solve.py")
	}},
	{"or-library", func(b *testing.B, dir string) string {
		runPython(b, "testdata/or_library.py", rig.Corpus(b, "peers/cp-sat"), dir)
		return rig.Corpus(b, "peers/cp-sat/solve.py")
	}},
	generated("cluster", func(c *scenario) { c.cluster(1) }),
	generated("zoned-cluster", func(c *scenario) { c.cluster(3) }),
	generated("converged", (*scenario).converged),
	generated("graph", (*scenario).graph),
	generated("racks", func(c *scenario) { c.rackedCloud(0) }),
	generated("power", func(c *scenario) { c.rackedCloud(2 + c.IntN(2)) }),
	generated("apart", (*scenario).racksApart),
	generated("members", (*scenario).membersApart),
	generated("containers", (*scenario).containers),
}

func generated(name string, generate func(*scenario)) family {
	return family{name, func(b *testing.B, dir string) string {
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			c := &scenario{Rand: rand.New(rand.NewPCG(seed, 1)), seed: seed, hosts: map[string]host{}, apps: map[string]*application{}}
			generate(c)
			bundle := map[string]any{"applications": c.apps}
			if len(c.hosts) > 0 {
				bundle["machines"] = c.hosts
			}
			stem := filepath.Join(dir, fmt.Sprintf("%s-%02d", name, seed))
			writeJSON(b, stem+".bundle.json", bundle)
			writeJSON(b, stem+".fleet.json", map[string]any{"machines": c.machines})
		}
		return "testdata/model.py"
	}}
}

func writeJSON(b *testing.B, path string, value any) {
	data, err := json.Marshal(value)
	check(b, err)
	check(b, os.WriteFile(path, data, 0o644))
}

// scenario is a bundle and a fleet that are being generated.
type scenario struct {
	*rand.Rand
	seed     uint64
	machines []*machine
	hosts    map[string]host
	apps     map[string]*application
}

// gib is in MiB, the unit of every amount of memory here.
const gib = 1024

type machine struct {
	Name     string            `json:"name"`
	Zone     string            `json:"zone"`
	Arch     string            `json:"arch"`
	Source   string            `json:"source,omitempty"`
	Cores    int               `json:"cores,omitempty"`
	Mem      int               `json:"mem,omitempty"`
	Domains  map[string]string `json:"domains,omitempty"`
	Capacity map[string]int    `json:"capacity,omitempty"`
}

type host struct {
	Constraints string `json:"constraints,omitempty"`
}

type annotations map[string]string

type application struct {
	Charm       string      `json:"charm"`
	Units       int         `json:"num_units"`
	Constraints string      `json:"constraints,omitempty"`
	To          []string    `json:"to,omitempty"`
	Annotations annotations `json:"annotations,omitempty"`
}

func pick[T any](c *scenario, choices ...T) T { return choices[c.IntN(len(choices))] }

func (c *scenario) addMachine(zone, mem int) *machine {
	m := &machine{Name: fmt.Sprint("n", len(c.machines)), Zone: fmt.Sprint("az", zone), Arch: "amd64", Mem: mem, Domains: map[string]string{}}
	c.machines = append(c.machines, m)
	return m
}

// addMember adds an LXD member with room for so many cores and so much memory.
func (c *scenario) addMember(zone, cores, mem int) *machine {
	m := c.addMachine(zone, 0)
	m.Source, m.Cores, m.Capacity = "lab", 64, map[string]int{"cores": cores, "mem": mem, "disk": 10_000_000}
	return m
}

func appName(number int) string { return fmt.Sprintf("app%03dx", number) }

func (c *scenario) addApp(units int, constraints string, notes annotations) *application {
	app := &application{Charm: "ubuntu", Units: units, Constraints: constraints, Annotations: notes}
	c.apps[appName(len(c.apps))] = app
	return app
}

// addService adds an application with a container on each of some declared hosts.
func (c *scenario) addService(hosts []int, notes annotations) {
	app := c.addApp(len(hosts), "", notes)
	for _, h := range hosts {
		app.To = append(app.To, "lxd:"+strconv.Itoa(h))
	}
}

// declareHosts declares a host for each machine, with its memory, and returns the machine planted for each.
func (c *scenario) declareHosts() (planted []*machine) {
	for h, i := range c.Perm(len(c.machines)) {
		planted = append(planted, c.machines[i])
		c.hosts[strconv.Itoa(h)] = host{memory(c.machines[i].Mem)}
	}
	return planted
}

func memory(mem int) string { return fmt.Sprint("mem=", mem) }

func size(cores, mem int) string { return fmt.Sprintf("cores=%d mem=%d", cores, mem) }
