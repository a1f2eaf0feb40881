//go:build integration && linux

package speed_test

import (
	"crypto/rand"
	"strconv"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/store/storetest"
)

// way is how a job reaches berth.
type way interface {
	use(b *testing.B, state string)
	do(b *testing.B, j *job)
	// takePeak returns the most KiB that berth's process held since it was last asked, or 0 if it has none of its own.
	takePeak(b *testing.B) int
}

var ways = []struct {
	name  string
	start func(*testing.B) way
}{
	{"package", inProcess},
	{"plugin", func(b *testing.B) way { p, proc := startPlugin(b); return &calls{p, proc} }},
	{"server", func(*testing.B) way { return new(served) }},
	{"command", func(*testing.B) way { return new(commands) }},
}

func inProcess(b *testing.B) way {
	p := engine.New()
	b.Cleanup(func() { check(b, p.Close()) })
	return &calls{provider: p}
}

// calls goes to a provider that keeps running.
type calls struct {
	provider provider.Provider
	proc     string
}

func (c *calls) use(b *testing.B, state string) { warm(b, c.provider, state) }

func (c *calls) do(b *testing.B, j *job) {
	if err := j.call(b.Context(), c.provider); j.refused {
		storetest.Is(b, err, provider.ErrNoPlacement)
	} else {
		check(b, err)
	}
}

func (c *calls) takePeak(b *testing.B) int {
	if c.proc == "" {
		return 0
	}
	return takePeak(b, c.proc)
}

// served goes to a server over TLS.
type served struct{ calls }

func (s *served) use(b *testing.B, state string) {
	server := rig.Serve(b, rig.ServerOptions{State: state})
	client, err := remote.Dial(b.Context(), provider.Config{Server: server.Address, Credentials: server.Credentials(b, rand.Text())})
	check(b, err)
	b.Cleanup(func() { check(b, client.Close()) })
	_, err = client.Plan(b.Context(), provider.Request{})
	check(b, err)
	s.calls = calls{client, "/proc/" + strconv.Itoa(server.Pid)}
}

// commands starts a process for each job.
type commands struct {
	state string
	peak  int
}

func (c *commands) use(_ *testing.B, state string) { c.state = state }

func (c *commands) do(b *testing.B, j *job) {
	code := 0
	if j.refused {
		code = 3
	}
	c.peak = runBerth(b, code, append([]string{"--state", c.state}, j.args...)...)
}

func (c *commands) takePeak(*testing.B) int { return c.peak }
