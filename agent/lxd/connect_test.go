package lxd

import (
	"strings"
	"syscall"
	"testing"
)

func TestOnlyARefusedSnapIsToldOfItsPlug(t *testing.T) {
	for _, c := range []struct {
		err  error
		snap string
		want bool
	}{{syscall.EACCES, "berth-agent", true}, {syscall.EACCES, "", false}, {syscall.ECONNREFUSED, "berth-agent", false}} {
		if got := withPlugHint(c.err, c.snap); strings.Contains(got.Error(), "snap connect berth-agent:lxd lxd:lxd") != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}
