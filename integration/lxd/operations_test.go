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
          operations: {create: create.sh, configure: configure.yml, start: {implementation: {primary: start.sh, timeout: 10}}, delete: delete.sh}
  outputs:
    written: {value: {get_operation_output: [app, Standard, configure, written]}}
`)
	save := func(name, text string) { saveBeside(t, template, name, text) }
	save("create.sh", `echo "$address" >/root/address`)
	save("configure.yml", `[{hosts: all, gather_facts: false, tasks: [{raw: cat /root/address, register: read}, {set_stats: {data: {written: "{{ read.stdout | trim }}"}}}]}]`)
	save("start.sh", "echo begun; sleep 600")
	save("delete.sh", "echo deleting; test ! -e /root/address")
	mentions(t, o.run(1, "apply", template, small, "--yes").Stderr, "app/0 start: failed: timed out after 10s", "| begun")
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

// A script stands in for ssh, since the daemon's host has no sshd. The way on from there into the container is the real one.
func TestOperationsRunInAContainerOnAHost(t *testing.T) {
	t.Parallel()
	lxd := rig.NewLXDHost(t).Start()
	lxd.AddBridge()
	h := newAgentHost(t, lxd)
	h.startAgent()
	template := write(t, "service.yaml", `tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  node_templates:
    box: {type: Compute}
    app:
      type: berth.nodes.Application
      properties: {constraints: image-id=busybox}
      requirements: [{host: {node: box, relationship: {type: berth.relationships.PlacedOn, properties: {container: lxd}}}}]
      interfaces: {Standard: {inputs: {address: {get_attribute: [HOST, private_address]}}, create: create.sh, configure: configure.yml}}
`)
	dir := filepath.Dir(template)
	saveBeside(t, template, "create.sh", `test -e /etc/lease && echo "$address" >/root/ran`)
	saveBeside(t, template, "configure.yml", `[{hosts: all, gather_facts: false, tasks: [{raw: "test -e /etc/lease && echo 'and so on' >>/root/ran"}]}]`)
	saveBeside(t, template, "ssh", `#!/bin/sh
case " $* " in *" -G "*) echo user root; exit ;; esac
shift $(($# - 1))
LXD_SOCKET=`+lxd.Socket+` exec sh -c "$1"`)
	apply := h.command("apply", template, "--yes")
	apply.Env = append(apply.Env, "PATH="+dir+":"+os.Getenv("PATH"))
	if out, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	container := h.plan("status").Containers[0]
	mentions(t, lxd.LXC("exec", container.InstanceID, "--", "cat", "/root/ran"), container.Address+"\nand so on", "10.77.0.")
}

func TestOperationsReachARemoteLXDThroughTheOperatorsRemote(t *testing.T) {
	t.Parallel()
	lxd := rig.NewLXDHost(t).Start()
	lxd.AddBridge()
	lxd.LXC("config", "set", "core.https_address", "127.0.0.1:8443")
	o := newOperator(t, lxd.LXDHost)
	o.run(0, "sources", "add", "lab", "--type", "lxd", "--url", "127.0.0.1:8443", "--key-file", write(t, "token", lxd.Token()))
	template := write(t, "service.yaml", `tosca_definitions_version: tosca_simple_yaml_1_3
topology_template: {node_templates: {box: {type: Compute, interfaces: {Standard: {create: create.sh}}}}}`)
	saveBeside(t, template, "create.sh", "test -e /etc/lease")
	o.run(0, "apply", template, small, "--no-operations")
	mentions(t, o.run(1, "apply", template, "--yes").Stderr, "lxc remote add lab https://127.0.0.1:8443", "by SSH")
	lxd.LXC("remote", "add", "mine", lxd.Token())
	mentions(t, o.run(0, "apply", "--yes").Stdout, "Ran 1 step")
}

func saveBeside(t *testing.T, template, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(filepath.Dir(template), name), []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}
