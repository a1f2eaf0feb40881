//go:build integration

package html_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/internal/cli"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/source/maas/maastest"
)

var clouds = flag.Int("clouds", 12, "how many random clouds to compare the page with what-if on")

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomFleet has machines in racks, VMs on some of them and in VMs, and LXD members that an agent knows by another name.
func randomFleet(r *rand.Rand) (fleet []inventory.Machine) {
	for i := range 12 {
		m := inventory.Machine{Name: fmt.Sprint("Node", i), Zone: pick(r, "az1", "AZ2", "az3"), Domains: inventory.Domains{"rack": pick(r, "r1", "r2"), "power": pick(r, "a", "B")}}
		switch {
		case i >= 8:
			host := fleet[r.IntN(i)]
			m.Zone, m.Domains = pick(r, host.Zone, host.Zone, m.Zone), inventory.Domains{"machine": pick(r, host.Name, host.Name, fleet[i-1].Name, "kvm")}
		case i > 0 && r.IntN(8) == 0:
			delete(m.Domains, pick[inventory.DomainKind](r, "rack", "power"))
		}
		fleet = append(fleet, m)
	}
	for i := range 2 {
		fleet[i].LXD = &inventory.LXD{ID: fmt.Sprint("daemon", i)}
		fleet = append(fleet, inventory.Machine{
			Name: fmt.Sprint("member", i), Zone: pick(r, "az1", "AZ2"), Source: "lab", LXD: fleet[i].LXD,
			Capacity: &inventory.Capacity{Cores: 64, Mem: 64 * inventory.GiB, Disk: inventory.TiB},
		})
	}
	return fleet
}

// randomCloud stores two models on machines and one on members, and then takes some machines down.
func randomCloud(t *testing.T, r *rand.Rand, p provider.Provider) {
	fleet := randomFleet(r)
	_, err := p.AddMachines(t.Context(), fleet)
	must(t, err)
	allowance := func() provider.Allowance {
		return pick[provider.Allowance](r, "", "0", "2", "3", "50%", "zone", "rack", "power", "machine", "all")
	}
	order := r.Perm(10)
	for i, model := range []string{"one", "two"} {
		machines := [][]int{order[:6], order[6:]}[i]
		request := provider.Request{Model: model, MapMachines: provider.MachineMap{Existing: true}, Relations: []provider.Relation{{"fast", "mon"}, {"slow", "mon"}}}
		for _, at := range machines {
			request.Hosts = append(request.Hosts, provider.HostSpec{Key: fleet[2+at].Name})
		}
		for _, app := range [][2]string{{"fast", "ceph-osd"}, {"mon", "ceph-mon"}, {"slow", "ceph-osd"}} {
			added := provider.ApplicationRequest{Name: app[0], Units: 2 + r.IntN(4), MaxUnavailable: allowance(), Kept: provider.Kept{"charm": []byte(`"` + app[1] + `"`)}}
			for range added.Units {
				added.To = append(added.To, provider.Target{Name: pick(r, request.Hosts...).Key})
			}
			request.Applications = append(request.Applications, added)
		}
		_, err = p.Reserve(t.Context(), request)
		must(t, err)
	}
	web := provider.ApplicationRequest{Name: "web", Units: 1 + r.IntN(4), MaxUnavailable: allowance()}
	_, err = p.Reserve(t.Context(), provider.Request{Model: "guests", Settings: provider.SettingsChange{Source: new("lab")}, Applications: []provider.ApplicationRequest{web}})
	must(t, err)
	for range r.IntN(3) {
		dead := fleet[2+r.IntN(10)]
		dead.Unavailable = "no power"
		_, err = p.AddMachines(t.Context(), []inventory.Machine{dead})
		must(t, err)
	}
}

// drawHere is draw in this process, which is quicker.
func drawHere(t *testing.T, args ...string) string {
	var out, log bytes.Buffer
	if code := cli.Run(t.Context(), append(args, "--format=html"), nil, &out, &log); code != 0 && code != 5 {
		t.Fatalf("berth %v ended with %d:\n%s", args, code, &log)
	}
	return out.String()
}

// wantImpact compares the verdict that the page shows with a what-if. own is the model whose names have no prefix.
func (b *browser) wantImpact(impact *provider.Impact, own, when string) {
	b.t.Helper()
	want := []string{"NOT SAFE"}
	if impact.Safe {
		want[0] = "SAFE"
	} else if len(impact.Breaks) == 0 {
		want[0] = "UNKNOWN"
	}
	for _, e := range impact.Breaks {
		loss := fmt.Sprintf("%d of %d units", len(e.Down), e.Units)
		if e.Units == 1 {
			loss = "only unit"
		} else if e.Loses == provider.LossAll {
			loss = fmt.Sprintf("all %d units", e.Units)
		}
		want = append(want, strings.TrimPrefix(e.Model+":"+e.Application, own+":")+" "+loss)
	}
	got := strings.Split(b.eval(`[verdict.className, verdict.querySelector("strong").textContent.match(/^(NOT SAFE|SAFE|UNKNOWN)/)[0], ...[...verdict.querySelectorAll("li")].map((li) =>
		li.firstChild.textContent + " " + li.childNodes[1].textContent.match(/only unit|(all|\d+ of) \d+ units/)[0])].join("|")`), "|")
	tone, got := got[0], got[1:]
	slices.Sort(got[1:])
	slices.Sort(want[1:])
	if !slices.Equal(got, want) {
		b.t.Fatalf("%s: the page says %q, and what-if %q", when, got, want)
	}
	if tone == "good" && len(impact.Degraded) > 0 {
		b.t.Fatalf("%s: the page does not say that units are lost already", when)
	}
}

// fail changes the link, and waits until the page has followed it.
func (b *browser) fail(selectors []string) {
	b.t.Helper()
	b.follow("#" + url.Values{"failed": selectors}.Encode())
}

func (b *browser) offered() []string {
	return strings.Split(b.eval(`[...new Set([...document.querySelectorAll("[data-key]:not([hidden])")].map((button) => button.dataset.key))].join("|")`), "|")
}

func openState(t *testing.T, dir string) provider.Provider {
	e := engine.New()
	t.Cleanup(func() { must(t, e.Close()) })
	must(t, e.Configure(t.Context(), provider.Config{State: dir}))
	return e
}

func TestThePageAgreesWithWhatIf(t *testing.T) {
	b, seen := newBrowser(t), map[string]int{}
	for seed := range uint64(*clouds) {
		r, dir := rand.New(rand.NewPCG(seed, 1)), t.TempDir()
		p := openState(t, dir)
		randomCloud(t, r, p)
		for _, args := range [][]string{{"machines"}, {"machines", "--constraints=zones=az1"}, {"status", "--model=one"}, {"status", "--model=guests"}, {"what-if", "node9", "member0"}} {
			b.open(drawHere(t, append(args, "--state="+dir)...), "")
			offered, own := b.offered(), strings.TrimPrefix(args[len(args)-1], "--model=")
			for range 12 {
				var selectors []string
				for range 1 + r.IntN(3) {
					selectors = append(selectors, pick(r, offered...))
				}
				impact, err := p.WhatIf(t.Context(), provider.WhatIfRequest{Selectors: selectors})
				must(t, err)
				b.fail(selectors)
				b.wantImpact(impact, own, fmt.Sprintf("seed %d, berth %v, failing %v", seed, args, selectors))
				seen[fmt.Sprint("safe ", impact.Safe)]++
				seen["guests"] += min(1, len(impact.Guests))
				seen["lost"] += min(1, len(impact.Degraded))
			}
		}
	}
	t.Log(seen)
	for what, cases := range seen {
		if cases < *clouds {
			t.Errorf("only %d cases have: %s", cases, what)
		}
	}
}

func TestNothingIsSafeWhileASourceCannotBeRead(t *testing.T) {
	dir := t.TempDir()
	p, server := openState(t, dir), maastest.New(t, maastest.Fleet(3)...)
	_, err := p.AddSource(t.Context(), provider.Source{Name: "dc1", Type: "maas", URL: server.URL, Key: maastest.Key}, provider.Operator{})
	must(t, err)
	berth(t, 0, "--state="+dir, "reserve", file(t, "applications: {db: {num_units: 3}}"))
	berth(t, 0, "--state="+dir, "machines", "add", file(t, "machines: [{name: other, in-use: a build farm}]"))
	server.Inject("list", maastest.Fault{Status: http.StatusGone})
	berth(t, 1, "--state="+dir, "sources", "refresh")
	b := newBrowser(t)
	b.open(draw(t, "--state="+dir, "machines"), "#failed=node0")
	b.want("#verdict.warn .caveat", "This is only as last known: berth cannot see all of model default.")
	for _, name := range []string{"node0", "other"} {
		impact, err := p.WhatIf(t.Context(), provider.WhatIfRequest{Selectors: []string{name}})
		must(t, err)
		b.fail([]string{name})
		b.wantImpact(impact, "default", name)
	}
	b.want("#verdict.warn .caveat", "Something outside berth's models uses other, and is not counted.")
}

func TestImportedCloud(t *testing.T) {
	dir := t.TempDir()
	berth(t, 0, "--state="+dir, "import", rig.Corpus(t, "juju/status/maas-openstack-2.9.json"))
	p, b := openState(t, dir), newBrowser(t)
	b.open(draw(t, "--state="+dir, "status"), "")
	b.want(".zone h2", "AZ1|AZ2|AZ3|default")
	if got := b.eval(`[".card", ".container", ".unit"].map((kind) => document.querySelectorAll(kind).length)`); got != "45,74,199" {
		t.Errorf("machines, containers and units: %s, want 45,74,199", got)
	}
	for _, selector := range b.offered() {
		impact, err := p.WhatIf(t.Context(), provider.WhatIfRequest{Selectors: []string{selector}})
		must(t, err)
		b.fail([]string{selector})
		b.wantImpact(impact, "default", selector)
	}
}

func TestFailuresAddUp(t *testing.T) {
	page := draw(t, "plan", file(t, rackedBundle), "--fleet", file(t, rackedFleet), "--map-machines", "0=a1,1=a2,2=a3,3=b1,4=b2,5=vm1")
	b := newBrowser(t)
	b.open(page, "")
	b.click(`.fail[data-key="machine=a1"]`)
	b.want("#verdict.good strong", "SAFE: with a1 down, every application that loses a unit is within its allowance.")
	b.click(`.rack [data-key="rack=az2/r1"]`)
	b.want("#verdict.bad strong", "NOT SAFE: with a1 and rack r1 of az2 down, 2 applications are past their allowance.")
	b.want(".card.down h3", "a1|b1|vm1")
	link := b.eval("location.hash")
	if link != "#failed=machine=a1&failed=rack=az2/r1" {
		t.Errorf("the link ends in %s", link)
	}
	b.open(page, link)
	b.click(".undo:last-child")
	b.want(".card.down h3, .undo", "a1|a1")

	// The menu changes its own choice, until that is kept.
	b.do(`failed.focus()`)
	b.press("ArrowDown", "ArrowDown")
	b.want(".undo", "a1|az2")
	b.press("Tab", "Enter", "ArrowDown")
	b.want(".undo", "a1|az2|az1")
	b.press("Escape")
	b.want("#verdict, .card.down", "")

	b.open(page, "#failed=a1&failed=zone=az9")
	b.want("#verdict.warn :is(strong, .caveat)", "UNKNOWN: with a1 and zone=az9 down, more may be lost than this page can show.|This page does not have zone=az9: ask berth what-if.")
}
