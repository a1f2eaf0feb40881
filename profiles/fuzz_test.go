package profiles_test

import (
	"strings"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/fuzztest"
	"github.com/berth-project/berth/profiles"
)

func FuzzProfile(f *testing.F) {
	seeds := []string{`
name: nested
description: for guests
config: {security.nesting: true, linux.kernel_modules: "kvm, nbd", raw.lxc: "a=b\nc=d\n", limits.cpu: 2}
devices: {kvm: {type: unix-char, path: /dev/kvm}, eth0: {type: nic, nictype: bridged, parent: br0}}
used_by: []
`}
	fuzztest.Documents(f, seeds, func(t *testing.T, text string) {
		p, err := profiles.Read(fuzztest.File(t, text), "")
		if fuzztest.HasMistakes(t, err) {
			return
		}
		var written strings.Builder
		if err := document.WriteYAML(&written, p); err != nil {
			t.Fatal(err)
		}
		again, err := profiles.Read(fuzztest.File(t, written.String()), "")
		judged := func(p profiles.Profile) string { return fuzztest.JSON(t, []any{p, p.Features(), p.Privileges()}) }
		if got, want := judged(again), judged(p); err != nil || got != want {
			t.Fatalf("read back %s (%v), want %s", got, err, want)
		}
	})
}
