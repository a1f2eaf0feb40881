//go:build integration && linux

package speed_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/store/storetest"
)

// runningCommands change nothing. BUNDLE and OUT stand for a file and an empty folder.
var runningCommands = []struct {
	name, args string
	code       int
}{
	{"status", "status", 0},
	{"status-filtered", "status web-a0", 0},
	{"status-page", "status --format html", 0},
	{"what-if", "what-if zone=z0", 5},
	{"waves", "waves *", 0},
	{"drain", "drain rack=r0 --dry-run", 0},
	{"rebalance", "rebalance --dry-run", 0},
	{"capacity", "capacity", 0},
	{"grow", "capacity --grow web-a0", 0},
	{"prune", "plan BUNDLE --prune", 0},
	{"terraform", "export --as terraform --out OUT", 0},
	{"csv", "machines --format csv", 0},
	{"completion", "__complete what-if n1", 0},
}

// BenchmarkRunningCloud times whole processes on a cloud in racks, of which applications of 20 units hold half.
// It is named MACHINES/ROUTE/COMMAND.
func BenchmarkRunningCloud(b *testing.B) {
	const units = 20
	for _, machines := range []int{240, 5000, 50_000} {
		b.Run(strconv.Itoa(machines), func(b *testing.B) {
			state, applications := loadFleet(b, storetest.Folder(b), rig.RackedFleet(b, machines)), machines/2/units
			runBerth(b, 0, "--state", state, "reserve", rig.Bundle(b, "web", applications, units, ""))
			out := filepath.Join(b.TempDir(), "out")
			files := strings.NewReplacer("BUNDLE", rig.Bundle(b, "web", applications, units-1, ""), "OUT", out)
			server := rig.Serve(b, rig.ServerOptions{State: state})
			for _, route := range []struct {
				name  string
				flags []string
			}{
				{"state", []string{"--state", state}},
				{"plugin", []string{"--state", state, "--plugin", rig.Binary("berth-provider")}},
				{"server", []string{"--server", server.Address, "--credentials", server.Credentials(b, "ops")}},
			} {
				for _, command := range runningCommands {
					b.Run(route.name+"/"+command.name, func(b *testing.B) {
						// Completion takes its last argument for the word to complete.
						words := strings.Fields(files.Replace(command.args))
						args := append(append([]string{words[0]}, route.flags...), words[1:]...)
						var runs timings
						peak := 0
						for b.Loop() {
							check(b, os.RemoveAll(out))
							runs.time(func() { peak = max(peak, runBerth(b, command.code, args...)) })
						}
						runs.report(b, 50)
						b.ReportMetric(float64(peak)/1024, "peak-MiB")
					})
				}
			}
		})
	}
}
