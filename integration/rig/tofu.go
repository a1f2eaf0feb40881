//go:build unix

package rig

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

// RequireBerth is the block with which a configuration asks for berth's provider.
const RequireBerth = `terraform {
  required_providers {
    berth = { source = "berth-project/berth" }
  }
}
`

// TofuProvider is a provider that is built from this checkout.
type TofuProvider struct {
	// Source is as in required_providers, and Package is from the top of the checkout.
	Source, Version, Package string
}

// BerthProvider is berth's own.
var BerthProvider = TofuProvider{"berth-project/berth", "0.0.1", "./cmd/terraform-provider-berth"}

// mirrored holds, by TofuProvider, the function that builds it once.
var mirrored sync.Map

// TofuMirror returns a filesystem mirror that has berth's provider, and any others. The package's TestMain must call Main.
func TofuMirror(t testing.TB, others ...TofuProvider) string {
	t.Helper()
	mirror := filepath.Join(binDir, "mirror")
	for _, p := range append(others, BerthProvider) {
		stored, _ := mirrored.LoadOrStore(p, sync.OnceValue(func() error {
			folder := filepath.Join(mirror, "registry.opentofu.org", p.Source, p.Version, runtime.GOOS+"_"+runtime.GOARCH)
			// Stripped, since tofu works out its checksum for every command.
			build := exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(folder, "terraform-provider-"+filepath.Base(p.Source)), p.Package)
			build.Dir, build.Env = Root(), append(os.Environ(), "CGO_ENABLED=0")
			if out, err := build.CombinedOutput(); err != nil {
				return fmt.Errorf("cannot build %s: %w\n%s", p.Package, err, out)
			}
			return nil
		}))
		build, _ := stored.(func() error)
		if err := build(); err != nil {
			t.Fatal(err)
		}
	}
	return mirror
}

// Tofu is a real OpenTofu in a working directory of its own. It takes providers only from a mirror, and never uses the network.
type Tofu struct {
	// Dir is the working directory, and Env is added to the environment.
	Dir string
	Env []string
	// Program is the path of tofu.
	Program string
	t       testing.TB
}

// NewTofu finds tofu on PATH. Its BERTH_STATE is a new folder, unless Env is given another.
func NewTofu(t testing.TB, mirror string) *Tofu {
	t.Helper()
	program, err := exec.LookPath("tofu")
	if err != nil {
		Missing(t, "tofu")
	}
	home := t.TempDir()
	settings := filepath.Join(home, "tofurc")
	text := fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror)
	if err := os.WriteFile(settings, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return &Tofu{Dir: t.TempDir(), Program: program, t: t, Env: []string{
		"HOME=" + home, "TF_CLI_CONFIG_FILE=" + settings, "CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color",
		"BERTH_STATE=" + filepath.Join(home, "state"),
	}}
}

// Write puts a file in the working directory.
func (tf *Tofu) Write(name, text string) {
	tf.t.Helper()
	path := filepath.Join(tf.Dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		tf.t.Fatal(err)
	}
}

// Command is tofu with some arguments, not yet started. It gets none of the settings of whoever runs the tests.
func (tf *Tofu) Command(args ...string) *exec.Cmd {
	cmd := Command(tf.t, tf.Program, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"TF_", "BERTH_", "XDG_", "OTEL_"}, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	cmd.Dir, cmd.Env = tf.Dir, slices.Concat(inherited, tf.Env)
	return cmd
}

// Run runs tofu to its end.
func (tf *Tofu) Run(args ...string) Result {
	tf.t.Helper()
	return Finish(tf.t, tf.Command(args...))
}

// Must is Run that returns the output, and ends the test on a failure.
func (tf *Tofu) Must(args ...string) string {
	tf.t.Helper()
	got := tf.Run(args...)
	if got.Code != 0 {
		tf.t.Fatalf("tofu %s: exit code %d\n%s%s", strings.Join(args, " "), got.Code, got.Stdout, got.Stderr)
	}
	return got.Stdout
}

// Output reads an output value from the local state.
func (tf *Tofu) Output(name string, into any) {
	tf.t.Helper()
	if err := json.Unmarshal([]byte(tf.Must("output", "-json", name)), into); err != nil {
		tf.t.Fatalf("output %s: %v", name, err)
	}
}
