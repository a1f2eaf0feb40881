//go:build integration && linux

package operations_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth-project/berth/integration/rig"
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

func TestATemplateOfCallsAloneStartsAModel(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	s := &site{TB: t, dir: t.TempDir()}
	s.write("call.http", "GET "+server.URL)
	template := s.write("service.yaml", `tosca_definitions_version: tosca_simple_yaml_1_3
topology_template: {node_templates: {hook: {type: Root, interfaces: {Standard: {create: call.http, delete: call.http}}}}}`)
	for _, args := range [][]string{{"apply", template}, {"apply"}, {"release", "--all"}} {
		if got := rig.Run(t, "", "berth", append(args, "--yes", "--state", filepath.Join(s.dir, "state"))...); got.Code != 0 {
			t.Errorf("%q: %+v", args, got)
		}
	}
	server.Close()
	s.same("calls", calls.Load(), 2)
}
