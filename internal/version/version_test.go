package version

import "testing"

func TestOf(t *testing.T) {
	for module, want := range map[string]string{
		"":                                   "devel",
		"(devel)":                            "devel",
		"v1.2.3":                             "1.2.3",
		"v1.2.3-rc.1+dirty":                  "1.2.3-rc.1+dirty",
		"v0.0.0-20270102104158-3b681bc12345": "0.0.0-20270102-3b681bc",
		"v1.12.4-0.20270102104158-3b681bc12345+dirty": "1.12.4-20270102-3b681bc+dirty",
		"v1.2.3-rc.1.0.20270102104158-3b681bc12345":   "1.2.3-20270102-3b681bc",
	} {
		if got := Of(module); got != want {
			t.Errorf("Of(%q) = %q, want %q", module, got, want)
		}
	}
}
