package inventory_test

import (
	"testing"

	"github.com/berth-project/berth/internal/fuzztest"
	"github.com/berth-project/berth/inventory"
)

func FuzzSize(f *testing.F) {
	fuzztest.RoundTrip(f, inventory.ParseSize, inventory.Size.String, "512", "1.5G", " 4 GiB", ".1t", "1024P", "1099511627775")
}

func FuzzBase(f *testing.F) {
	write := func(b inventory.Base) string { return string(b) }
	fuzztest.RoundTrip(f, inventory.ParseBase, write, "Jammy", "ubuntu@22.04/stable", "centos : 7", "ubuntu@noble")
}
