package operations

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/runbook"
)

func jobOf(source string, inputs map[string]any, outputs ...string) *job {
	j := &job{
		step: &provider.Step{}, files: map[string][]byte{"file": []byte(source)}, inputs: inputs,
		operation: provider.Operation{File: "file", Inputs: map[string]provider.Expression{}, Outputs: outputs},
	}
	for name := range inputs {
		j.operation.Inputs[name] = provider.Expression("{}")
	}
	return j
}

func has(t *testing.T, what string, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("%s:\n got %v\nwant %s", what, got, want)
	}
}

func TestAnInputStaysTextInACall(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/", http.StatusFound)
			return
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %s|%s", r.Method, r.RequestURI, r.Header.Get("X-Note"), body)
	}))
	defer server.Close()
	inputs := map[string]any{
		"base": server.URL, "host": strings.TrimPrefix(server.URL, "http://"), "odd": `a/b?c=d&"e" <{{n}}>`, "n": "8", "zeros": "007",
		"list": []any{"x"}, "lines": "a\r\nX-Other: b",
	}
	for source, want := range map[string]string{
		"GET http://{{host}}/{{odd}}?q={{ n }} HTTP/1.1\r\nX-Note: {{odd}}\r\n":                                                                     `GET /a%2Fb%3Fc%3Dd%26%22e%22%20%3C%7B%7Bn%7D%7D%3E?q=8 a/b?c=d&"e" <{{n}}>|`,
		"PUT {{base}}/\nContent-Type: application/json\n\n" + `{"a\"": "-{{odd}}", "b": {{n}}, "c": {{zeros}}, "d": {{list}}, "e": {{odd}}}` + "\n": `{"a\"": "-a/b?c=d&\"e\" <{{n}}>", "b": 8, "c": "007", "d": ["x"], "e": "a/b?c=d&\"e\" <{{n}}>"}`,
		"POST {{base}}/\ncontent-type: application/x-www-form-urlencoded\n\na={{odd}}":                                                              "|a=a%2Fb%3Fc%3Dd%26%22e",
		"POST {{base}}/\nContent-Type: text/xml\n\n<a>{{odd}}</a>":                                                                                  "<a>a/b?c=d&amp;&#34;e&#34; &lt;{{n}}&gt;</a>",
		"GET {{base}}/\nX-Note: {{lines}}":                                                                                                          "has a line break",
		"GET {{base}}/moved":                                                                                                                        "status 302, and not 2xx",
		"\uFEFF# @status 201, 4xx\nGET {{base}}/":                                                                                                   "status 200, and not 201 or 4xx",
		"# @status ok\nGET {{base}}/":                                                                                                               "line 1: @status takes",
		"GET {{base}}/{{missing}}":                                                                                                                  "has no input missing",
		"{{base}}":                                                                                                                                  "line 1: a call starts with a method",
		"GET {{base}}/\n{\"a\": 1}":                                                                                                                 "line 2: a header is",
	} {
		r, err := runCall(t.Context(), jobOf(source, inputs))
		has(t, source, fmt.Sprint(r.log, err), want)
	}
	for text, want := range map[string]string{"fd00::1": "[fd00::1]", "db.example:80": "db.example:80", "a@b/": "a%40b%2F"} {
		has(t, "as a host", inURL("http://", text), want)
	}
}

func TestACallGivesTheOutputsThatAreUsed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"id": 1.10, "ok": true, "key": "private"}`)
	}))
	defer server.Close()
	r, err := runCall(t.Context(), jobOf("GET "+server.URL, nil, "id", "ok", "status"))
	has(t, "outputs", fmt.Sprintf("%#v %v", r.outputs, err), `{"id":"1.10", "ok":"true", "status":"200"} <nil>`)
}

func TestACallGivesNoPartOfAnOutput(t *testing.T) {
	padding := strings.Repeat(" ", provider.MaxStepOutputs)
	for _, c := range []struct{ what, answer, output, want string }{
		{"a long answer", `{"ids": [1,` + padding + `2]}`, "ids", "map[ids:[1 2]] <nil>"},
		{"too long an answer", `{"ids": [1,` + strings.Repeat(" ", maxAnswer) + `2]}`, "ids", "over the limit of 4 MiB"},
		{"the status of one", strings.Repeat("x", maxAnswer+1), "status", "map[status:200] <nil>"},
		{"a broken answer", `{"ids": [1, 2`, "ids", "map[] <nil>"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, c.answer) }))
		r, err := runCall(t.Context(), jobOf("GET "+server.URL, nil, c.output))
		server.Close()
		has(t, c.what, fmt.Sprint(r.outputs, " ", err), c.want)
	}
}

// This calls only the check, and connects to nothing.
func TestLinkLocalAddressesAreRefused(t *testing.T) {
	for address, refused := range map[string]bool{"169.254.0.1:80": true, "[::ffff:169.254.0.1]:80": true, "[fe80::1%eth0]:80": true, "192.0.2.1:80": false} {
		if err := refuseMetadata("tcp", address, nil); (err != nil) != refused {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestOutputs(t *testing.T) {
	for text, want := range map[string]string{
		"a=1\n\nb= x<<y=z \na=2\n":    "map[a:2 b: x<<y=z ]",
		"key<<END\none\n\ntwo\nEND\n": "map[key:one\n\ntwo]",
		"key<<END\none":               "key has no end",
		"secret":                      "neither NAME=VALUE",
	} {
		outputs, err := parseOutputs(text)
		has(t, text, fmt.Sprint(outputs, err), want)
	}
	_, err := encodeOutputs(map[string]any{"a": "1"}, []string{"b"})
	has(t, "missing", err, "no output b")
	_, err = encodeOutputs(map[string]any{"a": strings.Repeat("x", provider.MaxStepOutputs)}, nil)
	has(t, "large", err, "over the limit")
}

func TestInputsAreKeptOutOfLogs(t *testing.T) {
	private := map[string]string{"it's \"a\" secret": "password", "first line\nsecond line": "key", "no": "flag"}
	log := `+ x='it'\''s "a" secret'` + "\n" + `{"msg": "it's \"a\" secret"} /it%27s%20%22a%22%20secret` + "\n  second line\nno room \xff"
	has(t, "log", redact(log, private), "+ x='[password]'\n{\"msg\": \"[password]\"} /[password]\n  [key]\nno room \uFFFD")
}

func TestTheInterpreterOfAScript(t *testing.T) {
	for source, want := range map[string]string{
		"echo": "bash|sh [./file]", "#!/bin/sh -e\r\n": "/bin/sh [-e ./file]", "#! /usr/bin/env -S bash -eu\n": "bash [-eu ./file]", "#!\n": "bash|sh [./file]",
	} {
		s := interpretedScript(jobOf(source, nil), defaultShell)
		has(t, source, fmt.Sprint(s.program, " ", s.arguments), want)
	}
}

func TestInputsThatCannotBeVariables(t *testing.T) {
	for _, c := range []struct {
		kind  Type
		names string
		want  string
	}{
		{shellType, "db-port db_port", "would both be the variable db_port"},
		{puppetType, "Port port", "would both be the variable FACTER_port"},
		{pythonType, "BERTH_OUTPUTS", "are berth's"},
		{ansibleType, "ansible-connection", "cannot set ansible_connection"},
		{ansibleType, "ansible_become 1st a;b", "<nil>"},
	} {
		inputs := map[string]any{}
		for name := range strings.FieldsSeq(c.names) {
			inputs[name] = ""
		}
		_, err := c.kind.check(jobOf("", inputs))
		has(t, c.names, err, c.want)
	}
}

func TestIdentify(t *testing.T) {
	for _, c := range [][3]string{
		{"", "a/B.SH", "shell"}, {"tosca.artifacts.Implementation.Python", "run", "python"}, {"org.example.AnsiblePlaybook", "site", "ansible"},
		{"tosca.artifacts.File", "site.pp", "puppet"}, {"berth.artifacts.HTTP", "call.yml", "http"}, {"tosca.artifacts.Deployment.Image", "x.jar", "cannot tell how to run x.jar"},
	} {
		name, _, err := Identify([]string{c[0]}, c[1])
		has(t, c[1], fmt.Sprint(name, err), c[2])
	}
}

func TestCheckFindsWhatThisMachineLacks(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	model := &provider.Model{Hosts: []provider.Host{{ID: "0", Machine: "m"}}, Units: []provider.Unit{{Name: "web/0", Host: "0"}}}
	model.Settings.Deployer = provider.DeployerBerth
	view := runbook.NewView(model, &provider.Runbook{Nodes: []provider.Node{
		{Name: "web", Kind: provider.UnitNode, Operations: map[string]provider.Operation{"create": {Type: "ansible"}, "start": {Type: "chef"}}},
		{Name: "bucket", Kind: provider.HostlessNode, Operations: map[string]provider.Operation{"create": {Type: "shell"}}},
	}}, nil)
	graph, _ := view.Setup()
	for _, want := range []string{"no ansible-playbook in its PATH, which web/0 create needs", "no ssh", `type "chef"`, "its node has no host"} {
		has(t, "mistakes", Check(view, graph.Pending()), want)
	}
}
