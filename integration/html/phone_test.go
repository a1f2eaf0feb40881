//go:build integration

package html_test

import (
	"fmt"
	"strings"
	"testing"
)

// troubledCloud stores a model with a long summary, in five zones. The last has the only unit of db, and a machine that is down.
func troubledCloud(t *testing.T) (state string) {
	state = "--state=" + t.TempDir()
	fleet, bundle := "machines:\n", "applications:\n  db: {num_units: 1, constraints: zones=zone-4}\n"
	for i := range 50 {
		fleet += fmt.Sprintf("- {name: n%d, zone: zone-%d, arch: amd64, address: 10.0.0.%[1]d, pool: default}\n", i, i%5)
	}
	for i := range 8 {
		bundle += fmt.Sprintf("  app%d: {num_units: 5}\n", i)
	}
	berth(t, 0, state, "machines", "add", file(t, fleet))
	berth(t, 0, state, "reserve", "--model=prod", file(t, bundle))
	berth(t, 0, state, "machines", "add", file(t, "machines: [{name: n9, zone: zone-4, unavailable: no power}]"))
	return state
}

func TestALinkShowsItsAnswerAtOnce(t *testing.T) {
	state := troubledCloud(t)
	status := drawHere(t, state, "status", "--model=prod")
	b := newBrowser(t)
	for _, size := range [][2]int{{360, 640}, {900, 700}, {1440, 900}} {
		b.resize(size[0], size[1])
		for fragment, answer := range map[string][]string{
			"":               {".health .headline"},
			"#failed=ZONE-4": {"#verdict.bad strong", "#verdict li"},
			"#app=DB":        {"#chosen strong", ".unit.chosen"},
			"#find=db/0":     {".unit.found"},
			"#marked=yes":    {".card .badge"},
			"#app=gone":      {"#chosen .warn"},
		} {
			b.open(status, fragment)
			b.wantOnScreen(append(answer, "h1", "time")...)
			if b.eval(fmt.Sprint("document.documentElement.scrollWidth <= ", size[0])) != "true" {
				t.Errorf("%v, %s: the page is wider than the screen", size, fragment)
			}
		}
	}
	b.follow("#app=DB")
	b.want("#chosen p", "db 1 unit: 1 in zone-4")

	b.resize(360, 640)
	b.open(drawHere(t, state, "what-if", "zone=zone-4"), "")
	b.wantOnScreen(".health.bad .headline", "details li b")
	b.open(berth(t, 3, state, "plan", file(t, "applications: {big: {num_units: 1, constraints: mem=1T}}"), "--format=html"), "")
	b.wantOnScreen("h1", ".depth0")

	// Choosing an application leads from the summary to its machines.
	b.open(status, "")
	b.want("#views button", "Summary problem|Machines")
	b.do(`[...document.querySelectorAll(".app")].find((app) => app.textContent.startsWith("db")).focus()`)
	b.press("Enter")
	b.wantOnScreen("#chosen strong", ".unit.chosen", ":focus")

	// The zone with the fault comes first, and a long zone does not keep the next out of reach.
	b.press("Escape")
	b.want(".zone h2", "zone-4|zone-0|zone-1|zone-2|zone-3")
	if more := b.texts(".more"); strings.Count(more, "Show more") != 5 {
		t.Errorf("the zones end in %q", more)
	}

	// A failure that is chosen far down is answered there.
	b.do(`document.querySelector(".zone:nth-child(5) .fail").focus()`)
	b.press("Enter")
	b.wantOnScreen("#verdict strong", ".fail.on:focus")
}
