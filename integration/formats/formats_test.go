//go:build integration

// Package formats_test gives the built berth other people's TOSCA templates and juju-deployer files.
package formats_test

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
)

func TestMain(m *testing.M) { rig.Main(m) }

func planOf(t *testing.T, stdin string, args ...string) provider.Plan {
	t.Helper()
	result := rig.Run(t, stdin, "berth", append(args, "--format", "json")...)
	var plan provider.Plan
	if err := json.Unmarshal([]byte(result.Stdout), &plan); err != nil || result.Code != 0 {
		t.Fatalf("berth %v: exit %d, %v\n%s", args, result.Code, err, result.Stderr)
	}
	return plan
}

// hostsOf writes a line for each host: what it asks, and its units.
func hostsOf(plan provider.Plan) string {
	var lines []string
	for _, h := range plan.Hosts {
		line := fmt.Sprintf("%s: %s %s;", h.ID, h.Base, h.Constraints)
		for _, u := range plan.Units {
			if u.Host == h.ID {
				line += " " + u.Name + strings.TrimPrefix(u.Container, h.ID)
			}
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, "\n")
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

const (
	rhel   = "rhel@6.5 arch=amd64 cores=2 mem=489M root-disk=9537M;"
	trusty = "ubuntu@14.04 arch=amd64 cores=1 mem=3907M root-disk=9537M;"
	fedora = "fedora@18 arch=amd64 cores=2 mem=3907M root-disk=9537M;"
)

// templates holds the expected result of each template. missing is a part of its error when read unchanged.
// types replaces its imports, which the corpus lacks. With types and inputs, it gives hosts, or the error refused.
var templates = map[string]struct {
	missing, types, hosts, refused string
	inputs                         []string
}{
	"helloworld.yaml":  {hosts: "my_server: " + rhel + " my_server/0"},
	"node-filter.yaml": {hosts: "test-host: cores=1 max-cores=4 mem=1908M; test/0"},
	"inputs-no-defaults.yaml": {
		missing: "--input cpus=VALUE", inputs: []string{"--input", "cpus=4"},
		hosts: "my_server: ubuntu@12.04 arch=amd64 cores=4 mem=4M root-disk=9537M; my_server/0",
	},
	"block-storage.yaml": {
		missing: "--input cpus=VALUE", inputs: []string{"--input", "cpus=2"},
		hosts: "my_server: " + fedora + " my_server/0\nmy_server2: " + fedora + " my_server2/0",
	},
	"anti-affinity.yaml": {missing: "cannot import tacker_defs.yaml", types: "{}", hosts: "my_server: " + rhel + " my_server/0"},
	"autoscaling.yaml": {
		missing: "cannot import ../custom_types/custom_monitoring.yaml",
		types:   "policy_types: {tosca.policies.Monitoring.Custom: {derived_from: tosca.policies.Root}}",
		hosts:   "my_server_1-0: " + rhel + " my_server_1/0\nmy_server_1-1: " + rhel + " my_server_1/1\nmy_server_1-2: " + rhel + " my_server_1/2",
	},
	"placement-groups.yaml": {
		missing: "cannot import custom_definitions.yaml",
		types:   "policy_types: {mycompany.mytypes.myScalingPolicy: {derived_from: tosca.policies.Scaling}}",
		hosts:   "my_server_1: " + rhel + " my_server_1/0\nmy_server_2: ubuntu@14.04 arch=amd64 cores=2 mem=3907M root-disk=9537M; my_server_2/0",
	},
	"oasis-mysql.yaml": {
		missing: "cannot import non-normative-types.yaml", types: derive("DBMS", "tosca.nodes.DBMS.MySQL"),
		hosts: "db_server: rhel@6.5 arch=amd64 cores=2 mem=4M root-disk=9537M; mysql/0",
	},
	"wordpress.yaml": {
		missing: "cannot import custom_types/wordpress.yaml", types: derive("WebApplication", "tosca.nodes.WebApplication.WordPress"),
		hosts: "server: " + trusty + " mysql_database/0 mysql_dbms/0 webserver/0 wordpress/0",
	},
	"elk.yaml": {
		missing: "cannot import custom_types/kibana.yaml",
		types: derive("WebApplication", "tosca.nodes.WebApplication.PayPalPizzaStore", "SoftwareComponent", "tosca.nodes.SoftwareComponent.Elasticsearch "+
			"tosca.nodes.SoftwareComponent.Logstash tosca.nodes.SoftwareComponent.Kibana tosca.nodes.SoftwareComponent.Collectd tosca.nodes.SoftwareComponent.Rsyslog"),
		hosts: "app_server: " + trusty + " app_collectd/0 app_rsyslog/0 nodejs/0 paypal_pizzastore/0\nelasticsearch_server: " + trusty + " elasticsearch/0\n" +
			"kibana_server: " + trusty + " kibana/0\nlogstash_server: " + trusty + " logstash/0\nmongo_server: " + trusty + " mongo_db/0 mongo_dbms/0",
	},
	"hadoop-scalable.yaml": {
		missing: "custom_types.yaml: berth fetches nothing unless told to", inputs: []string{"--input", "wn_num=2", "--input", "wn_mem=8 GiB"},
		types: derive("Compute", "tosca.nodes.indigo.Compute", "SoftwareComponent", "tosca.nodes.indigo.HadoopMaster tosca.nodes.indigo.HadoopSlave"),
		hosts: "hadoop_server: cores=2 mem=4G; hadoop_master/0\nhadoop_wn-0: cores=2 mem=8G; hadoop_slave/0\nhadoop_wn-1: cores=2 mem=8G; hadoop_slave/1",
	},
	"node-cellar.yaml": {
		missing: "cannot import types/openstack.yaml",
		types: derive("Compute", "openstack.Instance", "BlockStorage", "openstack.Volume", "WebServer", "nodejs.Server", "WebApplication", "nodejs.Application",
			"DBMS", "mongodb.Server", "Database", "mongodb.Database", "SoftwareComponent", "nginx.Nginx", "LoadBalancer", "nginx.LoadBalancer") +
			"\npolicy_types: {aria.Scaling: {}, openstack.Scaling: {}, aria.Plugin: {}, aria.Workflow: {}}",
		refused: "node loadbalancer_host: berth cannot choose a machine by flavor_name",
	},
}

// derive defines node types. It takes pairs of a parent and the names of its children.
func derive(pairs ...string) string {
	text := "node_types:"
	for i := 0; i < len(pairs); i += 2 {
		for name := range strings.FieldsSeq(pairs[i+1]) {
			text += fmt.Sprintf("\n  %s: {derived_from: %s}", name, pairs[i])
		}
	}
	return text
}

var importsPattern = regexp.MustCompile(`(?m)^imports:\n(?: +- .*\n)+`)

func TestTemplates(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(rig.Corpus(t, "tosca"), "*.yaml"))
	if len(paths) != len(templates) {
		t.Fatalf("the corpus has %d templates, and there are answers for %d", len(paths), len(templates))
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := templates[filepath.Base(path)]
			if got := rig.Run(t, "", "berth", "needs", path); (got.Code == 1) != (want.missing != "") || !strings.Contains(got.Stderr, want.missing) {
				t.Errorf("as it stands: exit %d, want %q in\n%s", got.Code, want.missing, got.Stderr)
			}
			types := filepath.Join(t.TempDir(), "types.yaml")
			if err := os.WriteFile(types, []byte(want.types), 0o600); err != nil {
				t.Fatal(err)
			}
			text := importsPattern.ReplaceAllLiteralString(contentOf(t, path), "imports: ["+types+"]\n")
			args := append([]string{"needs", "-"}, want.inputs...)
			if want.refused != "" {
				if got := rig.Run(t, text, "berth", args...); got.Code != 1 || !strings.Contains(got.Stderr, want.refused) {
					t.Errorf("exit %d, want %q in\n%s", got.Code, want.refused, got.Stderr)
				}
			} else if got := hostsOf(planOf(t, text, args...)); got != want.hosts {
				t.Errorf("got\n%s\nwant\n%s", got, want.hosts)
			}
		})
	}
}

var cephFleet = filepath.Join(rig.Root(), "examples", "ceph", "fleet.yaml")

func TestOPNFVPlans(t *testing.T) {
	path := rig.Corpus(t, "juju/bundles/deployer-opnfv-ha.yaml")
	if got := rig.Run(t, "", "berth", "needs", path); got.Code != 1 || !strings.Contains(got.Stderr, "--target: openstack-phase1, openstack-phase2, trusty-mitaka,") {
		t.Errorf("with no target: exit %d\n%s", got.Code, got.Stderr)
	}
	for target, applications := range map[string]int{"trusty-mitaka": 32, "trusty-mitaka-nodes": 29} {
		plan := planOf(t, contentOf(t, path), "plan", "-", "--target", target, "--fleet", cephFleet)
		if len(plan.Hosts) != 5 || len(plan.Containers) != 37 || len(plan.Units) != 50 || len(plan.Applications) != applications {
			t.Errorf("%s: got %d hosts, %d containers, %d units and %d applications", target, len(plan.Hosts), len(plan.Containers), len(plan.Units), len(plan.Applications))
		}
		hostOf := map[string]string{}
		for _, u := range plan.Units {
			hostOf[u.Name] = u.Host
		}
		for unit, node := range map[string]string{"nova-cloud-controller/0": "nodes/2", "keystone/0": "nodes/4", "glance/2": "nodes/0", "nova-compute/3": "nodes/4"} {
			if hostOf[unit] != hostOf[node] {
				t.Errorf("%s: %s is on host %s, and %s on %s", target, unit, hostOf[unit], node, hostOf[node])
			}
		}
	}
}

func TestFlagsOfAnotherFormatAreUsageErrors(t *testing.T) {
	got := rig.Run(t, "applications: {a: {num_units: 1}}", "berth", "needs", "-", "--input", "a=b")
	if got.Code != 2 || !strings.Contains(got.Stderr, "--input does not apply to standard input, which is a Juju bundle") {
		t.Errorf("exit %d\n%s", got.Code, got.Stderr)
	}
}

func TestExportsReadBack(t *testing.T) {
	examples := filepath.Join(rig.Root(), "examples")
	for _, args := range [][]string{
		{filepath.Join(examples, "tosca", "shop.yaml")},
		{filepath.Join(examples, "ceph", "bundle.yaml")},
		{filepath.Join(examples, "deployer", "wiki.yaml"), "--target", "production"},
		{rig.Corpus(t, "juju/bundles/deployer-opnfv-ha.yaml"), "--target", "trusty-mitaka"},
	} {
		state := "--state=" + filepath.Join(t.TempDir(), "state")
		if got := rig.Run(t, "", "berth", "machines", "add", cephFleet, state); got.Code != 0 {
			t.Fatal(got.Stderr)
		}
		reserved := planOf(t, "", append([]string{"reserve", "--yes", state}, args...)...)
		export := rig.Run(t, "", "berth", "export", "--as", "tosca", state).Stdout
		if got, want := hostsOf(planOf(t, export, "needs", "-")), hostsOf(reserved); got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", args[0], got, want)
		}
		if changes := planOf(t, export, "plan", "-", state).Changes; len(changes) > 0 {
			t.Errorf("%s: the export would change its own model: %v", args[0], changes)
		}
	}
}
