//go:build unix

package rig

import (
	"bytes"
	"encoding/json/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a program that runs beside a test, and is killed when that ends.
type Process struct {
	Pid  int
	log  string
	Stop func(syscall.Signal) (code int) // waits for its end, and may be repeated
}

// Start runs a program in the background. Its output is shown if the test fails.
func Start(t testing.TB, argv ...string) *Process {
	t.Helper()
	log, err := os.CreateTemp(t.TempDir(), "log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	wait := sync.OnceValue(cmd.Wait)
	p := &Process{Pid: cmd.Process.Pid, log: log.Name(), Stop: func(signal syscall.Signal) int {
		defer time.AfterFunc(stopTimeout, func() {
			t.Errorf("%s has not ended %s after the signal %q", argv[0], stopTimeout, signal)
			_ = cmd.Process.Kill()
		}).Stop()
		_, _ = cmd.Process.Signal(signal), wait()
		return cmd.ProcessState.ExitCode()
	}}
	t.Cleanup(func() {
		p.Stop(syscall.SIGKILL)
		if t.Failed() {
			text := p.Log()
			t.Logf("%s:\n%s", strings.Join(argv, " "), text[max(0, len(text)-4000):])
		}
	})
	return p
}

// Log is all that the program has written so far.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

// Eventually waits until a condition holds, and ends the test if that takes a minute.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// ServerOptions set up a server. With none, it has a new state and a free port on loopback.
type ServerOptions struct {
	State, Listen string
	// Flags are more flags of berth serve.
	Flags []string
	// Under is a command to run it under, such as nsenter and its flags.
	Under []string
}

// Server is a running berth serve.
type Server struct {
	*Process
	State string
	// Address is where it listens, and Monitor where it does for --monitor.
	Address, Monitor string
}

// Serve starts a server, and waits until it serves.
func Serve(t testing.TB, o ServerOptions) *Server {
	t.Helper()
	if o.State == "" {
		o.State = filepath.Join(t.TempDir(), "state")
	}
	if o.Listen == "" {
		o.Listen = "127.0.0.1:0"
	}
	serve := []string{Binary("berth"), "serve", "--state", o.State, "--listen", o.Listen, "--log-format", "json"}
	s := &Server{Process: Start(t, slices.Concat(o.Under, serve, o.Flags)...), State: o.State}
	Eventually(t, "the server serves", func() bool {
		first, _, whole := bytes.Cut([]byte(s.Log()), []byte("\n"))
		var line struct {
			Listen  string `json:"listen"`
			Monitor string `json:"monitor"`
		}
		if whole && (json.Unmarshal(first, &line) != nil || line.Listen == "") {
			t.Fatalf("the server did not start: %s", first)
		}
		s.Address, s.Monitor = line.Listen, line.Monitor
		return whole
	})
	return s
}

// Berth runs berth on the server's state, and returns its output. It ends the test on a failure.
func (s *Server) Berth(t testing.TB, args ...string) string {
	t.Helper()
	got := Run(t, "", "berth", append([]string{"--state", s.State}, args...)...)
	if got.Code != 0 {
		t.Fatalf("berth %s: %+v", strings.Join(args, " "), got)
	}
	return got.Stdout
}

// Token makes a token, with more flags of berth token.
func (s *Server) Token(t testing.TB, flags ...string) string {
	t.Helper()
	return strings.TrimSpace(s.Berth(t, append([]string{"token"}, flags...)...))
}

// Credentials issues an operator's credentials, and returns their file.
func (s *Server) Credentials(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name+".json")
	s.Berth(t, "credentials", "issue", name, "--role", "admin", "--out", path)
	return path
}
