package agent

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/berth-project/berth/agent/api"
)

// DefaultProbeInterval is how often the hardware is read again.
const DefaultProbeInterval = 30 * time.Second

const (
	// The delay before a reconnection is random, up to a limit that doubles from minBackoff to maxBackoff.
	minBackoff = time.Second
	maxBackoff = 15 * time.Second
	// These are how often the agent checks whether a command has changed its file.
	pollWhileConnected    = 2 * time.Second
	pollWhileDisconnected = 500 * time.Millisecond
)

// runner is one run of the agent, over many connections.
type runner struct {
	*Agent
	id        string
	heartbeat time.Duration // as a server last asked
	backoff   time.Duration
	// lastFailure keeps a failure that repeats from filling the log.
	lastFailure string

	assignments mailbox[api.Assignment] // from the stream to reconcile
	outcomes    mailbox[api.Outcome]    // from reconcile to the stream
}

// mailbox is a channel with room for one value, and one sender. The receiver gets only the latest value.
type mailbox[T any] chan T

// put never blocks: it replaces a value that is still waiting.
func (m mailbox[T]) put(value T) {
	select {
	case <-m:
	default:
	}
	m <- value
}

// Run reports to a server until the context ends. It retries after every
// failure, and on a host that has not joined it waits until the host has.
func (a *Agent) Run(ctx context.Context) {
	r := &runner{
		Agent: a, id: cryptorand.Text(), heartbeat: maxBackoff, backoff: minBackoff,
		assignments: make(mailbox[api.Assignment], 1), outcomes: make(mailbox[api.Outcome], 1),
	}
	var worker sync.WaitGroup
	defer worker.Wait()
	worker.Go(func() { r.reconcile(ctx) })
	for ctx.Err() == nil {
		version := r.fileVersion()
		err := r.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		if err.Error() != r.lastFailure {
			r.lastFailure = err.Error()
			a.Log.Warn("not connected", "why", err)
		}
		r.sleep(ctx, r.nextDelay(), version)
	}
}

func (r *runner) probeInterval() time.Duration { return cmp.Or(r.ProbeInterval, DefaultProbeInterval) }

// nextDelay is exponential backoff with jitter. It stays below one heartbeat, so
// that all agents are back before a restarted server counts them as stale.
func (r *runner) nextDelay() time.Duration {
	limit := min(r.backoff, r.heartbeat)
	r.backoff = min(2*r.backoff, maxBackoff)
	return limit/10 + rand.N(limit*9/10)
}

// sleep returns early if the context ends, or the agent's file is no longer at the given version.
func (r *runner) sleep(ctx context.Context, delay time.Duration, version int64) {
	done := time.After(delay)
	for r.fileVersion() == version {
		select {
		case <-ctx.Done():
			return
		case <-done:
			return
		case <-time.After(pollWhileDisconnected):
		}
	}
}

// connect serves one stream, and returns why it ended, which is never nil.
func (r *runner) connect(ctx context.Context) error {
	version := r.fileVersion()
	file, err := r.load()
	if err != nil {
		return err
	}
	status, state, err := r.statusOf(file)
	if err != nil {
		return err
	}
	// A removed agent keeps asking, since a restored backup may bring its machine back.
	if state != joined && state != removed {
		return errors.New(status.Reason)
	}
	conn, err := file.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	conn.OnUnknownField = func(field string) {
		r.Log.Warn("the server is newer than this agent, which ignores a field of its messages", "field", field)
	}
	s := &stream{runner: r, conn: conn, file: file, loadedVersion: version}
	err = s.open(ctx)
	if err == nil {
		err = s.serve(ctx)
	}
	if refusal, ok := errors.AsType[*api.Refusal](err); ok && refusal.Code == api.Removed {
		return errors.Join(err, r.editIfSameKey(file.Key, func(f *identityFile) { f.Removed = true }))
	}
	return err
}
