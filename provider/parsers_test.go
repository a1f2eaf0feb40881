package provider

import (
	"fmt"
	"testing"
)

// checkParser runs a table of text in, printed value out. "refused" stands for an error.
func checkParser[T any](t *testing.T, parse func(string) (T, error), table map[string]string) {
	t.Helper()
	for text, want := range table {
		value, err := parse(text)
		got := fmt.Sprint(value)
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%q: got %s (%v), want %s", text, got, err, want)
		}
	}
}

func TestParseTarget(t *testing.T) {
	checkParser(t, ParseTarget, map[string]string{
		"0": "0", "New": "new", "db.1": "db.1", "mysql/2": "mysql/2", " LXD : mysql / 0 ": "lxd:mysql/0",
		"lxc:3": "lxd:3", "kvm:new": "kvm:new", "zone=az1": "zone:az1", "lxd:zone:rack 1": "lxd:zone:rack 1",
		"": "refused", "lxd:": "refused", "lxd:lxd:0": "refused", "docker:0": "refused", "0/lxd/1": "refused",
		"mysql/-1": "refused", "mysql/99999999999": "refused", "zone:": "refused", "zone:a,b": "refused", "0,1": "refused",
	})
}

func TestParseStorage(t *testing.T) {
	checkParser(t, ParseStorage, map[string]string{
		"": "1", "3": "3", "0": "0", "10G": "1,10G", "maas": "maas,1", "5g, 3, loop": "loop,3,5G",
		"1,2": "refused", "1G,2G": "refused", "a,b": "refused", "-1": "refused", "4096": "refused", "5X": "refused",
	})
	for pool, want := range map[string]bool{"": true, "maas": true, "Loop": false, "cinder": false} {
		if got := (Storage{Pool: pool}).NeedsDisks(); got != want {
			t.Errorf("pool %q: NeedsDisks is %v", pool, got)
		}
	}
}

func TestParseSpread(t *testing.T) {
	checkParser(t, ParseSpread, map[string]string{
		"Even\n": "even", "distinct": "distinct", "best": "best", "none": "none", "": "refused", "evenly": "refused",
	})
}

func TestParseMachineMap(t *testing.T) {
	checkParser(t, ParseMachineMap, map[string]string{
		"":                        "{false false map[]}",
		"Existing, 3 = 7,db=new,": "{true false map[3:7 db:new]}",
		"new,1=2,1=2":             "{false true map[1:2]}",
		"1=2,1=3":                 "refused",
		"1":                       "refused",
		"1=":                      "refused",
	})
}
