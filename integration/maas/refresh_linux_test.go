//go:build integration

package maas_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

// largeMAAS lists a recorded machine under n names, at 24 KB each, without holding the list.
func largeMAAS(t testing.TB, n int) string {
	machine, fake := recorded[exchange](t, "09-*").Body, maastest.New(t)
	storetest.Check(t, machine.Indent())
	machine = append(machine, bytes.Repeat([]byte(" "), max(0, 24_000-len(machine)))...)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/machines/") {
			fake.ServeHTTP(w, r)
			return
		}
		separator := "["
		for i := range n {
			renamed := bytes.ReplaceAll(machine, []byte("sncqcg"), fmt.Appendf(nil, "i%05d", i))
			renamed = bytes.ReplaceAll(renamed, []byte("small"), fmt.Appendf(nil, "n%d", i))
			fmt.Fprintf(w, "%s%s", separator, renamed)
			separator = ","
		}
		fmt.Fprint(w, "]")
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (o *operator) peakMB(args ...string) float64 {
	cmd := o.command(args...)
	output, err := cmd.Output()
	storetest.Check(o, err)
	o.shows(string(output), "10000")
	return float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
}

func TestRefreshDoesNotHoldTheList(t *testing.T) {
	o := newOperator(t)
	if peak := o.peakMB(o.addSource(largeMAAS(t, 10_000))...); peak > 200 {
		t.Errorf("reading 240 MB took %.0f MB", peak)
	}
}

func BenchmarkRefresh(b *testing.B) {
	o := newOperator(b)
	added, peak := o.peakMB(o.addSource(largeMAAS(b, 10_000))...), 0.0
	for b.Loop() {
		peak = max(peak, o.peakMB("sources", "refresh"))
	}
	b.ReportMetric(added, "MB-to-add")
	b.ReportMetric(peak, "MB-to-refresh")
}

func BenchmarkApply(b *testing.B) {
	const hosts = 1000
	server, o := maastest.New(b, maastest.Fleet(10_000)...), newOperator(b)
	o.run(0, "", o.addSource(server.URL)...)
	bundle := o.file(fmt.Sprintf("applications: {web: {charm: web, num_units: %d}}", hosts))
	for b.Loop() {
		server.Calls()
		o.run(0, "", "apply", bundle, "--deployer", "berth")
		b.StopTimer()
		b.ReportMetric(float64(len(server.Calls())), "requests")
		o.run(0, "", "release", "--all", "--yes")
		b.StartTimer()
	}
}
