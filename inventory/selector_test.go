package inventory

import (
	"slices"
	"strings"
	"testing"
)

func TestSelect(t *testing.T) {
	fleet := []*Machine{
		{Name: "a1", Zone: "az1", Domains: Domains{"rack": "r1", "power": "Feed-A"}, Tags: []string{"ceph"}},
		{Name: "a2", Zone: "az1", Pool: "default", Domains: Domains{"rack": "r2"}},
		{Name: "a3", Zone: "az1", Pool: "Storage"},
		{Name: "B1", Zone: "az2", Domains: Domains{"rack": "r1"}, Tags: []string{"gpu"}},
		{Name: "vm", Zone: "az2", Pool: "web", Domains: Domains{"machine": "kvm1"}},
	}
	for selectors, want := range map[string]string{
		"b1|a1|A1":          "B1 a1",
		"a?":                "a1 a2 a3",
		"a1, a2 a3":         "a1 a2 a3",
		" Zone = AZ2 ":      "B1 vm",
		"rack=r2":           "a2",
		"rack=az1/r1,r2":    "a1 a2",
		"rack=*/r1":         "B1 a1",
		"power=feed-a":      "a1",
		"machine=kvm1":      "vm",
		"tags=ceph|tag=GPU": "B1 a1",
		"pool=storage,w*":   "a3 vm",
		"Pool=default":      "B1 a1 a2",
		"pool=storgae":      `no machine matches "pool=storgae" (did you mean Storage?)`,
		"web":               `no machine matches "web" (did you mean pool=web?)`,
		"rack=r1":           "az1 and az2 each have a rack r1: write rack=az1/r1, or 'rack=*/r1' for all of them",
		"a1|c*":             `no machine matches "c*"`,
		"az1":               `no machine matches "az1" (did you mean zone=az1?)`,
		"row=1":             `no machine matches "row=1": the keys are zone, machine, rack, power, pool and tags`,
		"zone=":             `selector "zone=" lacks a name: write NAME, KIND=NAME, pool=NAME or tags=NAME`,
		"a[":                `selector "a[" is not a valid pattern`,
		"tags=ceph,gpu":     `selector "tags=ceph,gpu" has several tags: give tags=NAME for each, and they add up`,
		"zone=az1,rack=r1":  `selector "zone=az1,rack=r1" has two kinds: give each as an argument of its own, and they add up`,
	} {
		selection, err := Select(slices.Values(fleet), strings.Split(selectors, "|"))
		got := strings.Join(selection.Names, " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", selectors, got, want)
		}
	}
	selection, _ := Select(slices.Values(fleet), []string{"rack=r2"})
	if got := selection.Unsure[KindRack]; !slices.Equal(got, []string{"a3"}) {
		t.Errorf("the machines that may be in az1's rack r2 are %v", got)
	}
}
