//go:build integration

package lxd_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

// The image has no sshd, so only LXD leads into the instance.
func TestOperationsRunInAnInstance(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("ansible-playbook"); err != nil {
		rig.Missing(t, "ansible-playbook (apt-get install ansible-core)")
	}
	lxd, o := localSource(t)
	lxd.AddBridge()
	template := write(t, "service.yaml", `tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  node_templates:
    box: {type: Compute}
    app:
      type: SoftwareComponent
      requirements: [{host: box}]
      interfaces:
        Standard:
          inputs: {address: {get_attribute: [HOST, private_address]}}
          operations: {create: create.sh, configure: configure.yml, start: {implementation: {primary: start.sh, timeout: 2}}, delete: delete.sh}
  outputs:
    written: {value: {get_operation_output: [app, Standard, configure, written]}}
`)
	save := func(name, text string) {
		if err := os.WriteFile(filepath.Join(filepath.Dir(template), name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save("create.sh", `echo "$address" >/root/address`)
	save("configure.yml", `[{hosts: all, gather_facts: false, tasks: [{raw: cat /root/address, register: read}, {set_stats: {data: {written: "{{ read.stdout | trim }}"}}}]}]`)
	save("start.sh", "echo begun; sleep 600")
	save("delete.sh", "echo deleting; test ! -e /root/address")
	mentions(t, o.run(1, "apply", template, small, "--yes").Stderr, "app/0 start: failed: timed out after 2s", "| begun")
	host := o.plan("status").Hosts[0]
	if left := lxd.LXC("exec", host.InstanceID, "--", "sh", "-c", "ps; ls /var/tmp"); strings.Contains(left, "sleep") || strings.Contains(left, "berth") {
		t.Errorf("the step has left this in the instance:\n%s", left)
	}
	save("start.sh", ":")
	mentions(t, o.run(0, "apply", template, "--yes").Stdout, "Ran 1 step", "written  10.77.0.")

	// An instance that is made again has nothing of the old one's.
	lxd.LXC("delete", "--force", host.InstanceID)
	o.run(1, "apply", "--yes")
	mentions(t, o.run(0, "apply", "--yes").Stdout, "Ran 3 steps")

	mentions(t, o.run(1, "release", "--all", "--yes").Stderr, "| deleting", "nothing was released")
	lxd.LXC("exec", host.InstanceID, "--", "sh", "-c", "rm /root/address")
	o.run(0, "release", "--all", "--yes")
	if left := lxd.Instances("default"); len(left) > 0 {
		t.Errorf("instances are left: %v", left)
	}
}
