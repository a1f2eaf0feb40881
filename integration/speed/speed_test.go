//go:build integration && linux

// Package speed_test times berth as its users reach it. It holds only benchmarks.
package speed_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/plugin"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestMain(m *testing.M) {
	flag.Parse()
	if flag.Lookup("test.bench").Value.String() != "" {
		rig.Main(m)
	}
}

var check = storetest.Check

// loadFleet puts a fleet file in a state, and returns the state.
func loadFleet(b *testing.B, state, fleet string) string {
	b.Helper()
	runBerth(b, 0, "--state", state, "machines", "add", fleet)
	return state
}

func readRequest(path, model string) (provider.Request, error) {
	request, _, err := bundle.Read(path)
	if err != nil {
		return provider.Request{}, err
	}
	request.Model = model
	return *request, nil
}

// runBerth runs the command line, discards its results, and returns its peak
// memory in KiB. GNU time reads that, because Linux would charge a child of
// this process with this process's own peak.
func runBerth(b *testing.B, code int, args ...string) int {
	b.Helper()
	if _, err := exec.LookPath("time"); err != nil {
		rig.Missing(b, "GNU time (apt-get install time)")
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(b.Context(), "time", append([]string{"-f", "%M", rig.Binary("berth")}, args...)...)
	cmd.Stderr = &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		b.Fatalf("berth %v: %v, want exit code %d\n%s", args, err, code, &stderr)
	}
	words := strings.Fields(stderr.String())
	peak, err := strconv.Atoi(words[len(words)-1])
	check(b, err)
	return peak
}

// startPlugin returns a running plugin, and its folder in /proc.
func startPlugin(b *testing.B) (provider.Provider, string) {
	b.Helper()
	wrapper := filepath.Join(b.TempDir(), "plugin")
	check(b, os.WriteFile(wrapper, []byte("#!/bin/sh\nprintf /proc/$$ >\"$0.proc\"\nexec \"$PLUGIN\"\n"), 0o700))
	p, err := plugin.Load(b.Context(), wrapper, plugin.WithEnv("PLUGIN="+rig.Binary("berth-provider")))
	check(b, err)
	b.Cleanup(func() { check(b, p.Close()) })
	proc, err := os.ReadFile(wrapper + ".proc")
	check(b, err)
	return p, string(proc)
}

// takePeak returns a process's peak memory in KiB, and starts its count anew.
func takePeak(b *testing.B, proc string) int {
	b.Helper()
	status, err := os.ReadFile(filepath.Join(proc, "status"))
	check(b, err)
	peak, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	check(b, err)
	check(b, os.WriteFile(filepath.Join(proc, "clear_refs"), []byte("5"), 0))
	return peak
}

// warm points a provider at a state and has it read the inventory, as one that has been running has.
func warm(b *testing.B, p provider.Provider, state string) {
	b.Helper()
	check(b, p.Configure(b.Context(), provider.Config{State: state}))
	_, err := p.Plan(b.Context(), provider.Request{})
	check(b, err)
}

// timings are the lengths of single runs.
type timings []time.Duration

func (t *timings) time(run func()) {
	start := time.Now()
	run()
	*t = append(*t, time.Since(start))
}

// percentile is by nearest rank.
func (t timings) percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(t))[(len(t)*p+99)/100-1]
}

func (t timings) report(b *testing.B, percentiles ...int) {
	for _, p := range percentiles {
		b.ReportMetric(t.percentile(p).Seconds()*1000, fmt.Sprintf("p%d-ms", p))
	}
}
