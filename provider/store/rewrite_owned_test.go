package store

import "testing"

func TestHostThatMAASHidIsOwnedAgain(t *testing.T) {
	for detail, want := range map[string]bool{"another user has it, or MAAS no longer does": true, "MAAS status Ready": false} {
		host := object{}
		host.set("state", "failed")
		host.set("cause", "source dc1 no longer holds it for the model ("+detail+")")
		typeCause(host)
		if owned := host["owned"] != nil; owned != want {
			t.Errorf("%s: owned is %v, want %v", detail, owned, want)
		}
	}
}
