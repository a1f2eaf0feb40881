package trust_test

import (
	"testing"

	"github.com/berth-project/berth/internal/fuzztest"
	"github.com/berth-project/berth/trust"
)

func FuzzAddress(f *testing.F) {
	fuzztest.RoundTrip(f, trust.ParseAddress, func(address string) string { return address },
		"Berth.example", "https://192.0.2.1:80/", "2001:db8::1", "[2001:db8::1]:7441")
}
