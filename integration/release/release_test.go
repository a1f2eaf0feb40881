//go:build integration

// Package release tests berth as users get it. It works on a clone, so it sees only what is committed.
package release

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

var programs = []string{"berth", "berth-agent", "berth-provider"}

const (
	tagged   = "1.8.7"
	planCeph = "plan examples/ceph/bundle.yaml --fleet examples/ceph/fleet.yaml"
)

// sh runs a shell command in a folder, and returns its output.
func sh(t *testing.T, dir, command string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", command)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(os.Environ(), "BERTH_SERVER=", "BERTH_STATE="+filepath.Join(t.TempDir(), "state"), "MAKEFLAGS=")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, out, &stderr)
	}
	return string(out)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// clone returns a new clone, whose last commit is tagged.
func clone(t *testing.T) string {
	t.Helper()
	if _, err := os.Stat(filepath.Join(rig.Root(), ".git")); err != nil {
		rig.Missing(t, "a git checkout")
	}
	dir := t.TempDir()
	if out, err := exec.Command("git", "clone", "--no-tags", "file://"+rig.Root(), dir).CombinedOutput(); err != nil {
		t.Fatalf("cannot clone: %v\n%s", err, out)
	}
	sh(t, dir, "git tag v"+tagged)
	return dir
}

// worksIn checks the programs in a folder, from a working directory that has the examples.
func worksIn(t *testing.T, dir, bin string) {
	t.Helper()
	for _, program := range programs {
		contains(t, sh(t, dir, bin+"/"+program+" --version"), program+" version "+tagged+"\n")
	}
	contains(t, sh(t, dir, bin+"/berth version"), "berth version "+tagged+"\n")
	plan := sh(t, dir, bin+"/berth "+planCeph)
	contains(t, plan, "ceph-osd/0", "ceph-mon/2")
	if through := sh(t, dir, bin+"/berth --plugin "+bin+"/berth-provider "+planCeph); through != plan {
		t.Errorf("through the plugin:\n%s\nin process:\n%s", through, plan)
	}
	contains(t, sh(t, dir, bin+"/berth-agent probe"), `"cores"`)
}

// tofuFindsTheProvider plans the example with no settings but a home folder, under both tools' names for the provider.
// With no settings tofu would ask a registry for what it does not find, so it is given no network.
func tofuFindsTheProvider(t *testing.T, examples, bin, home string) {
	t.Helper()
	tf := rig.NewTofu(t, home)
	contains(t, sh(t, tf.Dir, `cp `+examples+`/terraform/main.tf .
		`+bin+`/berth machines add `+examples+`/ceph/fleet.yaml
		tofu() { unshare --net env -i HOME=`+home+` BERTH_STATE="$BERTH_STATE" CHECKPOINT_DISABLE=1 `+tf.Program+` "$@" -no-color; }
		tofu init
		tofu plan
		sed -i s,berth-project,registry.terraform.io/berth-project, main.tf
		tofu init`),
		"Installed berth-project/berth v"+tagged, "Plan: 7 to add", "Installed registry.terraform.io/berth-project/berth v"+tagged)
}

func TestACloneInstalls(t *testing.T) {
	t.Parallel()
	source, home := clone(t), t.TempDir()
	prefix := home + "/.local"
	sh(t, source, "make install PREFIX="+prefix)
	worksIn(t, source, prefix+"/bin")
	contains(t, sh(t, source, "make demo"), "ceph-osd/0")

	contains(t, sh(t, prefix, "cat share/man/man1/berth-plan.1"), "berth "+tagged, "--fleet")
	contains(t, sh(t, prefix, "bash -c '. share/bash-completion/completions/berth; complete -p berth'"), "__start_berth")
	if linked := sh(t, prefix, "go version -m bin/*"); strings.Contains(linked, "md2man") {
		t.Errorf("the programs link the man page generator:\n%s", linked)
	}

	t.Run("and tofu finds the provider", func(t *testing.T) { tofuFindsTheProvider(t, source+"/examples", prefix+"/bin", home) })

	t.Run("and the example deploy tool is a module of its own", func(t *testing.T) {
		got := sh(t, t.TempDir(), "source="+source+`
			cp "$source/examples/deploytool/main.go" "$source/go.sum" .
			go mod init example.com/deploytool
			go mod edit -require github.com/berth-project/berth@v`+tagged+` -replace github.com/berth-project/berth="$source"
			CGO_ENABLED=0 go build -mod=mod -trimpath
			./deploytool `+prefix+"/bin/berth-provider")
		contains(t, got, "6 OSDs do not fit", "3 OSDs fit", "ceph-mon/2 on ")
	})
}

func TestTheArchiveWorksAlone(t *testing.T) {
	t.Parallel()
	source, dist := clone(t), t.TempDir()
	sh(t, dist, "touch berth_0.0.1_s390x.tar.gz notes.txt")
	sh(t, source, "make dist DIST="+dist+" ARCHES="+runtime.GOARCH+"; rm -rf *")
	archive := "berth_" + tagged + "_" + runtime.GOARCH + ".tar.gz"
	contains(t, sh(t, dist, "sha256sum -c SHA256SUMS"), archive+": OK", "berth-agent-linux-"+runtime.GOARCH+": OK")
	sh(t, dist, "test -e notes.txt; test ! -e berth_0.0.1_s390x.tar.gz; tar xf "+archive)

	unpacked := filepath.Join(dist, "berth-"+tagged)
	worksIn(t, unpacked, unpacked)
	sh(t, unpacked, "ls LICENSE examples/terraform/juju/../../../terraform/modules/juju/machines.tf share/man/man1/berth-agent-join.1 share/zsh/site-functions/_berth; cmp berth-agent berth-agent-linux-"+runtime.GOARCH)

	t.Run("and tofu finds the provider", func(t *testing.T) {
		home := t.TempDir()
		sh(t, unpacked, "HOME="+home+"; mkdir -p ~/.local/share && cp -a share/terraform ~/.local/share/")
		tofuFindsTheProvider(t, unpacked+"/examples", unpacked, home)
	})
}
