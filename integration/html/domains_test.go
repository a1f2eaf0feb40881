//go:build integration

package html_test

import "testing"

const rackedFleet = `machines:
  - {name: a1, zone: az1, rack: r1, domains: {power: "<b>A"}}
  - {name: a2, zone: az1, rack: r2, domains: {power: B}}
  - {name: a3, zone: az1, rack: r1, domains: {power: "<b>a"}}
  - {name: b1, zone: az2, rack: r1, domains: {power: B}}
  - {name: b2, zone: az2}
  - {name: vm1, zone: az2, domains: {machine: b1}}
`

const rackedBundle = `machines: {0: {}, 1: {}, 2: {}, 3: {}, 4: {}, 5: {}}
applications:
  db: {charm: db, num_units: 3, to: [0, 2, 3], annotations: {rack-spread: best}}
  web: {charm: web, num_units: 4, to: [1, 3, 4, 5]}
`

func TestAnUnmetPolicyIsShown(t *testing.T) {
	state := "--state=" + t.TempDir()
	berth(t, 0, state, "machines", "add", file(t, "machines: [{name: a, rack: r1}, {name: b, rack: r2}]"))
	berth(t, 0, state, "reserve", file(t, "applications: {db: {charm: db, num_units: 2, annotations: {rack-spread: distinct}}}"))
	berth(t, 0, state, "machines", "set", "b", "--domain", "rack=r1")
	b := newBrowser(t)
	b.open(draw(t, state, "status"), "")
	b.want(".app .bad", "rack-spread: distinct · unmet in rack r1 r1:2")
	b.want(".health.bad p:nth-child(2)", "db breaks rack-spread: distinct in rack r1")
}

func TestAnyDomainCanFail(t *testing.T) {
	page := draw(t, "plan", file(t, rackedBundle), "--fleet", file(t, rackedFleet), "--map-machines", "0=a1,1=a2,2=a3,3=b1,4=b2,5=vm1")
	b := newBrowser(t)
	b.open(page, "")
	b.want(".rack strong, .card h3", "rack r1|a1|a3|rack r2|a2|rack r1|b1|vm1|rack unknown|b2")
	b.want(".app:last-child .policy", "rack-spread: best az1/r1:2 az2/r1:1|power-spread: none <b>A:2 B:1")

	b.click(".rack button")
	b.want("#verdict :is(strong, li)", "NOT SAFE: with rack r1 of az1 down, 1 application is past its allowance.|"+
		"db loses its majority (2 of 3 units)")
	b.want(".card.down h3", "a1|a3")
	b.click(".rack button")
	b.want("#verdict, .card.down", "")

	// The rack's risk covers this one in a status, but the page must still answer for it.
	b.click(".chip")
	b.want("#verdict :is(b, .caveat)", "db|Units of web may be down too, since their power domain is unknown.")

	b.open(page, "#failed=Machine=B1")
	b.want(".card.down h3", "b1|vm1")
	b.want("#verdict li", "web loses its majority (2 of 4 units)")

	// A machine of unknown rack could be in any rack of its own zone, and in no other.
	b.open(page, "#failed=rack=az1/r2")
	b.want("#verdict.good p", "Within their allowance: web (1 of 4).")
	b.open(draw(t, "plan", file(t, rackedBundle), "--fleet", file(t, rackedFleet), "--map-machines", "0=a1,1=a2,2=b2,3=b1,4=a3,5=vm1"), "#failed=power=<b>a")
	b.want("#verdict.warn strong", "SAFE as far as berth knows: with power <b>A down, every application that loses a unit is within its allowance.")
}
