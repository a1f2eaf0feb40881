package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// File writes text to a file that lasts as long as the test, and returns its path.
func File(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// shapes are CPUs and GiB.
var shapes = [][2]int{{4, 16}, {8, 32}, {16, 64}, {16, 128}, {32, 128}, {32, 256}, {64, 512}, {128, 1024}}

// Fleet writes a fleet file of machines n0, n1 and so on. They take the zones
// z0 to z2 in turn, and eight shapes, from 4 CPUs and 16 GiB to 128 and 1 TiB.
func Fleet(t testing.TB, machines int) string {
	t.Helper()
	var text strings.Builder
	text.WriteString("machines:\n")
	for i := range machines {
		shape := shapes[i%len(shapes)]
		fmt.Fprintf(&text, "  - {name: n%d, zone: z%d, arch: amd64, cores: %d, mem: %dG}\n", i, i%3, shape[0], shape[1])
	}
	return File(t, text.String())
}

// RackedFleet writes a fleet as a source would report it: with racks of 40 like machines, tags, addresses, ids and network cards.
func RackedFleet(t testing.TB, machines int) string {
	t.Helper()
	var text strings.Builder
	for i := range machines {
		rack := i / 40
		shape, id := shapes[rack%len(shapes)], [3]byte{byte(i >> 16), byte(i >> 8), byte(i)}
		mac := fmt.Sprintf("%02x:%02x:%02x", id[0], id[1], id[2])
		fmt.Fprintf(&text, `,{"name": "n%d", "zone": "z%d", "domains": {"rack": "r%d"}, "arch": "amd64", "cores": %d, "mem": "%dG", "tags": ["batch%d"],`,
			i, rack%3, rack, shape[0], shape[1], rack%5)
		fmt.Fprintf(&text, `"instance-id": "id%x", "address": "10.%d.%d.%d", "nics": [{"name": "eth0", "mac": "00:25:90:%s"}, {"name": "eth1", "mac": "00:25:91:%[5]s"}]}`+"\n",
			i, id[0], id[1], id[2], mac)
	}
	return File(t, `{"machines": [`+strings.TrimPrefix(text.String(), ",")+"]}")
}

// Bundle writes a bundle of applications called name-a0, name-a1 and so on, each with so many evenly spread units.
func Bundle(t testing.TB, name string, applications, units int, constraints string) string {
	t.Helper()
	var text strings.Builder
	text.WriteString("applications:\n")
	for i := range applications {
		fmt.Fprintf(&text, "  %s-a%d: {charm: ubuntu, num_units: %d, constraints: %q, annotations: {zone-spread: even}}\n", name, i, units, constraints)
	}
	return File(t, text.String())
}
