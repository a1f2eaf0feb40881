package operations

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	_ "embed" // for step.sh
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider/runbook"
	"github.com/berth-project/berth/provider/source/manual/install"
)

//go:embed step.sh
var stepLibrary string

// hostDirPrefix starts the name of a step's folder on its host. /var/tmp is on disk, where /tmp may be in memory.
const hostDirPrefix = "/var/tmp/berth-step-"

// markPrefix starts the word in a process's arguments by which step.sh finds it.
const markPrefix = "berth-running-"

var quote = install.Quote

func quoteAll(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, " ")
}

// script is a program to run on a job's host, in the folder of the job's file.
type script struct {
	program     string // with alternatives, as in needs
	arguments   []string
	environment map[string]string
	// alsoSuccess is an exit status, besides 0, that means success.
	alsoSuccess int
}

func withScriptTools(program string) []string { return []string{program, "tar", "setsid"} }

// interpretedScript runs a job's file with the interpreter that its #! line names, so that a folder mounted noexec is no obstacle.
func interpretedScript(j *job, fallback string) script {
	s := script{program: fallback, environment: environment(j, variableName)}
	line, _, _ := strings.Cut(j.source(), "\n")
	if rest, named := strings.CutPrefix(line, "#!"); named {
		words := strings.Fields(rest)
		if len(words) > 1 && path.Base(words[0]) == "env" {
			words = slices.DeleteFunc(words, func(word string) bool { return word == "-S" })
			// env itself stays if it has options or variables to see to.
			if len(words) > 1 && !strings.HasPrefix(words[1], "-") && !strings.Contains(words[1], "=") {
				words = words[1:]
			}
		}
		if len(words) > 0 {
			s.program, s.arguments = words[0], words[1:]
		}
	}
	s.arguments = append(s.arguments, "./"+path.Base(j.operation.File))
	return s
}

func checkScript(j *job, fallback string) (needs, error) {
	return needs{onHost: withScriptTools(interpretedScript(j, fallback).program)}, checkNames(j, variableName)
}

var notInVariable = lazy.Regexp(`^\d|\W`)

// variableName makes a name fit for a shell, Puppet or Ansible: db-port becomes db_port.
func variableName(name string) string {
	return notInVariable().ReplaceAllStringFunc(name, func(found string) string {
		if found[0] >= '0' && found[0] <= '9' {
			return "_" + found
		}
		return "_"
	})
}

// checkNames refuses inputs that would come to the same variable as each other, or as one of berth's.
func checkNames(j *job, variableOf func(string) string) error {
	taken := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(j.operation.Inputs)) {
		variable := variableOf(name)
		switch {
		case name == "" || strings.HasPrefix(strings.ToLower(variableName(name)), "berth_"):
			return fmt.Errorf("an input cannot be called %q: names that start with berth_ are berth's", name)
		case taken[variable] != "":
			return fmt.Errorf("the inputs %s and %s would both be the variable %s", taken[variable], name, variable)
		}
		taken[variable] = name
	}
	return nil
}

// environment holds a job's inputs as text, its facts, and where to write its outputs.
func environment(j *job, variableOf func(string) string) map[string]string {
	variables := map[string]string{variableOf("BERTH_OUTPUTS"): path.Join(j.dir, "outputs")}
	for name, value := range j.facts() {
		variables[variableOf("BERTH_"+strings.ToUpper(name))] = value
	}
	for name, value := range j.inputs {
		variables[variableOf(name)] = runbook.TextOf(value)
	}
	return variables
}

// run sends everything over the shell's standard input, so no input is in a process's arguments or in a file.
func (s script) run(ctx context.Context, j *job) (result, error) {
	var start strings.Builder
	fmt.Fprintf(&start, "program=$(find_program %s) || { echo %s; exit 127; }\n", quoteAll(strings.Split(s.program, "|")), quote("the host has no "+firstOf(s.program)))
	// The inner shell stays, to lead the step's process group and bear its mark. The programs are found first, since an input may set PATH.
	fmt.Fprintf(&start, "set -- \"$(command -v setsid || echo setsid)\" /bin/sh -c '\"$@\"; exit' %s \"$program\" %s\ncd %s || exit\n", markPrefix+j.mark(), quoteAll(s.arguments), quote(j.workDir()))
	for _, name := range slices.Sorted(maps.Keys(s.environment)) {
		if strings.Contains(s.environment[name], "\x00") {
			return result{}, fmt.Errorf("%s holds a NUL, which an environment variable cannot", name)
		}
		fmt.Fprintf(&start, "export %s=%s\n", name, quote(s.environment[name]))
	}
	if err := upload(ctx, j); err != nil {
		return result{}, fmt.Errorf("cannot copy its files: %w", err)
	}
	divider := rand.Text()
	report, err := j.session.shell.Supervise(ctx,
		fmt.Sprintf("%s\nstart() {\n%sexec \"$@\"\n}\nsupervise %s %s %s", stepLibrary, &start, quote(j.dir), j.mark(), divider))
	if err != nil {
		return result{}, fmt.Errorf("the connection was lost: %w", err)
	}
	parts := strings.Split(report, divider)
	if len(parts) != 5 {
		return result{log: report}, errors.New("the host's shell ended early")
	}
	r := result{log: parts[2]}
	if status := parts[1]; status != "0" && status != strconv.Itoa(s.alsoSuccess) {
		return r, errors.New("exit status " + status)
	}
	r.outputs, err = parseOutputs(parts[3])
	return r, err
}

func firstOf(alternatives string) string {
	first, _, _ := strings.Cut(alternatives, "|")
	return first
}

// mark tells this attempt's processes from all others.
func (j *job) mark() string { return j.key + "-" + j.attempt }

// endLeftovers ends whatever an attempt at the job's step still runs on the host, and removes its folder.
func (j *job) endLeftovers(ctx context.Context) error {
	_, err := j.session.shell.Supervise(ctx, fmt.Sprintf("%s\nend_step %s; rm -rf %s.*", stepLibrary, j.key, hostDirPrefix+j.key))
	return err
}

func upload(ctx context.Context, j *job) error {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(j.files)) {
		if err := w.WriteHeader(&tar.Header{Name: path.Join(filesDir, name), Mode: 0o755, Size: int64(len(j.files[name])), Format: tar.FormatGNU}); err != nil {
			return err
		}
		if _, err := w.Write(j.files[name]); err != nil {
			return err
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, j.session.close)()
	_, err := j.session.shell.Run(fmt.Sprintf("{ [ -d /var/tmp ] || { mkdir -p /var && mkdir -m 1777 /var/tmp; }; } && mkdir -m 700 %[1]s && cd %[1]s && tar -xmf -", quote(j.dir)), bytes.NewReader(archive.Bytes()))
	return err
}

// parseOutputs reads lines of NAME=VALUE, and values of several lines between NAME<<END and END. A later one wins.
func parseOutputs(text string) (map[string]any, error) {
	outputs := map[string]any{}
	for lines := strings.Split(text, "\n"); len(lines) > 0; lines = lines[1:] {
		name, value, isLine := strings.Cut(lines[0], "=")
		blockName, end, isBlock := strings.Cut(lines[0], "<<")
		switch {
		case lines[0] == "":
		case isBlock && len(blockName) < len(name):
			length := slices.Index(lines[1:], end)
			if length < 0 {
				return nil, fmt.Errorf("its output %s has no end, or is too long", blockName)
			}
			outputs[blockName] = strings.Join(lines[1:1+length], "\n")
			lines = lines[1+length:]
		case isLine:
			outputs[name] = value
		default:
			return nil, errors.New("a line of its outputs is neither NAME=VALUE nor NAME<<END")
		}
	}
	return outputs, nil
}
