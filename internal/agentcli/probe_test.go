package agentcli

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func run(t *testing.T, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	var out, errs strings.Builder
	code = Run(t.Context(), args, strings.NewReader(""), &out, &errs)
	return out.String(), errs.String(), code
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestExitCodes(t *testing.T) {
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{"probe", "--format", "xml"}, 2, "use json, yaml or table"},
		{[]string{"probe", "--uname", "vax"}, 2, "not an architecture"},
		{[]string{"probe", "--root", ""}, 2, "--root is empty"},
		{[]string{"probe", "--colour"}, 2, "unknown flag"},
		{[]string{"probe", "extra"}, 2, "too many arguments"},
		{[]string{"prob"}, 2, "unknown command"},
		{[]string{"probe", "--root", filepath.Join(t.TempDir(), "absent")}, 1, "absent"},
	} {
		if stdout, stderr, code := run(t, c.args...); code != c.code || stdout != "" || !strings.Contains(stderr, c.says) {
			t.Errorf("%q: exit %d, stdout %q, stderr %q; want exit %d and %q", c.args, code, stdout, stderr, c.code, c.says)
		}
	}
}

func TestRootShowsNothingFromOutsideIt(t *testing.T) {
	t.Setenv("BERTH_ZONE", "")
	outside, root := t.TempDir(), filepath.Join(t.TempDir(), "capture")
	must(t, os.WriteFile(filepath.Join(outside, "hostname"), []byte("outsider\n"), 0o600))
	must(t, os.Mkdir(root, 0o700))
	must(t, os.Symlink(outside, filepath.Join(root, "etc")))

	stdout, _, _ := run(t, "probe", "--root", root)
	var fleet struct {
		Machines []map[string]any `json:"machines"`
	}
	must(t, json.Unmarshal([]byte(stdout), &fleet))
	if m := fleet.Machines[0]; len(m) != 2 || m["name"] != "capture" || m["warnings"] == nil {
		t.Errorf("machine = %v, want only the folder's name and warnings", m)
	}
}

func TestFormatsAndOverrides(t *testing.T) {
	t.Setenv("BERTH_ZONE", "az1")
	for flags, want := range map[string][]string{
		"--format json":             {`      "name": "n1",`, `"arch": "ppc64el"`, `"zone": "az1"`},
		"--format yaml --zone az2":  {"machines:\n", "name: n1", "zone: az2"},
		"--format table --zone az3": {"name  n1\narch  ppc64el\nzone  az3\n"},
	} {
		stdout, _, code := run(t, append([]string{"probe", "--root", t.TempDir(), "--name", "n1", "--uname", "ppc64le"}, strings.Fields(flags)...)...)
		for _, part := range want {
			if code != 0 || !strings.Contains(stdout, part) {
				t.Errorf("%s: exit %d, and want %q in:\n%s", flags, code, part, stdout)
			}
		}
	}
}
