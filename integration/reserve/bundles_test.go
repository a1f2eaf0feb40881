//go:build integration && linux

package reserve_test

import (
	"encoding/csv"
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
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestRealBundles(t *testing.T) {
	dir := rig.Corpus(t, "juju/bundles")
	table, err := os.Open(filepath.Join(dir, "expected.tsv"))
	storetest.Check(t, err)
	defer table.Close()
	reader := csv.NewReader(table)
	reader.Comma = '\t'
	rows, err := reader.ReadAll()
	storetest.Check(t, err)
	for _, row := range rows[1:] {
		t.Run(row[0]+"+"+row[1], func(t *testing.T) {
			input := []string{filepath.Join(dir, row[0])}
			if row[1] != "-" {
				input = append(input, "--overlay", filepath.Join(dir, row[1]))
			}
			followBundle(t, input, strings.Join(row[2:5], " "))
		})
	}
}

// followBundle takes a bundle from its needs to its export. counts are its units, hosts and containers.
func followBundle(t *testing.T, input []string, counts string) {
	s := state(storetest.Folder(t))
	ask := func(s state, args ...string) provider.Plan {
		t.Helper()
		plan := s.plan(t, args...)
		storetest.Equal(t, fmt.Sprint(len(plan.Units), len(plan.Hosts), len(plan.Containers)), counts)
		return plan
	}
	with := func(command string) []string { return append([]string{command}, input...) }
	needs := ask(s, with("needs")...)
	fleet := fleetFor(t, &needs)
	s.run(t, "machines", "add", fleet)

	planned := ask(s, with("plan")...)
	storetest.Equal(t, ask(s, with("reserve")...).Units, planned.Units)
	storetest.Equal(t, ask(s, with("reserve")...).Changes, []provider.Change{})
	storetest.Equal(t, ask(s, "status").Units, planned.Units)

	exported := s.run(t, "export", "--as", "bundle")
	file := rig.File(t, exported)
	again := ask(s, "diff", file, "--plugin", rig.Binary("berth-provider"))
	storetest.Equal(t, again.Differences, nil)
	storetest.Equal(t, ask(s, "reserve", file).Changes, []provider.Change{})

	// The export also builds the same model from nothing.
	anew := state(storetest.Folder(t))
	ask(anew, "reserve", file, "--fleet", fleet)
	storetest.Equal(t, anew.run(t, "export", "--as", "bundle"), exported)
}

// fleetFor writes a fleet with none to spare: a large machine for each host,
// with only the tags and spaces that the host and its units ask for.
func fleetFor(t *testing.T, needs *provider.Plan) string {
	machines := []inventory.Machine{}
	for i, host := range needs.Hosts {
		m := inventory.Machine{
			Name: fmt.Sprint("node", i), Arch: "amd64", Cores: 256, Mem: 1 << 20, RootDisk: 1 << 24,
			Disks: slices.Repeat([]inventory.Size{1 << 22}, 16), Zone: fmt.Sprint("az", i%3),
		}
		suit(&m, host.Constraints)
		for _, unit := range needs.Units {
			if unit.Host != host.ID {
				continue
			}
			app := needs.Applications[slices.IndexFunc(needs.Applications, func(a provider.Application) bool { return a.Name == unit.Application() })]
			suit(&m, app.Constraints)
			for _, space := range app.Bindings {
				m.Spaces = addWanted(m.Spaces, space)
			}
		}
		machines = append(machines, m)
	}
	if len(machines) == 0 {
		machines = append(machines, inventory.Machine{Name: "idle"})
	}
	text, err := json.Marshal(provider.MachineList{Machines: machines})
	storetest.Check(t, err)
	return rig.File(t, string(text))
}

func suit(m *inventory.Machine, asked constraints.Value) {
	m.Tags = addWanted(m.Tags, asked.Words(constraints.Tags)...)
	m.Spaces = addWanted(m.Spaces, asked.Words(constraints.Spaces)...)
	if zones := asked.Words(constraints.Zones); len(zones) > 0 && !slices.Contains(zones, m.Zone) {
		m.Zone = zones[0]
	}
	for _, arch := range asked.Words(constraints.Arch) {
		m.Arch = inventory.Arch(arch)
	}
}

func addWanted(list []string, words ...string) []string {
	for _, word := range words {
		if word != "" && !strings.HasPrefix(word, "^") && !slices.Contains(list, word) {
			list = append(list, word)
		}
	}
	return list
}
