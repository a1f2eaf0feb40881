package schema

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

func TestTheBaselineIsStillSupported(t *testing.T) {
	for id := range Baseline {
		if !Known(id) {
			t.Errorf("%s was released, and is gone or renamed", id)
		}
	}
	for _, id := range []string{"Application.999", "ProviderService/Teleport", "zone-spread=odd", "constraint=colour", "colour=red", ""} {
		if Known(id) {
			t.Errorf("%q is known", id)
		}
	}
}

func TestTheBaselineIsUnchanged(t *testing.T) {
	const released = "3c3a1c9cb65501143c1ccbf9f2191d99155e1a63a8bb3eb44d7bd50b5b320d6e"
	if got := fmt.Sprintf("%x", sha256.Sum256([]byte(baselineText))); got != released {
		t.Errorf("baseline.txt has the checksum %s. It describes programs that are already released, so nothing may be added to it", got)
	}
}
