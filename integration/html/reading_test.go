//go:build integration

package html_test

import (
	"encoding/json/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEveryPageHasItsDateAndModel(t *testing.T) {
	state := "--state=" + t.TempDir()
	berth(t, 0, state, "machines", "add", cephFleet)
	berth(t, 0, state, "reserve", "--model=prod", cephBundle)
	b := newBrowser(t)
	start := time.Now().Truncate(time.Minute)
	for heading, page := range map[string]string{
		"berth status|Model prod":                                drawHere(t, state, "status", "--model=prod"),
		"berth diff|Model prod":                                  drawHere(t, state, "diff", cephBundle, "--model=prod"),
		"berth machines · model prod|22 machines":                drawHere(t, state, "machines"),
		"berth waves · model prod|Waves for 8 machines":          drawHere(t, state, "waves", "zone=az1"),
		"berth what-if · model prod|What if zone=az2 went down?": drawHere(t, state, "what-if", "zone=az2"),
		"berth plan · model test|No placement exists.":           berth(t, 3, state, "plan", cephBundle, "--model=test", "--format=html"),
	} {
		b.open(page, "")
		b.want(".kind, h1", heading)
		written, err := time.Parse("2006-01-02 15:04 UTC", b.texts("time"))
		if err != nil || written.Before(start) || written.After(time.Now()) {
			t.Errorf("%s is dated %s (%v)", heading, written, err)
		}
	}

	// A what-if shows its machines as down, until the reader asks another question.
	page := drawHere(t, state, "what-if", "node09", "node10")
	b.open(page, "")
	b.want(".app .bad:not(:empty), .card.down h3, #age .badge", "would lose 2 of 15 units|node09|node10")
	b.click(".fail")
	b.want("#verdict strong, .card.down h3", "SAFE: with only node09 down, every application that loses a unit is within its allowance.|node09")

	threeDaysAgo := time.Now().UTC().Add(-73 * time.Hour).Format("2006-01-02T15:04Z")
	b.open(regexp.MustCompile(`datetime="[^"]*"`).ReplaceAllString(page, `datetime="`+threeDaysAgo+`"`), "")
	b.want("#age", "3 days ago")
}

// spoken lists the controls and images that a screen reader is given, each as its role and name.
func (b *browser) spoken() (nodes []string) {
	b.t.Helper()
	type text struct {
		Value string `json:"value"`
	}
	var tree struct {
		Nodes []struct {
			Role text `json:"role"`
			Name text `json:"name"`
		} `json:"nodes"`
	}
	must(b.t, json.Unmarshal(b.call("Accessibility.getFullAXTree", nil), &tree))
	for _, node := range tree.Nodes {
		if slices.Contains([]string{"button", "searchbox", "checkbox", "combobox", "article"}, node.Role.Value) {
			nodes = append(nodes, node.Role.Value+": "+node.Name.Value)
		}
	}
	return nodes
}

func TestNothingNeedsAPointer(t *testing.T) {
	fleet := file(t, `machines: [{name: a, zone: az1, address: 10.0.0.1, arch: arm64, base: ubuntu@24.04, features: [kvm]}, {name: b, zone: az2, arch: arm64}]`)
	b := newBrowser(t)
	b.open(drawHere(t, "plan", "--fleet", fleet, file(t, "applications: {db: {num_units: 2}}")), "#failed=az1")
	if tips := b.eval(`document.querySelectorAll("[title]").length`); tips != "0" {
		t.Errorf("%s elements have a tooltip", tips)
	}
	b.want("#legend i, .about, .details", "az1|az2|10.0.0.1")
	b.click("#details")
	b.want("#verdict li, .details", "db loses its majority (1 of 2 units) · allowance: 0 units by default|arm64 · ubuntu@24.04 · features kvm|arm64")
	// A search shows the details that it matches.
	b.follow("#find=kvm")
	b.want(".details", "arm64 · ubuntu@24.04 · features kvm")

	b.follow("#failed=az1")
	spoken := b.spoken()
	for _, want := range []string{
		"button: db 2 units: 1 in az1, 1 in az2 would lose its majority (1 of 2 units)",
		"article: a, which would be down", "article: b", "button: b: what if it fails?", "button: Undo the failure of az1",
	} {
		if !slices.Contains(spoken, want) {
			t.Errorf("a screen reader is not given %q, but:\n%s", want, strings.Join(spoken, "\n"))
		}
	}
	if at := slices.IndexFunc(spoken, func(node string) bool { return strings.HasSuffix(node, ": ") }); at >= 0 {
		t.Errorf("a %shas no name", spoken[at])
	}

	// A screen reader would say the verdict again at each key if it were drawn again.
	b.do(`verdict.firstChild.id = "same"`)
	b.press("/", "d", "b")
	b.want("#same .undo", "az1")
}
