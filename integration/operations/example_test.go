//go:build integration && linux

package operations_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/runbook"
)

var (
	killAll  = flag.Bool("kill-all", false, "kill berth at the start and in the course of every step of the example, and not at a few")
	killSeed = flag.Uint64("kill-seed", 1, "the seed that chooses the steps to kill berth at, and the moments")
)

var guestbook = filepath.Join(rig.Root(), "examples", "guestbook", "service.yaml")

// The example's steps, with two web servers.
const setupSteps, teardownSteps = 11, 8

// pages fetches each URL that the model's output gives.
func (s *site) pages(r report) (pages []string) {
	urls, isList := r.Outputs["url"].([]any)
	if !isList {
		urls = []any{r.Outputs["url"]}
	}
	for _, url := range urls {
		pages = append(pages, strings.TrimSpace(s.net.Must("curl", "--silent", "--fail", fmt.Sprint(url))))
	}
	return pages
}

// footprint lists what the hosts have where the example and berth write, and the example's processes.
func (s *site) footprint() (all []string) {
	for _, name := range slices.Sorted(maps.Keys(s.hosts)) {
		found := s.hosts[name].Sh(`find /opt /var/tmp -mindepth 1 | sort; for p in /proc/[0-9]*; do tr '\0' ' ' <$p/cmdline 2>/dev/null | grep -e '^python3 server' -e 'berth-runnin[g]-' || :; done`)
		if found != "" {
			all = append(all, name+": "+strings.Join(strings.Fields(found), " "))
		}
	}
	return all
}

func stepNames(r report) (names []string) {
	for _, step := range r.Steps {
		names = append(names, runbook.StepName(&step))
	}
	return names
}

func TestTheExampleRunsGrowsAndIsTornDown(t *testing.T) {
	t.Parallel()
	s := newSite(t, 4)
	const title = `--input=title=Café {{ 6*7 }} $(id) 'a' "b" \n ${x}`
	page := func(servers string) string {
		return strings.TrimPrefix(title, "--input=title=") + ", served by " + servers
	}

	planned := s.json("plan", guestbook, title)
	s.same("steps planned", len(planned.Steps), setupSteps)
	s.same("what plan leaves", s.footprint(), "[]")

	applied := s.json("apply", guestbook, title)
	s.same("steps run", slices.Sorted(slices.Values(stepNames(applied))), slices.Sorted(slices.Values(stepNames(planned))))
	s.same("pages", s.pages(applied), slices.Repeat([]string{page("web/0 web/1")}, 2))
	s.same("steps of a repeat", stepNames(s.json("apply", guestbook, title)), "[]")

	grown := s.json("apply", guestbook, title, "--input", "web_servers=3")
	s.same("steps of growth", stepNames(grown), "[web/2 create web/2 configure web/2 start web/2 add_target (db/0)]")
	s.same("pages", s.pages(grown), slices.Repeat([]string{page("web/0 web/1 web/2")}, 3))

	s.berth("release", "web/0")
	s.same("pages", s.pages(s.json("operations")), slices.Repeat([]string{page("web/1 web/2")}, 2))

	s.berth("release", "--all")
	s.same("what the teardown leaves", s.footprint(), "[]")
}

// Each run is killed at the start of a step or within it, and the next goes on from there.
func TestAKilledRunIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	random := rand.New(rand.NewPCG(*killSeed, 0))
	var whole []string
	finish := func() {
		s.same("pages", s.pages(s.json("apply", guestbook)), slices.Repeat([]string{"Guestbook, served by web/0 web/1"}, 2))
		if whole == nil {
			whole = s.footprint()
		}
		s.same("what the hosts have", s.footprint(), whole)
		s.berth("status", "--check")
	}
	release := func() {
		if strings.Contains(s.berth("models").Stdout, "default") {
			s.berth("release", "--all")
		}
		s.same("what the teardown leaves", s.footprint(), "[]")
	}
	killAt := func(step int, within bool, args ...string) {
		if cmd := s.startUntil(": running ", step, args...); cmd != nil {
			if within {
				// Most steps take milliseconds, and Ansible and Puppet seconds.
				time.Sleep(time.Millisecond << random.IntN(11))
			}
			kill(cmd)
		}
	}
	if !*killAll {
		for range 3 {
			killAt(1+random.IntN(4), true, "apply", guestbook)
		}
		finish()
		s.same("daemons and files", strings.Count(fmt.Sprint(whole), "python3 server.py"), 3)
		s.same("left in /var/tmp", strings.Contains(fmt.Sprint(whole), "/var/tmp"), false)
		killAt(1+random.IntN(teardownSteps), true, "release", "--all")
		release()
		return
	}
	finish()
	release()
	for step := 1; step <= setupSteps; step++ {
		for _, within := range []bool{false, true} {
			t.Logf("step %d, within: %v", step, within)
			killAt(step, within, "apply", guestbook)
			finish()
			killAt(min(step, teardownSteps), within, "release", "--all")
			release()
		}
	}
}
