package main

import (
	"debug/buildinfo"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/berth-project/berth/internal/version"
)

const agentProgram = "berth-agent"

var programs = []string{"berth", agentProgram, "berth-provider"}

// build is a set of programs compiled for one architecture.
type build struct {
	dir, system, arch, version string
	// committed is the commit's time. Every packed file gets it, so that builds are reproducible.
	committed time.Time
}

// compile builds static programs.
func compile(scratch, system, arch string, names ...string) (*build, error) {
	log.Printf("building for %s", arch)
	b := &build{dir: filepath.Join(scratch, arch), system: system, arch: arch, committed: time.Unix(0, 0)}
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=auto", "-ldflags=-s -w", "-o", b.dir+"/")
	for _, name := range names {
		cmd.Args = append(cmd.Args, "./cmd/"+name)
	}
	// Pin the baseline CPU levels, whatever the builder's environment says.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch,
		"GOAMD64=v1", "GOARM64=v8.0", "GOPPC64=power8", "GORISCV64=rva20u64")
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("cannot build for %s: %w\n%s", arch, err, out)
	}

	info, err := buildinfo.ReadFile(b.path(names[0]))
	if err != nil {
		return nil, err
	}
	b.version = version.Of(info.Main.Version)
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			b.committed, err = time.Parse(time.RFC3339, setting.Value)
		}
	}
	return b, err
}

func (b *build) path(program string) string { return filepath.Join(b.dir, program) }

// standaloneName is what a program is called outside an archive. berth enlist looks for agents by it.
func (b *build) standaloneName(program string) string { return program + "-linux-" + b.arch }
