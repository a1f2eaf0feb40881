//go:build integration && linux

// Package peers_test times berth beside OR-Tools CP-SAT on tight placements, and beside Ganeti's hroller on waves. It holds only benchmarks.
package peers_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/store/storetest"
)

var (
	firstSeed = flag.Uint64("first-seed", 0, "the first seed of each generated family")
	seeds     = flag.Uint64("seeds", 12, "how many cases each generated family has")
	peerLimit = flag.Duration("peer-limit", 10*time.Second, "how long CP-SAT may take for one case")
	writeTo   = flag.String("write-cases", "", "only write the cases to this folder, with a folder for each family")
)

const (
	// berthRuns is how often berth is timed on a case that takes it under a second. The least time counts.
	berthRuns = 5
	// hardForPeer is the time above which a case counts towards the ratio.
	hardForPeer = 50 * time.Millisecond
)

func TestMain(m *testing.M) {
	flag.Parse()
	switch {
	case *writeTo != "":
		m.Run()
	case flag.Lookup("test.bench").Value.String() != "":
		rig.Main(m)
	}
}

var check = storetest.Check

type verdict string

const (
	placed  verdict = "placed"
	refused verdict = "none"
	unknown verdict = "unknown"
)

// outcome is what one solver made of one case.
type outcome struct {
	verdict verdict
	took    time.Duration
}

// BenchmarkAgainstCPSAT times a whole berth plan process, and CP-SAT's solve alone, on each case of each family. It
// fails if their verdicts contradict each other. With -v it prints each case.
//
// BERTH_CPSAT_PYTHON names a Python that has OR-Tools.
func BenchmarkAgainstCPSAT(b *testing.B) {
	if *writeTo == "" && os.Getenv("BERTH_CPSAT_PYTHON") == "" {
		rig.Missing(b, "BERTH_CPSAT_PYTHON (a Python with conda-forge's ortools-python)")
	}
	var all tally
	for _, f := range families {
		b.Run(f.name, func(b *testing.B) {
			dir := filepath.Join(cmp.Or(*writeTo, b.TempDir()), f.name)
			check(b, os.MkdirAll(dir, 0o755))
			model := f.write(b, dir)
			if *writeTo != "" {
				b.Skip("wrote " + dir)
			}
			var t tally
			for b.Loop() {
				t = compare(b, model, dir)
			}
			b.ReportMetric(0, "ns/op")
			fmt.Printf("%s: %v\n", f.name, t)
			all = append(all, t...)
		})
	}
	if len(all) > 0 {
		fmt.Printf("all: %v\n", all)
	}
}

// compare runs both solvers on the cases in a folder.
func compare(b *testing.B, model, dir string) (t tally) {
	bundles, err := filepath.Glob(filepath.Join(dir, "*.bundle.json"))
	check(b, err)
	for _, bundle := range bundles {
		stem := strings.TrimSuffix(bundle, ".bundle.json")
		r := result{filepath.Base(stem), runBerth(b, bundle, stem+".fleet.json"), runPeer(b, model, bundle, stem+".fleet.json")}
		if testing.Verbose() {
			fmt.Printf("  %-20s berth %-7s %7.1f ms   CP-SAT %-7s %7.1f ms\n", r.name, r.berth.verdict, ms(r.berth.took), r.peer.verdict, ms(r.peer.took))
		}
		if r.berth.verdict != r.peer.verdict && r.berth.verdict != unknown && r.peer.verdict != unknown {
			b.Errorf("%s: berth's verdict is %s, but CP-SAT's is %s", r.name, r.berth.verdict, r.peer.verdict)
		}
		t = append(t, r)
	}
	return t
}

func runBerth(b *testing.B, bundle, fleet string) outcome {
	o := outcome{took: math.MaxInt64}
	for range berthRuns {
		start := time.Now()
		result := rig.Run(b, "", "berth", "plan", bundle, "--fleet", fleet)
		o.took = min(o.took, time.Since(start))
		o.verdict = map[int]verdict{0: placed, 3: refused, 4: unknown}[result.Code]
		if o.verdict == "" {
			b.Errorf("%s: berth exited with %d: %s", filepath.Base(bundle), result.Code, result.Stderr)
			return outcome{unknown, o.took}
		}
		if o.took > time.Second {
			break
		}
	}
	return o
}

func runPeer(b *testing.B, model, bundle, fleet string) outcome {
	var answer struct {
		Verdict verdict
		Seconds float64
	}
	check(b, json.Unmarshal([]byte(runPython(b, model, bundle, fleet, fmt.Sprint(peerLimit.Seconds()))), &answer))
	return outcome{answer.Verdict, time.Duration(answer.Seconds * float64(time.Second))}
}

// runPython runs a script, without leaving compiled files beside it. Writing cases needs no OR-Tools.
func runPython(b *testing.B, args ...string) string {
	result := rig.RunProgram(b, "", cmp.Or(os.Getenv("BERTH_CPSAT_PYTHON"), "python3"), append([]string{"-B"}, args...)...)
	if result.Code != 0 {
		b.Fatalf("%v exited with %d: %s", args, result.Code, result.Stderr)
	}
	return result.Stdout
}

type result struct {
	name        string
	berth, peer outcome
}

type tally []result

// String sums up the results. A solver that gave up counts with the time that it had taken by then.
func (t tally) String() string {
	var byBerth, byPeer, hard int
	var logRatios float64
	var slowest result
	var missed []string
	for _, r := range t {
		if r.berth.verdict != unknown {
			byBerth++
		} else if r.peer.verdict != unknown {
			missed = append(missed, r.name)
		}
		if r.peer.verdict != unknown {
			byPeer++
		}
		if r.berth.took > slowest.berth.took {
			slowest = r
		}
		if r.peer.took > hardForPeer {
			hard++
			logRatios += math.Log(ms(r.peer.took) / ms(r.berth.took))
		}
	}
	text := fmt.Sprintf("%d cases; berth decides %d and CP-SAT %d; berth's slowest is %s, in %.0f ms", len(t), byBerth, byPeer, slowest.name, ms(slowest.berth.took))
	if hard > 0 {
		text += fmt.Sprintf("; berth is %.1f times as fast on the %d that take CP-SAT over %v", math.Exp(logRatios/float64(hard)), hard, hardForPeer)
	}
	if len(missed) > 0 {
		text += "; only CP-SAT decides " + strings.Join(missed, ", ")
	}
	return text
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }
