package fleetfile

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
)

func TestDomainsAsPeopleTypeThem(t *testing.T) {
	want := inventory.Domains{"rack": "012", "power-feed": "A 1"}
	for _, entry := range []string{
		`domains: {rack: 012, power-feed: A 1}`,
		`Domains: {RACK: " 012 ", Power_Feed: A 1, row: "", room: }`,
		`Rack: 012, domains: {power feed: A 1}`,
		`domains: {power-feed: A 1, rack: 012}, rack: "012"`,
		`domains: {power-feed: A 1, rack: 012}, rack: null`,
	} {
		got, err := decode("machines: [{name: a, " + entry + "}, {name: b, domains: {}}]")
		if err != nil || !maps.Equal(got[0].Domains, want) || got[1].Domains != nil {
			t.Errorf("%s: got %+v, %v", entry, got, err)
		}
	}
	got, _, err := DecodeExact("f", []byte(`{"machines": [
		{"name": "a", "domains": {"rack": "012", "power-feed": "A 1"}},
		{"name": "b", "rack": "012 ", "domains": {"Power_Feed": " A 1", "row": null}},
		{"name": "c", "domains": {}}]}`))
	if err != nil || !maps.Equal(got[0].Domains, want) || got[2].Domains != nil {
		t.Fatalf("exact: got %+v, %v", got, err)
	}
	if reflect.ValueOf(got[0].Domains).Pointer() != reflect.ValueOf(got[1].Domains).Pointer() {
		t.Errorf("%v and %v are not one map", got[0].Domains, got[1].Domains)
	}
}

func TestMistakesInDomains(t *testing.T) {
	var many []string
	for i := range inventory.MaxMachineDomains + 1 {
		many = append(many, fmt.Sprintf("k%d: a", i))
	}
	for entry, want := range map[string]string{
		"domains: {Zone: a}":                          "zone is given by itself",
		"domains: {tags: a}":                          `"tags" is reserved`,
		"domains: {2nd: a}":                           "is not a kind of domain",
		"domains: {rack=r1}":                          "as KIND: NAME",
		"domains: {rack: a, Rack: b}":                 "rack is given twice",
		"domains: {power: [a, b]}":                    "power must be a single value",
		`domains: {power: "a,b"}`:                     "one domain of each kind",
		"domains: [rack]":                             "domains must be a mapping",
		"rack: az1/r1":                                "may not hold / or =",
		`rack: "r\e1"`:                                "control character",
		"rack: r1, domains: {rack: r2}":               `its rack is "r1", but "r2" under domains`,
		"racks: r1":                                   "did you mean rack?",
		"power: feed-a":                               "did you mean power under domains?",
		"domains: {" + strings.Join(many, ", ") + "}": "over the limit of 16",
	} {
		machines, err := decode("machines: [{name: a, " + entry + "}]")
		if err == nil {
			err = inventory.Validate(machines)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}
