package trust_test

import (
	"testing"

	"github.com/berth-project/berth/trust"
)

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]string{
		"berth.example": "berth.example:7441", " HTTPS://Berth.Example:8000/ ": "berth.example:8000",
		"10.0.0.1:1": "10.0.0.1:1", "fd00::1": "[fd00::1]:7441", "[fd00::1]": "[fd00::1]:7441", "[fd00::1]:9": "[fd00::1]:9",
		"": "", ":7441": "", "host:": "", "host:0": "", "host:70000": "", "http://host": "", "host/path": "", "me@host": "", "a b": "",
	} {
		if got, err := trust.ParseAddress(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}
