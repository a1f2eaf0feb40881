package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth-project/berth/provider"
)

// roleVariable makes the test binary act as a plugin or a host instead of running tests.
const roleVariable = "BERTH_TEST_ROLE"

// Go never ends the main thread, so runHost must not be given that one.
func init() { runtime.LockOSThread() }

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "":
		m.Run()
	case "plugin":
		Serve(&fakeProvider{})
	case "newer":
		handshake.ProtocolVersion++
		Serve(&fakeProvider{})
	case "noisy":
		fmt.Println("hello, world")
		Serve(&fakeProvider{})
	case "failing":
		fmt.Fprintln(os.Stderr, "no such option")
		os.Exit(2)
	case "silent":
		time.Sleep(time.Minute)
	case "host":
		runHost()
	}
}

// runHost loads a plugin from a thread that then ends, prints its process id, and waits to be killed.
func runHost() {
	loaded := make(chan provider.Provider)
	go func() {
		runtime.LockOSThread()
		p, err := Load(context.Background(), os.Args[0], WithEnv(roleVariable+"=plugin"))
		if err != nil {
			panic(err)
		}
		loaded <- p
	}()
	p := <-loaded
	time.Sleep(100 * time.Millisecond)
	plan, err := p.Status(context.Background(), "pid")
	if err != nil {
		panic(err)
	}
	fmt.Println(plan.Notices[0])
	time.Sleep(time.Minute)
}

// fakeProvider is a provider that returns what it was given. Its Status runs the test's command that is passed as the model's name.
type fakeProvider struct {
	provider.Provider
	config   provider.Config
	plan     *provider.Plan
	closeErr error
}

func (p *fakeProvider) Configure(_ context.Context, config provider.Config) error {
	p.config = config
	return nil
}

func (p *fakeProvider) Machines(context.Context, provider.MachineQuery) (*provider.MachineList, error) {
	return &provider.MachineList{Machines: p.config.Fleet}, nil
}

func (p *fakeProvider) Commit(_ context.Context, plan *provider.Plan) (*provider.Plan, error) {
	p.plan = plan
	return plan, nil
}

func (p *fakeProvider) Plan(context.Context, provider.Request) (*provider.Plan, error) {
	return p.plan, nil
}

func (p *fakeProvider) Status(ctx context.Context, command string) (*provider.Plan, error) {
	var notices []string
	switch command {
	case "pid":
		notices = []string{strconv.Itoa(os.Getpid())}
	case "environment":
		notices = os.Environ()
	case "slow":
		fmt.Println("started")
		time.Sleep(1500 * time.Millisecond)
	case "wait":
		fmt.Println("started")
		<-ctx.Done()
		fmt.Fprintln(os.Stderr, "cancelled")
		return nil, ctx.Err()
	case "panic":
		panic("out of range")
	case "crash":
		go panic("out of luck")
		<-ctx.Done()
	case "fail to close":
		p.closeErr = errors.New("disk full")
	}
	return &provider.Plan{Notices: notices}, nil
}

func (p *fakeProvider) Close() error { return p.closeErr }

func load(t testing.TB, options ...Option) provider.Provider {
	t.Helper()
	p, err := Load(t.Context(), os.Args[0], append(options, WithEnv(roleVariable+"=plugin"))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

func command(t *testing.T, p provider.Provider, what string) []string {
	t.Helper()
	plan, err := p.Status(t.Context(), what)
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	return plan.Notices
}

// wantError checks an error's kind, unless that is nil, and some of its words.
func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got error %v, want %v with %q", err, kind, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q does not say %q", err, word)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// logBuffer is a plugin's log that a test can wait on.
type logBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (l *logBuffer) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, text...)
	return len(text), nil
}

func (l *logBuffer) await(t *testing.T, words string) {
	t.Helper()
	eventually(t, "the plugin logs "+words, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return strings.Contains(string(l.text), words)
	})
}

// startCall starts a call, and returns once the provider is inside it.
func startCall(ctx context.Context, t *testing.T, p provider.Provider, log *logBuffer, what string) <-chan error {
	t.Helper()
	ended := make(chan error, 1)
	go func() {
		_, err := p.Status(ctx, what)
		ended <- err
	}()
	log.await(t, "started")
	return ended
}
