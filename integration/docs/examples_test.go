//go:build integration && linux

package docs_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// prerequisites is what a page assumes, beyond what every site has.
type prerequisites struct {
	hosts string // the machines that it reaches over SSH
	lxd   bool
	tofu  bool
	shell string // what has been done before
}

const (
	withFleet = "berth machines add examples/ceph/fleet.yaml\n"
	withMAAS  = "berth sources add dc1 --type maas --url http://maas.example:5240/MAAS --key-file maas.key\n"
	withAgent = "ssh node01 sudo install -m 755 /dev/stdin /usr/local/bin/berth-agent <$(command -v berth-agent)\n"
)

var pagePrerequisites = map[string]prerequisites{
	"docs/guides/lxd-profiles.md":       {lxd: true},
	"docs/guides/openstack-on-lpars.md": {hosts: "lpar1 lpar2 lpar3 lpar4"},
	"docs/guides/server.md":             {hosts: "node01", shell: withFleet},
	"docs/guides/terraform.md":          {tofu: true},

	"docs/reference/agents.md": {hosts: "node01 node02 lpar7", shell: withMAAS + withAgent},
	"docs/reference/juju.md":   {shell: withMAAS},

	"docs/reference/models.md": {shell: withMAAS},
	"docs/reference/state.md":  {shell: withFleet},
}

// builds marks the blocks that integration/release and CI itself run.
var builds = regexp.MustCompile(`(?m)^(\w+=\S+ )*(make|go) `)

// TestExamples runs each page's shell blocks from top to bottom, in one shell. What the README, the tutorial or a guide shows of the output must be there.
func TestExamples(t *testing.T) {
	for name, p := range readPages(t) {
		var script, shown string
		for _, b := range p.blocks {
			switch {
			case b.language == "sh" && !b.notRun && !builds.MatchString(b.text) && (len(calls(b.text)) > 0 || pagePrerequisites[name].tofu):
				script += b.text
			case b.language == "text" && !strings.HasPrefix(name, "docs/reference/") && !strings.HasPrefix(name, "docs/development/"):
				shown += b.text
			}
		}
		if script == "" {
			if _, listed := pagePrerequisites[name]; listed {
				t.Errorf("%s has no example to run", name)
			}
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			output := newSite(t, pagePrerequisites[name]).run(pagePrerequisites[name].shell + script)
			for line := range strings.Lines(shown) {
				if line != "...\n" && !strings.Contains(output, line) {
					t.Errorf("the page shows this line, but nothing printed it:\n%s", line)
				}
			}
			t.Log(output)
		})
	}
}
