//go:build integration && linux

package operations_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

// note is a script that writes down that it ran.
const note = `echo "$BERTH_INSTANCE $BERTH_OPERATION" >>/opt/ran`

func ran(h *rig.SSHHost) string {
	return strings.ReplaceAll(h.Sh("cat /opt/ran 2>/dev/null || :"), "\n", ", ")
}

// sleepers counts the processes that sleep for 600 or 700 seconds.
func sleepers(h *rig.SSHHost) string {
	return h.Sh(`grep -lsxz '[67]00' /proc/[0-9]*/cmdline | wc -l`)
}

func TestAFailureStopsWhatDependsOnIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	template := s.template(2, "{create: note.sh, configure: configure.sh, start: note.sh}",
		"note.sh", note, "configure.sh", `set -x; seq 100; : "$value"; [ "$BERTH_INSTANCE" = app/0 ] || { echo no room >&2; exit 3; }; `+note)
	got := s.exits(1, "apply", template, "--input", "value=hunter2")
	s.contains(got.Stderr, "app/1 configure: failed: exit status 3", "| no room", "| + : [value]", "1 more step did not run")
	status := s.exits(5, "status", "--check")
	s.contains(status.Stdout, "app/1 configure: exit status 3")
	units := s.json("status").Units
	s.same("states", []any{units[0].State, units[1].State}, "[ready failed]")
	for _, shown := range []rig.Result{got, status, s.berth("operations"), s.berth("operations", "--format", "json"), s.berth("log"), s.berth("export", "--as", "tosca")} {
		if text := shown.Stdout + shown.Stderr; strings.Contains(text, "hunter2") || strings.Contains(text, "| 1\n") {
			t.Errorf("an input, or the start of the log, is in:\n%s", text)
		}
	}

	s.write("template/configure.sh", note)
	mended := s.berth("apply", template, "--input", "value=hunter2")
	s.contains(mended.Stderr, "--rerun app:configure")
	s.same("app/0", ran(s.hostOf("app/0")), "app/0 create, app/0 configure, app/0 start")
	s.same("app/1", ran(s.hostOf("app/1")), "app/1 create, app/1 configure, app/1 start")
	s.same("rerun", stepNames(s.json("apply", "--rerun", "app/0:configure")), "[app/0 configure]")
	s.berth("status", "--check")
}

func TestAStepEndsAtItsTimeoutOrWithItsClient(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	h := s.hosts["m1"]
	template := s.template(1, "{create: hang.sh}", "hang.sh", "echo begun; sleep 600 & trap '' TERM; sleep 600")
	s.contains(s.exits(1, "apply", template, "--step-timeout", "1s").Stderr, "timed out after 1s", "| begun")
	s.same("processes after a timeout", sleepers(h), 0)

	s.write("template/hang.sh", "sleep 600")
	cmd := s.startUntil(": running ", 1, "apply", template)
	rig.Eventually(t, "the step runs", func() bool { return sleepers(h) == "1" })
	kill(cmd)
	rig.Eventually(t, "the step ends with its client", func() bool { return sleepers(h) == "0" })
	s.contains(s.berth("status").Stdout, "if that was cut short, berth apply repeats it")

	// With its sshd frozen, the host cannot know that the client has gone.
	cmd = s.startUntil(": running ", 1, "apply")
	rig.Eventually(t, "the step runs", func() bool { return sleepers(h) == "1" })
	h.Sh(`for p in $(grep -ls '^sshd: ubunt[u]' /proc/[0-9]*/cmdline); do p=${p#/proc/}; kill -STOP ${p%/*}; done`)
	kill(cmd)
	s.write("template/hang.sh", "! grep -qsxz '[6]00' /proc/[0-9]*/cmdline && { sleep 700 & }")
	s.berth("apply", template)
	s.same("only the daemon of the last attempt is left", sleepers(h), 1)
	s.same("folders", h.Sh("ls /var/tmp"), "")
}

func TestTwoClientsRunEachStepOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	template := s.template(1, "{create: wait.sh, start: note.sh}", "note.sh", note, "wait.sh", note+"; until [ -e /opt/go ]; do sleep 0.05; done")
	first := s.startUntil(": running ", 1, "apply", template)
	second := s.startUntil("waiting for another berth", 1, "apply", template)
	s.hosts["m1"].Sh("touch /opt/go")
	s.same("how they end", []error{first.Wait(), second.Wait()}, "[<nil> <nil>]")
	s.same("ran", ran(s.hosts["m1"]), "app/0 create, app/0 start")
}

func TestInputsStayTextAndOutOfArguments(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	const value = "007 {{ 1+1 }} {% x %} $(touch /opt/owned) `id` '\"\\ ${y} é\nSECRET-MARK [1]"
	// Each notes the arguments of every process that it can see. Ansible's lookup sees those of the operator's machine.
	const arguments = `cat /proc/[0-9]*/cmdline 2>/dev/null | tr -d '\0' | grep -c 'SECRET-MAR[K]' || :`
	template := s.template(1, `{create: {implementation: a.sh, outputs: {lines: [SELF, component_version]}}, configure: b.py, stop: d.pp,
          start: {implementation: c.yml, inputs: {earlier: {get_attribute: [SELF, component_version]}, list: [1.10, {key: {get_input: value}}]}}}`,
		"a.sh", `printf %s "$value" >/opt/shell; { `+arguments+`; } >/opt/shell.arguments; export lines="$value"; exit`,
		"b.py", `import os; open("/opt/python", "wb").write(os.environb[b"value"])`,
		"d.pp", `file { '/opt/puppet': content => $facts['value'] }`,
		"c.yml", `- hosts: localhost
  connection: local
  become: true
  gather_facts: false
  tasks:
    - shell: cat >/opt/ansible; echo {{ list[0] }} {{ earlier == list[1].key }} {{ lookup('pipe', arguments) }} {{ lookup('env', 'MY_TOKEN') }} >/opt/ansible.more
      args: {stdin: "{{ value }}", stdin_add_newline: false}
      vars:
        arguments: !unsafe |
          `+arguments)
	cmd := s.net.Command(s.argv("apply", s.write("template/with-default.yaml",
		strings.Replace(s.net.Must("cat", template), "default: none", "default: "+quoteYAML(value), 1)))...)
	cmd.Env = append(cmd.Env, "MY_TOKEN=mine", "TMPDIR="+s.dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	s.berth("release", "--all")
	h := s.hosts["m1"]
	for _, kind := range []string{"shell", "python", "ansible", "puppet"} {
		s.same(kind, h.Sh("cat /opt/"+kind), value)
	}
	s.same("the rest", h.Sh("cat /opt/shell.arguments /opt/ansible.more; test ! -e /opt/owned"), "0\n1.10 True 0")
	left, _ := filepath.Glob(filepath.Join(s.dir, "berth-*"))
	s.same("left on the operator's machine", left, "[]")
}

func quoteYAML(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}

func TestAMissingToolIsFoundFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	template := s.template(1, "{create: note.sh, start: x.sh}", "note.sh", note, "x.sh", "#!/usr/local/bin/oddsh\n"+note)
	s.contains(s.exits(1, "apply", template).Stderr, "the operations need /usr/local/bin/oddsh on m1")
	s.same("ran", ran(s.hosts["m1"]), "")
	s.contains(s.berth("models").Stdout, "No models")

	s.write("template/note.sh", "ln -s /bin/sh /usr/local/bin/oddsh")
	s.berth("apply", template)
	s.same("ran", ran(s.hosts["m1"]), "app/0 start")
}

func TestAMovedUnitRunsItsOwnAndADeadHostIsPassed(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	template := s.template(2, "{create: note.sh, start: note.sh, stop: note.sh, delete: note.sh}", "note.sh", note)
	s.berth("apply", template)
	old := s.hostOf("app/0")
	s.contains(s.berth("replace", "box-0", "--yes").Stderr, "neither copies their data nor stops them on "+old.Name)
	s.same("state after the move", s.json("status").Units[0].State, "reserved")
	s.same("steps", stepNames(s.json("apply")), "[app/0 create app/0 start]")
	moved, dead := s.hostOf("app/0"), s.hostOf("app/1")

	dead.Sh("kill $(cat /run/sshd.pid)")
	s.contains(s.exits(1, "release", "--all").Stderr, "app/1 stop: failed: cannot reach "+dead.Name, "nothing was released", "--skip-teardown=box-1")
	s.same("state after half a teardown", s.json("status").Units[0].State, "releasing")
	s.contains(s.exits(1, "apply").Stderr, "app/0 start: done")
	s.contains(s.exits(2, "release", "app/1", "--skip-teardown", "box-0").Stderr, "write --skip-teardown=box-0")
	s.contains(s.berth("release", "--all", "--skip-teardown=box-1").Stderr, "teardown is skipped for app/1 stop, app/1 delete")
	const life = "app/0 create, app/0 start, app/0 stop, app/0 delete"
	s.same("the new machine", ran(moved), life+", "+life)
	s.same("the old machine", ran(old), "app/0 create, app/0 start")
}

func TestPruningTearsDown(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	s.berth("apply", s.template(3, "{create: note.sh, delete: note.sh}", "note.sh", note))
	leaving := s.hostOf("app/2")
	smaller := s.template(2, "{create: note.sh, delete: note.sh}")
	s.same("planned", stepNames(s.json("plan", smaller, "--prune")), "[app/2 delete]")
	s.contains(s.exits(1, "apply", smaller, "--prune", "--no-operations").Stderr, "teardown is pending")
	s.berth("apply", smaller, "--prune")
	s.same("ran", ran(leaving), "app/2 create, app/2 delete")
}

func TestAnotherOperatorSeesStoredStepsFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	server := rig.Serve(t, rig.ServerOptions{State: s.flags[1], Listen: ":7441", Under: s.net.Under, Flags: []string{"--advertise", rig.NetworkAddress}})
	s.flags = []string{"--server", rig.NetworkAddress + ":7441", "--credentials", server.Credentials(t, "ann")}
	template := s.template(1, "{create: note.sh, delete: remove.yml}", "note.sh", note,
		"remove.yml", "- {hosts: all, become: true, gather_facts: false, tasks: [{raw: rm /opt/ran}]}")
	if got := s.berth("apply", template); strings.Contains(got.Stderr, "| ") {
		t.Errorf("the operator's own files are printed:\n%s", got.Stderr)
	}

	// The other has neither the template nor the memory of it.
	if err := os.RemoveAll(filepath.Dir(template)); err != nil {
		t.Fatal(err)
	}
	s.net.Must("sh", "-c", `rm -r "$HOME/.cache/berth"`)
	s.contains(s.exits(1, "release", "--all").Stderr, "raw: rm /opt/ran", "Ansible runs on this machine", "--trust-stored")
	s.same("ran", ran(s.hosts["m1"]), "app/0 create")
	s.berth("release", "--all", "--trust-stored")
	s.same("ran", ran(s.hosts["m1"]), "")
}
