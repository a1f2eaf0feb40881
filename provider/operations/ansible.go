package operations

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider/runbook"
)

// ansibleType runs the operator's ansible-playbook against one host. Its inputs are extra variables, and set_stats gives its outputs.
var ansibleType = Type{
	Name: "ansible", artifactWords: []string{"ansible", "playbook"}, extensions: []string{".yml", ".yaml"},
	beside: []string{"roles", "tasks", "handlers", "templates", "files", "vars", "group_vars", "library", "module_utils", "filter_plugins", "collections"},
	local:  true,
	check:  checkPlaybook,
	run:    runPlaybook,
}

// ansibleSettings are those of Ansible's own variables that an input may set. The others say where and how to connect.
var ansibleSettings = []string{"ansible_become", "ansible_become_user", "ansible_python_interpreter"}

// ansibleEnvironment is all that Ansible gets of the operator's environment.
var ansibleEnvironment = []string{"PATH", "HOME", "ANSIBLE_COLLECTIONS_PATH", "ANSIBLE_ROLES_PATH"}

// withoutPython finds a playbook that may install Python, or that says where it is.
var withoutPython = lazy.Regexp(`\braw:|ansible_python_interpreter`)

func checkPlaybook(j *job) (needs, error) {
	n := needs{local: []string{"ansible-playbook"}}
	if j.operation.Inputs["ansible_python_interpreter"] == nil && !withoutPython().MatchString(j.source()) {
		n.onHost = []string{"python3|python|/usr/libexec/platform-python"}
	}
	for name := range j.operation.Inputs {
		if variable := variableName(name); strings.HasPrefix(variable, "ansible_") && !slices.Contains(ansibleSettings, variable) {
			return n, fmt.Errorf("an input cannot set %s: berth says how Ansible reaches the host", variable)
		}
	}
	return n, checkNames(j, variableName)
}

// ansibleConfig replaces the operator's, which could log the inputs. Its paths start from its own folder.
const ansibleConfig = `[defaults]
callback_plugins = callbacks
local_tmp = tmp
interpreter_python = auto_silent
no_target_syslog = true
nocolor = true
nocows = true
[ssh_connection]
ssh_args =
pipelining = true
transfer_method = piped
usetty = false
`

// ansibleCallback reports what set_stats has set, and whether any play was for the host. Ansible itself succeeds if none was.
const ansibleCallback = `import json
import os

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "berth"
    plays = 0

    def v2_playbook_on_play_start(self, play):
        self.plays += 1

    def v2_playbook_on_no_hosts_matched(self):
        self.plays -= 1

    def v2_playbook_on_stats(self, stats):
        outputs = {}
        for values in stats.custom.values():
            outputs.update(values)
        with open(os.path.join(os.path.dirname(__file__), "report.json"), "w") as report:
            json.dump({"plays": self.plays, "outputs": outputs}, report, default=str)
`

// ansibleSSH stands in for ssh, whose last two arguments are a host and a command. It sends the command the way that
// berth's own session goes, be that SSH or LXD, and marks it as step.sh expects.
const ansibleSSH = `#!/bin/sh
shift $(($# - 2))
case $1 in
%[1]s | localhost | 127.0.0.1) ;;
*) echo "a playbook that berth runs reaches only its own host, and not $1" >&2; exit 255 ;;
esac
quoted=$(printf '%%s; exit' "$2" | sed "s/'/'\\\\''/g")
exec %[2]s %[3]s" sh -c '$quoted' %[4]s"
`

// watched runs a command, and ends it and removes the folder $0 when descriptor 3 closes, as it does if berth is killed.
const watched = `{ read -r _ <&3; trap '' TERM; kill -TERM 0; rm -rf "$0"; kill -KILL 0; } & "$@" 3<&-`

func runPlaybook(ctx context.Context, j *job) (result, error) {
	if err := os.Mkdir(j.dir, 0o700); err != nil {
		return result{}, err
	}
	defer os.RemoveAll(j.dir)
	// The watchdog starts first, so that the inputs are never on disk without one.
	log, err := runWatched(ctx, j, func() error { return writePlaybookFiles(j) })
	r := result{log: log.text}
	if ctx.Err() != nil {
		_ = j.endLeftovers(context.WithoutCancel(ctx)) // the next attempt does it again
	}
	if err != nil {
		return r, err
	}
	var report struct {
		Plays   int            `json:"plays"`
		Outputs map[string]any `json:"outputs"`
	}
	if err := json.Unmarshal(log.report, &report, numbersAsText); err != nil {
		return r, fmt.Errorf("cannot read what Ansible reported: %w", err)
	}
	if report.Plays == 0 {
		return r, fmt.Errorf("no play is for its host: write hosts: all, or hosts: %s", variableName(j.step.Of.Node))
	}
	r.outputs = report.Outputs
	return r, nil
}

// playbookLog is what a run of ansible-playbook leaves in the job's folder.
type playbookLog struct {
	text   string
	report []byte
}

func runWatched(ctx context.Context, j *job, prepare func() error) (log playbookLog, err error) {
	output, err := os.Create(filepath.Join(j.dir, "log"))
	if err != nil {
		return log, err
	}
	defer output.Close()
	lifeline, held, err := os.Pipe()
	if err != nil {
		return log, err
	}
	defer lifeline.Close()
	defer held.Close()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", watched, j.dir,
		"/bin/sh", "-c", `read -r _ && cd "$0" && exec "$@" </dev/null`, j.workDir(),
		"ansible-playbook", "--inventory", filepath.Join(j.dir, "inventory.json"), "--extra-vars", "@"+filepath.Join(j.dir, "inputs.json"),
		"./"+path.Base(j.operation.File))
	cmd.Env = append(inherited(ansibleEnvironment), "ANSIBLE_CONFIG="+filepath.Join(j.dir, "ansible.cfg"), "LC_ALL="+utf8Locale())
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = output, output, []*os.File{lifeline}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	proceed, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return log, err
	}
	if err = prepare(); err == nil {
		_, err = io.WriteString(proceed, "\n")
	}
	_ = proceed.Close()
	err = cmp.Or(err, cmd.Wait())
	log.text = tailOf(output)
	log.report, _ = os.ReadFile(filepath.Join(j.dir, "callbacks", "report.json"))
	// The watchdog is still in the group, so its number cannot have gone to another.
	_ = cmd.Cancel()
	return log, err
}

func inherited(names []string) (variables []string) {
	for _, name := range names {
		if value, set := os.LookupEnv(name); set {
			variables = append(variables, name+"="+value)
		}
	}
	return variables
}

// utf8Locale is one that this machine has. Ansible refuses any other encoding.
func utf8Locale() string {
	if runtime.GOOS == "darwin" {
		return "en_US.UTF-8"
	}
	return "C.UTF-8"
}

func tailOf(file *os.File) string {
	size, _ := file.Seek(0, io.SeekEnd)
	text, _ := io.ReadAll(io.NewSectionReader(file, max(0, size-maxRawLog), maxRawLog))
	return string(text)
}

var notInHostName = lazy.Regexp(`[^\w.-]`)

func writePlaybookFiles(j *job) error {
	place := runbook.Place(j.step)
	host := notInHostName().ReplaceAllString(cmp.Or(place.Container, place.Machine), "_")
	// Playbooks that were written to run on the machine itself say hosts: localhost.
	group := map[string]any{"hosts": map[string]any{host: map[string]any{"ansible_user": j.session.user}}}
	inventory := map[string]any{"localhost": group, variableName(place.Node): group, variableName(j.step.Of.Node): group}
	delete(inventory, host)
	inventory["all"] = group
	// As extra variables these beat the playbook's, so connection: local and delegate_to: localhost lead to the host too.
	variables := map[string]any{"ansible_connection": "ssh", "ansible_ssh_executable": filepath.Join(j.dir, "ssh")}
	for name, value := range j.facts() {
		variables["berth_"+name] = untemplated(value)
	}
	for name, value := range j.inputs {
		variables[variableName(name)] = untemplated(value)
	}
	inventoryText, inventoryErr := json.Marshal(inventory)
	variablesText, variablesErr := json.Marshal(variables)
	err := errors.Join(inventoryErr, variablesErr)
	command := slices.Concat([]string{"env"}, inherited(transportEnvironment), j.session.command)
	files := map[string][]byte{
		"ansible.cfg": []byte(ansibleConfig), "callbacks/berth.py": []byte(ansibleCallback), "inventory.json": inventoryText, "inputs.json": variablesText,
		"ssh":                      fmt.Appendf(nil, ansibleSSH, host, quoteAll(command), quote(j.session.enter), markPrefix+j.mark()),
		"host_vars/localhost.json": []byte(`{"ansible_python_interpreter": "auto_silent"}`),
	}
	for name, content := range j.files {
		files[path.Join(filesDir, name)] = content
	}
	for name, content := range files {
		name = filepath.Join(j.dir, name)
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, content, 0o755))
	}
	return err
}

// untemplated marks each text in a value, so that Ansible never reads it as a template.
func untemplated(value any) any {
	return mapTexts(value, func(text string) any { return map[string]any{"__ansible_unsafe": text} })
}
