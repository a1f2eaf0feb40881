//go:build integration && linux

package peers_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
)

// chromaticNumbers are the published ones of the DIMACS graphs in the corpus.
var chromaticNumbers = []struct {
	graph string
	least int
}{{"games120", 9}, {"huck", 11}, {"jean", 10}, {"myciel4", 5}, {"queen5_5", 5}, {"queen6_6", 7}, {"queen7_7", 7}}

// BenchmarkAgainstHroller runs whole processes on graphs. A vertex is a machine. An edge is an application of two
// units for berth, and a DRBD instance for hroller. It fails unless berth's waves are valid, and as few as is known.
func BenchmarkAgainstHroller(b *testing.B) {
	if _, err := exec.LookPath("hroller"); err != nil {
		rig.Missing(b, "hroller (in the package ganeti-htools)")
	}
	for _, known := range chromaticNumbers {
		b.Run(known.graph, func(b *testing.B) {
			vertices, edges := readDIMACS(b, rig.Corpus(b, "peers/cp-sat/data/"+known.graph+".col"))
			state, cluster := berthState(b, vertices, edges), ganetiCluster(b, vertices, edges)
			var ours, theirs []byte
			ourTime, theirTime := time.Duration(math.MaxInt64), time.Duration(math.MaxInt64)
			for b.Loop() {
				ours = runTimed(b, &ourTime, rig.Binary("berth"), "waves", "*", "--state", state, "--format", "json")
				theirs = runTimed(b, &theirTime, "hroller", "-t", cluster, "--offline-maintenance", "--no-headers")
			}
			var schedule struct {
				Waves  [][]string
				Fewest bool
			}
			check(b, json.Unmarshal(ours, &schedule))
			for _, edge := range edges {
				if slices.ContainsFunc(schedule.Waves, func(wave []string) bool { return slices.Contains(wave, edge[0]) && slices.Contains(wave, edge[1]) }) {
					b.Errorf("%v are in one wave", edge)
				}
			}
			if len(schedule.Waves) != known.least || !schedule.Fewest || len(slices.Concat(schedule.Waves...)) != len(vertices) {
				b.Errorf("berth has %v (fewest: %v), and %d waves are the least", schedule.Waves, schedule.Fewest, known.least)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(len(schedule.Waves)), "berth-waves")
			b.ReportMetric(float64(len(strings.Fields(string(theirs)))), "hroller-waves")
			b.ReportMetric(ms(ourTime), "berth-ms")
			b.ReportMetric(ms(theirTime), "hroller-ms")
		})
	}
}

// runTimed returns a command's output, and lowers least to the time that it took.
func runTimed(b *testing.B, least *time.Duration, name string, args ...string) []byte {
	start := time.Now()
	out, err := exec.CommandContext(b.Context(), name, args...).Output()
	*least = min(*least, time.Since(start))
	check(b, err)
	return out
}

// readDIMACS lists each edge once, though a file may have it both ways.
func readDIMACS(b *testing.B, path string) (vertices []string, edges [][2]string) {
	text, err := os.ReadFile(path)
	check(b, err)
	for line := range strings.Lines(string(text)) {
		var x, y int
		if _, err := fmt.Sscanf(line, "p edge %d", &x); err == nil {
			for i := range x {
				vertices = append(vertices, fmt.Sprint("n", i+1))
			}
		} else if _, err := fmt.Sscanf(line, "e %d %d", &x, &y); err == nil {
			if edge := [2]string{vertices[min(x, y)-1], vertices[max(x, y)-1]}; !slices.Contains(edges, edge) {
				edges = append(edges, edge)
			}
		}
	}
	return vertices, edges
}

func berthState(b *testing.B, vertices []string, edges [][2]string) string {
	var machines []map[string]string
	hosts := map[string]host{}
	for _, name := range vertices {
		hosts[name] = host{}
		machines = append(machines, map[string]string{"name": name})
	}
	apps := map[string]any{}
	for i, edge := range edges {
		apps[appName(i)] = map[string]any{"num_units": 2, "to": edge, "annotations": annotations{"max-unavailable": "1"}}
	}
	dir := b.TempDir()
	state, fleet, bundle := filepath.Join(dir, "state"), filepath.Join(dir, "fleet.json"), filepath.Join(dir, "bundle.json")
	writeJSON(b, fleet, map[string]any{"machines": machines})
	writeJSON(b, bundle, map[string]any{"applications": apps, "machines": hosts})
	for _, args := range [][]string{{"machines", "add", fleet}, {"reserve", bundle, "--map-machines", "existing"}} {
		if result := rig.Run(b, "", "berth", append(args, "--state", state)...); result.Code != 0 {
			b.Fatal(result.Stderr)
		}
	}
	return state
}

// ganetiCluster writes htools' text format: groups, nodes, instances, the cluster's tags and policies.
func ganetiCluster(b *testing.B, vertices []string, edges [][2]string) string {
	const group = "00000000-0000-0000-0000-000000000001"
	var text strings.Builder
	fmt.Fprintf(&text, "default|%s|preferred||\n\n", group)
	for i, name := range vertices {
		role := "N"
		if i == 0 {
			role = "M" // hroller wants a master
		}
		fmt.Fprintf(&text, "%s|1000000|0|500000|1000000|500000|64|%s|%s|1\n", name, role, group)
	}
	text.WriteString("\n")
	for i, edge := range edges {
		fmt.Fprintf(&text, "%s|128|128|1|running|Y|%s|%s|drbd||1\n", appName(i), edge[0], edge[1])
	}
	text.WriteString("\n\n")
	path := filepath.Join(b.TempDir(), "cluster.data")
	check(b, os.WriteFile(path, []byte(text.String()), 0o600))
	return path
}
