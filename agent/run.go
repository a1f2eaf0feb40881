package agent

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"errors"
	"math/rand/v2"
	"os"
	"reflect"
	"sync"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/trust"
)

// DefaultProbeInterval is how often the hardware is read again.
const DefaultProbeInterval = 30 * time.Second

const (
	// The wait before a reconnection is random, up to a limit that doubles between these.
	firstRetry = time.Second
	lastRetry  = 15 * time.Second
	// fileInterval is how soon the agent sees that a command has changed its file.
	fileInterval = 2 * time.Second
)

var errRejoined = errors.New("this host has left, or joined anew")

// runner is one run of the agent, over many connections.
type runner struct {
	*Agent
	id        string
	heartbeat time.Duration // as a server last asked
	retry     time.Duration
	complaint string // the last that was logged

	// Each holds the latest value that the other side has not yet taken.
	orders   chan api.Orders
	outcomes chan api.Outcome
}

// Run reports to a server until the context ends. It outlasts every failure,
// and on a host that has not joined it waits until that has.
func (a *Agent) Run(ctx context.Context) {
	r := &runner{
		Agent: a, id: cryptorand.Text(), heartbeat: lastRetry, retry: firstRetry,
		orders: make(chan api.Orders, 1), outcomes: make(chan api.Outcome, 1),
	}
	var worker sync.WaitGroup
	defer worker.Wait()
	worker.Go(func() { r.work(ctx) })
	for {
		seen := r.stamp()
		err := r.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		if err.Error() != r.complaint {
			r.complaint = err.Error()
			a.Log.Warn("not connected", "why", err)
		}
		// Never above a heartbeat, so that all are back before a restarted server counts them as stale.
		limit := min(r.retry, r.heartbeat)
		r.retry = min(2*r.retry, lastRetry)
		for wait := limit/10 + rand.N(limit*9/10); wait > 0 && r.stamp() == seen; wait -= firstRetry / 2 {
			select {
			case <-ctx.Done():
				return
			case <-time.After(min(wait, firstRetry/2)):
			}
		}
	}
}

// stamp changes when the agent's file does.
func (r *runner) stamp() int64 {
	info, err := os.Stat(r.path())
	if err != nil {
		return 0
	}
	return info.ModTime().UnixNano() + info.Size()
}

// connect holds one stream, and says why it ended.
func (r *runner) connect(ctx context.Context) error {
	seen := r.stamp()
	m, err := r.load()
	if err != nil {
		return err
	}
	// One that was removed asks again, since a restored backup may bring it back.
	if status, err := r.Status(); err != nil || !status.Joined && status.Reason != api.ErrRemoved.Message {
		return cmp.Or(err, errors.New(status.Reason))
	}
	conn, err := m.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	l := &link{runner: r, conn: conn, member: m, seen: seen}
	err = l.open(ctx)
	if err == nil {
		err = l.hold(ctx)
	}
	if refusal, ok := errors.AsType[*api.Refusal](err); ok && refusal.Code == api.Removed {
		return errors.Join(err, r.amend(m.Key, func(m *membership) { m.Removed = true }))
	}
	return err
}

// link is one stream.
type link struct {
	*runner
	conn     *api.AgentConn
	member   *membership
	seen     int64 // the stamp of member
	reported *inventory.Machine
}

func (l *link) open(ctx context.Context) error {
	report := l.report(ctx, l.member.Settings)
	l.reported = addressed(report, l.conn)
	reply, err := exchange(ctx, l.conn, api.FromAgent{Hello: &api.Hello{Run: l.id}, Report: l.reported, Renew: l.renewalDue()})
	if err != nil {
		return err
	}
	if reply.Welcome == nil || reply.Welcome.Heartbeat() <= 0 {
		return errors.New("the server's answer is incomplete")
	}
	l.heartbeat, l.retry, l.complaint = reply.Welcome.Heartbeat(), firstRetry, ""
	l.Log.Info("connected", "server", l.conn.RemoteAddr().String(), "machine", reply.Welcome.Machine)
	l.keep(func(m *membership) {
		m.Removed, m.Marks = false, m.Marks.renewed(l.marks(&report))
	})
	l.take(reply)
	return nil
}

// keep saves what the server has said. A full disk does not stop the reports.
func (l *link) keep(change func(*membership)) {
	change(l.member)
	if err := l.amend(l.member.Key, change); err != nil {
		l.Log.Error("cannot save the agent's file", "error", err)
	}
}

// renewalDue is true once a third of the certificate's life has passed, so a host can be off for the other two.
func (l *link) renewalDue() bool {
	leaf, err := l.member.Leaf()
	return err == nil && time.Until(leaf.NotAfter) < leaf.NotAfter.Sub(leaf.NotBefore.Add(trust.Skew))*2/3
}

func (l *link) take(message api.FromServer) {
	if message.Servers != nil {
		l.keep(func(m *membership) { m.Learnt = message.Servers })
	}
	if message.Certificate != "" {
		l.keep(func(m *membership) { m.Certificate = message.Certificate })
		l.Log.Info("certificate renewed")
	}
	if orders := message.Orders; orders != nil {
		l.keep(func(m *membership) { m.Model, m.Host = orders.Model, orders.Host })
		offer(l.orders, *orders)
	}
}

// offer replaces the value that waits in a channel of one, for its only sender.
func offer[T any](waiting chan T, value T) {
	select {
	case <-waiting:
	default:
	}
	waiting <- value
}

func (l *link) hold(ctx context.Context) error {
	ctx, end := context.WithCancelCause(ctx)
	messages := make(chan api.FromServer)
	var reader sync.WaitGroup
	defer reader.Wait()
	defer l.conn.Close()
	defer end(nil)
	reader.Go(func() { end(l.read(ctx, messages)) })

	heartbeats, probes, files := time.Tick(l.heartbeat), time.Tick(cmp.Or(l.ProbeInterval, DefaultProbeInterval)), time.Tick(fileInterval)
	for {
		var err error
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case message := <-messages:
			l.take(message)
		case outcome := <-l.outcomes:
			err = l.conn.Send(api.FromAgent{Outcome: &outcome})
		case <-heartbeats:
			err = l.conn.Send(api.FromAgent{Renew: l.renewalDue()})
		case <-probes:
			err = l.reportChange(ctx)
		case <-files:
			err = l.reload(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (l *link) read(ctx context.Context, messages chan<- api.FromServer) error {
	for {
		message, err := l.conn.Receive(api.Patience * l.heartbeat)
		if err != nil {
			return err
		}
		if message.Refusal != nil {
			return message.Refusal
		}
		select {
		case messages <- message:
		case <-ctx.Done():
			return nil
		}
	}
}

// reportChange needs no record of what was acknowledged: a report that is lost ends the stream, and the next starts with one.
func (l *link) reportChange(ctx context.Context) error {
	report := addressed(l.report(ctx, l.member.Settings), l.conn)
	if reflect.DeepEqual(report, l.reported) {
		return nil
	}
	l.reported = report
	l.Log.Info("reporting a change")
	return l.conn.Send(api.FromAgent{Report: report})
}

func (l *link) reload(ctx context.Context) error {
	stamp := l.stamp()
	if stamp == l.seen {
		return nil
	}
	m, err := l.load()
	if err != nil || m.Key != l.member.Key {
		return cmp.Or(err, errRejoined)
	}
	l.member, l.seen = m, stamp
	return l.reportChange(ctx)
}
