//go:build integration

// Package html_test opens the pages that berth writes in a real browser.
package html_test

import (
	"encoding/json/v2"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

func TestMain(m *testing.M) {
	defer stopChromium()
	rig.Main(m)
}

var (
	cephBundle = filepath.Join(rig.Root(), "examples/ceph/bundle.yaml")
	cephFleet  = filepath.Join(rig.Root(), "examples/ceph/fleet.yaml")
)

// berth runs a command that must end with the given code, and returns its output.
func berth(t testing.TB, code int, args ...string) string {
	t.Helper()
	result := rig.Run(t, "", "berth", args...)
	if result.Code != code {
		t.Fatalf("berth %v ended with %d, want %d:\n%s", args, result.Code, code, result.Stderr)
	}
	return result.Stdout
}

func draw(t testing.TB, args ...string) string {
	t.Helper()
	return berth(t, 0, append(args, "--format=html")...)
}

func file(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func edited(t testing.TB, path string, pairs ...string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return file(t, strings.NewReplacer(pairs...).Replace(string(text)))
}

func TestCephPlan(t *testing.T) {
	page := draw(t, "plan", cephBundle, "--fleet", cephFleet)
	if strings.Contains(page, "nvme1n1") {
		t.Error("the page holds an option's value")
	}
	undated := func(page string) string { return regexp.MustCompile(`<time .*</time>`).ReplaceAllString(page, "") }
	if undated(page) != undated(draw(t, "plan", cephBundle, "--fleet", cephFleet, "--plugin", rig.Binary("berth-provider"))) {
		t.Error("the page differs through the plugin")
	}
	b := newBrowser(t)
	b.open(page, "")
	b.want(".zone h2", "az1|az2|az3")
	b.want(".app", "ceph-mon 1 1 1 zone-spread: distinct|ceph-osd 5 5 5 zone-spread: even")
	b.want(".zone:first-child .card:last-child", "node07 host 15 4 cores · 16G · 250G root ceph-mon/0 15/lxd/0")
	b.want(".badge", "")

	// The link that skips and the theme, then the applications as one stop, then the tools.
	b.press("Tab", "Tab", "Tab", "ArrowDown", "Enter")
	b.want("#shown", "15 of 18 machines")
	b.press("Tab", "o", "s", "d", "/", "1", "4")
	b.want(".card h3", "node20")
	b.press("Escape", "Tab", "Tab", "Tab", "ArrowDown")
	b.want("#shown", "18 machines")
	b.want("#verdict :is(li, p)", "ceph-osd loses 5 of 15 units · allowance: 1 machine by default|Within their allowance: ceph-mon (1 of 3).")
	b.press("/", "x", "x")
	b.want("#board", "No machine matches.")

	b.open(page, "#app=ceph-mon&failed=az2")
	b.want(".card h3", "node07|node15|node22")
	b.want(".zone.down .unit", "ceph-mon/1")
}

func TestLightAndDark(t *testing.T) {
	b := newBrowser(t)
	page := draw(t, "machines", "--fleet", cephFleet)
	const isDark = `parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128`
	for scheme, want := range map[string]string{"light": "false true", "dark": "true false"} {
		b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
		b.open(page, "")
		before := b.eval(isDark)
		b.click("#theme")
		if got := before + " " + b.eval(isDark); got != want {
			t.Errorf("on a %s system, dark before and after the button: %s, want %s", scheme, got, want)
		}
	}
}

func TestAModelThatChanges(t *testing.T) {
	state := "--state=" + t.TempDir()
	berth(t, 0, state, "machines", "add", cephFleet)
	b := newBrowser(t)
	b.open(draw(t, state, "reserve", cephBundle), "")
	if lead := b.texts(".lead"); !strings.HasPrefix(lead, "Added ") {
		t.Errorf("reserve says %q", lead)
	}
	berth(t, 0, state, "machines", "set", "node10", "--tags", "hdd")
	more := edited(t, cephBundle, "num_units: 15", "num_units: 16", "\nrelations:", "  rgw: {num_units: 2, to: [\"lxd:15\", \"lxd:15\"]}\nrelations:")
	for _, command := range []string{"plan", "diff"} {
		b.open(draw(t, state, command, more), "")
		b.click("#marked")
		b.want(".card header", "node08 new host 33|node07 host 15|node10 unfit host 22")
		b.want(".unit:has(.badge)", "rgw/0new|rgw/1new")
		b.want(".app:has(.warn:not(:empty)) .name", "rgw")
		b.want(".zone h2", "az1|az2short")
		b.click(".zone header button")
		b.want("#verdict li:first-child", "rgw loses all 2 units")
	}
	b.open(draw(t, state, "machines"), "#app=ceph-osd&marked=yes")
	b.want(".card", "node10 unfit host 22 has hdd, against tags=nvme 16 cores · 64G · 500G root · 2 disks hdd ceph-osd/4")
}

func TestAModelThatHasLostUnits(t *testing.T) {
	state := "--state=" + t.TempDir()
	const fleet = `machines: [{name: a, zone: az1}, {name: b, zone: az2}, {name: c, zone: az3}, {name: d, zone: az3, tags: [big]}, {name: e, zone: az3}]`
	berth(t, 0, state, "machines", "add", file(t, fleet))
	berth(t, 0, state, "reserve", "--map-machines=0=a,1=b,2=c,3=d", file(t, `{machines: {0: {}, 1: {}, 2: {}, 3: {}}, applications: {
  mon: {num_units: 3, to: ["0", "1", "2"]}, db: {num_units: 1, to: ["3"], constraints: "tags=big zones=az3"}}}`))
	b := newBrowser(t)
	b.open(draw(t, state, "status"), "")
	b.want(".health.good .headline", "Model default is OK: nothing is reported down, taken or unfit, and every hard policy is met.")
	b.want(".app .spread", "– – 1|1 1 1")

	// The filter hides every machine of the model, but the zone's failure would not spare them.
	b.open(draw(t, state, "machines", "--free"), "#failed=az3")
	b.want(".card h3", "e")
	b.want("#verdict.bad li", "db loses its only unit")

	// Only new machines are given, which says nothing against the model's own.
	b.open(draw(t, state, "plan", file(t, "applications: {web: {num_units: 1}}"), "--fleet", file(t, "machines: [{name: f, zone: az1}]")), "")
	b.want(".card header .badge, .health", "new")

	berth(t, 0, state, "machines", "add", file(t, "machines: [{name: a, zone: az1, unavailable: no power}]"))
	b.open(berth(t, 5, state, "status", "--check", "--format=html"), "#failed=az2")
	b.want(".health.bad .headline", "Model default is NOT OK: 1 host down, 1 unit lost.")
	b.want(".card.bad", "a down host 0 no power mon/0lost")
	b.want("#verdict.bad li", "mon loses its majority (2 of 3 units, 1 lost already)")
	b.fail([]string{"az1"})
	b.want("#verdict.warn :is(strong, p)", "SAFE: with az1 down, no further unit that berth knows of is down.|Lost already, and counted: mon/0.")
}

func TestRefusal(t *testing.T) {
	b := newBrowser(t)
	b.open(berth(t, 3, "plan", cephBundle, "--fleet", edited(t, cephFleet, "  - {name: node13", "#"), "--format=html"), "")
	b.want("h1, .depth0", "No placement exists.|az2 is 1 machine short of mem=64G tags=nvme spare-disks=1.")
	b.want(".zone h2", "az1|az2short|az3")
	b.want(".card:has(.badge) header", "1 more machine short|node14 near miss free|node15 near miss free")

	b.open(berth(t, 3, "plan", cephBundle, "--format=html"), "")
	b.want("h1, #shown", "No placement exists.|0 machines")
}

func TestACommandWithNoPageChangesNothing(t *testing.T) {
	state := filepath.Join(t.TempDir(), "state")
	if out := berth(t, 2, "--state", state, "machines", "add", cephFleet, "--format=html"); out != "" {
		t.Errorf("it printed %q", out)
	}
	if _, err := os.Stat(state); err == nil {
		t.Error("it made the state")
	}
}

func TestNamesStayText(t *testing.T) {
	const name = `</script><i>a&amp;`
	const zone = `<i>"z'`
	const note = `<!--<script> {{.}}`
	fleet, err := json.Marshal(params{"machines": []params{{"name": name, "zone": zone, "in-use": note}}})
	must(t, err)
	b := newBrowser(t)
	b.open(draw(t, "machines", "--fleet", file(t, string(fleet))), "")
	b.want(".zone h2, .card h3, .note", zone+"|"+name+"|"+note)
	b.follow("#" + url.Values{"app": {name}, "failed": {name}, "find": {"<i>=</i>"}}.Encode())
	b.want("#chosen, #verdict .caveat, #hint", "This page does not have "+name+": ask berth what-if.|No one application on this page is called "+name+", so none is chosen.|"+
		"Write key=value, with no spaces. mem=64G means at least 64G, and max-mem=64G at most.")
	b.find("x=<i>")
	b.want("#hint, main i", "This page cannot answer x=<i>. If it is a constraint, run: berth machines --constraints 'x=<i>'")
	b.open(berth(t, 3, "plan", file(t, "applications: {db: {num_units: 1}}"), "--fleet", file(t, string(fleet)), "--format=html"), "")
	if reason := b.texts(".reason"); !strings.Contains(reason, name) || !strings.Contains(reason, note) {
		t.Errorf("the reason is %q", reason)
	}
}

// largePlan is the page of 5,000 machines, with 10,000 units on them.
func largePlan(t testing.TB, zones int) string {
	fleet := []byte("machines:\n")
	for i := range 5000 {
		fleet = fmt.Appendf(fleet, "- {name: node%d, zone: az%d, cores: 32, mem: 128G, tags: [nvme]}\n", i, i%zones+1)
	}
	return draw(t, "plan", "--fleet", file(t, string(fleet)), file(t, `applications:
  compute: {num_units: 5000}
  exporter: {num_units: 2000, to: ["lxd:compute"]}
  osd: {num_units: 3000, to: [compute]}`))
}

func TestALargeFleetIsDrawnAsItIsScrolledTo(t *testing.T) {
	b := newBrowser(t)
	for _, zones := range []int{1, 20} {
		b.open(largePlan(t, zones), "")
		b.want("#shown", "5,000 machines")
		if b.eval(`document.querySelectorAll(".card").length < 500`) != "true" {
			t.Errorf("%d zones: cards far out of view were drawn", zones)
		}
		b.do(`board.scrollTop = board.scrollHeight`)
		b.do(`board.scrollLeft = board.scrollWidth`)
		// This never ends if the last column fails to fill the view.
		b.eval(`new Promise(function wait(done) {
			const last = [...board.querySelectorAll(".zone")].at(-1).querySelector(".card:last-child");
			last?.getBoundingClientRect().top > innerHeight ? done() : setTimeout(wait, 10, done);
		})`)
		b.press(strings.Split("/node4999", "")...)
		b.want(".card h3", "node4999")
	}
	b.follow("#app=osd")
	b.want("#chosen p", "osd 3,000 units in 20 zones, 150 in each")
	b.do(`location.hash = "failed=az17"`)
	b.do("")
	if b.eval(`board.querySelector(".down").getBoundingClientRect().right <= innerWidth`) != "true" {
		t.Error("the failed zone is out of sight")
	}
}

// BenchmarkPage times each step up to the frame that shows it.
func BenchmarkPage(b *testing.B) {
	for _, zones := range []int{1, 3, 20} {
		page := largePlan(b, zones)
		for _, step := range [][2]string{
			{"load", ""},
			{"application", `document.querySelector(".app:last-child").click()`},
			{"failure", `document.querySelector(".zone header button").click()`},
			{"find", `const box = document.querySelector("#find"); box.value = box.value ? "" : "node4"; box.dispatchEvent(new Event("input"))`},
			{"constraint", `const box = document.querySelector("#find"); box.value = box.value ? "" : "mem=64G tags=nvme"; box.dispatchEvent(new Event("input"))`},
		} {
			b.Run(fmt.Sprintf("zones=%d/%s", zones, step[0]), func(b *testing.B) {
				tab := newBrowser(b)
				tab.open(page, "")
				for b.Loop() {
					if step[0] == "load" {
						tab.open(page, "")
					} else {
						tab.do(step[1])
					}
				}
			})
		}
	}
}
