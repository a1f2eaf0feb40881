//go:build integration

package formats_test

import (
	"encoding/json/v2"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
)

var publicFolder = flag.String("public-templates", "", "a `folder` with checkouts of the public TOSCA repositories, as OWNER/NAME")

const (
	toscaParser = "openstack/tosca-parser"
	community   = "oasis-open/tosca-community-contributions"
)

// publicRepositories gives how many of each one's templates must plan with hosts, at the commit in docs/reference/limits.md.
var publicRepositories = map[string]int{toscaParser: 79, "openstack/heat-translator": 44, "xlab-si/xopera-examples": 22, community: 67}

// publicCopies maps the URLs that the templates import. tosca-parser's tests serve the first two from its samples,
// and the community's repository is the test assertions' under a new name.
var publicCopies = map[string]string{
	"https://example.com/":                                                             toscaParser + "/samples/tests/data",
	"https://example.com/wordpress.yaml":                                               toscaParser + "/samples/tests/data/custom_types/wordpress.yaml",
	"https://github.com/oasis-open/tosca-test-assertions/raw/master/":                  community,
	"https://github.com/oasis-open/tosca-test-assertions/raw/master/Parser-Validator/": community + "/tests/tosca_simple_yaml_1_0",
	"https://raw.githubusercontent.com/" + community + "/refs/heads/master/":           community,
}

// causes are the reasons for which a template may be refused, each known by its error. The first that matches counts.
var causes = []struct{ name, pattern string }{
	{"NFV VDUs or functions", `compute that berth cannot place.*(nfv|network function)|type tosca.nodes.nfv.Vdu.Compute is neither|node VNF could be`},
	{"a cloud's flavor or instance type", `choose a machine by (flavor|instance_type)`},
	{"a CPU's speed, or uptime", `choose a machine by (cpu_frequency|speed|uptime)`},
	{"a shared or existing volume", `is attached to \S+ already|volume_id names`},
	{"a substitute that it does not import", `with the directive substitut`},
	{"hosted on what is no machine", `which is not a Compute node and has no host|asks things of a machine, but has no host`},
	{"a mapping as a key", `a key cannot be a mapping`},
	{"a size with no unit", `is not a size`},
	{"no nodes", `has no node_templates`},
	{"an import that is not there", `cannot import`},
	{"invalid", `not valid YAML|unknown key|must be a|is neither standard nor defined|has no type|there is no (node|input)|has no entry|is not a whole number|` +
		`tosca_definitions_version|which is a Juju bundle|TOSCA\.meta|is no CSAR`},
}

var (
	templatePattern = regexp.MustCompile(`(?m)^(topology|service)_template`)
	missingInput    = regexp.MustCompile(`give --input (\S+)=VALUE`)
)

// TestPublicTemplates plans every template and CSAR of the public repositories, and logs the outcomes of each repository.
func TestPublicTemplates(t *testing.T) {
	if *publicFolder == "" {
		t.Skip("-public-templates is not given")
	}
	flags := []string{
		"--format", "json", "--fleet", roomyFleet(t), "--state", t.TempDir(),
		"--tosca-profiles", filepath.Join(*publicFolder, community, "profiles"), "--tosca-profiles", filepath.Join(*publicFolder, community, "examples"),
	}
	for prefix, local := range publicCopies {
		flags = append(flags, "--map-url", prefix+"="+filepath.Join(*publicFolder, local))
	}
	for repository, least := range publicRepositories {
		t.Run(repository, func(t *testing.T) {
			outcomes := map[string][]string{}
			for _, path := range templatesIn(t, filepath.Join(*publicFolder, repository)) {
				outcome := outcomeOf(t, path, flags)
				outcomes[outcome] = append(outcomes[outcome], filepath.Base(path))
			}
			for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
				t.Logf("%3d %s", len(outcomes[outcome]), outcome)
				if strings.HasPrefix(outcome, "refused") {
					t.Logf("      %s", strings.Join(outcomes[outcome], " "))
				}
			}
			if got := len(outcomes[plannedHosts]); got < least {
				t.Errorf("%d templates plan with hosts, want %d", got, least)
			}
		})
	}
}

func roomyFleet(t *testing.T) string {
	var text strings.Builder
	text.WriteString("machines:\n")
	for i := range 64 {
		fmt.Fprintf(&text, "  - {name: n%d, zone: az%d, arch: amd64, cores: %d, mem: %dG, root-disk: 2T, disks: [2T, 2T, 2T]}\n", i, i%3, 2<<(i%4), 4<<(i/4%4))
	}
	path := filepath.Join(t.TempDir(), "fleet.yaml")
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func templatesIn(t *testing.T, dir string) (paths []string) {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		extension := filepath.Ext(path)
		if extension == ".zip" || extension == ".csar" || (extension == ".yaml" || extension == ".yml") && templatePattern.MatchString(contentOf(t, path)) {
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

const plannedHosts = "planned, with hosts"

// outcomeOf plans a template, with a value for each input that placement needs and that has no default.
func outcomeOf(t *testing.T, path string, flags []string) string {
	args := append([]string{"plan", path}, flags...)
	result := rig.Run(t, "", "berth", args...)
	if missing := missingInput.FindAllStringSubmatch(result.Stderr, -1); missing != nil {
		for _, match := range missing {
			value := "2"
			if strings.Contains(match[1], "size") || match[1] == "ram" {
				value = "2 GB"
			}
			args = append(args, "--input", match[1]+"="+value)
		}
		result = rig.Run(t, "", "berth", args...)
	}
	if result.Code == 0 {
		var plan provider.Plan
		if err := json.Unmarshal([]byte(result.Stdout), &plan); err != nil {
			t.Fatal(err)
		}
		if len(plan.Hosts) == 0 {
			return "planned, and asks for no machine"
		}
		return plannedHosts
	}
	_, message, _ := strings.Cut(result.Stderr, "berth: ")
	for _, cause := range causes {
		if regexp.MustCompile(cause.pattern).MatchString(message) {
			return "refused: " + cause.name
		}
	}
	t.Errorf("%s is refused for no known cause:\n%s", path, result.Stderr)
	return "refused: unknown"
}
