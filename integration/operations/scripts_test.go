//go:build integration && linux

package operations_test

import (
	"strings"
	"testing"
)

func TestScriptsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	windows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
	template := s.template(1, `{create: {implementation: {primary: windows.sh, dependencies: [lib.sh]}},
          configure: {implementation: env.sh, inputs: {PATH: "/srv/app:/nowhere"}}, start: strict.sh}`,
		"windows.sh", windows("#!/bin/sh\n. ./lib.sh\nif true; then\n  echo $word >>/opt/ran\nfi\n"),
		"lib.sh", windows("word=sourced\n"),
		"env.sh", "#!/usr/bin/env -S WORD=set /bin/sh\necho $WORD $PATH >>/opt/ran\n",
		"strict.sh", windows("set -e\nfalse\necho past a failure >>/opt/ran\n"))
	s.contains(s.exits(1, "apply", template).Stderr, "app/0 start: failed: exit status 1")
	s.same("ran", ran(s.hosts["m1"]), "sourced, set /srv/app:/nowhere")
}
