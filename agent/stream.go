package agent

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/trust"
)

var errKeyChanged = errors.New("this host has left, or joined anew")

// stream is one connection to a server, from its Hello to its end.
type stream struct {
	*runner
	conn          *api.AgentConn
	file          *identityFile
	loadedVersion int64 // of file
	lastReport    *inventory.Machine
	reportedPin   string
}

// open sends the Hello, with a full report.
func (s *stream) open(ctx context.Context) error {
	report := s.report(ctx, s.file.Settings)
	s.lastReport = withLocalAddress(report, s.conn)
	current := s.fingerprint(&report)
	hello := api.FromAgent{Hello: &api.Hello{Run: s.id}, Host: s.host(current), Report: s.lastReport, Renew: s.renewalDue(), Authority: s.newPin()}
	reply, err := roundTrip(ctx, s.conn, hello)
	if err != nil {
		return err
	}
	if reply.Welcome == nil || reply.Welcome.Heartbeat() <= 0 {
		return errIncompleteReply
	}
	s.heartbeat = reply.Welcome.Heartbeat()
	s.backoff = minBackoff
	s.lastFailure = ""
	s.Log.Info("connected", "server", s.conn.RemoteAddr().String(), "machine", reply.Welcome.Machine)
	s.persist(func(f *identityFile) {
		f.Removed = false
		f.Fingerprint.update(current)
	})
	s.handle(reply)
	return nil
}

// serve exchanges messages until the stream fails or the context ends.
func (s *stream) serve(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	messages := make(chan api.FromServer)
	var receiver sync.WaitGroup
	receiver.Go(func() { cancel(s.receive(ctx, messages)) })
	defer func() {
		cancel(nil)
		_ = s.conn.Close() // ends a read that is under way
		receiver.Wait()
	}()

	heartbeats := time.Tick(s.heartbeat)
	probes := time.Tick(s.probeInterval())
	filePolls := time.Tick(pollWhileConnected)
	for {
		var err error
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case message := <-messages:
			s.handle(message)
		case outcome := <-s.outcomes:
			err = s.sendOutcome(ctx, &outcome)
		case <-heartbeats:
			err = s.conn.Send(api.FromAgent{Renew: s.renewalDue(), Authority: s.newPin()})
		case <-probes:
			err = s.reportIfChanged(ctx)
		case <-filePolls:
			err = s.reloadIfChanged(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (s *stream) receive(ctx context.Context, messages chan<- api.FromServer) error {
	for {
		message, err := s.conn.Receive(api.MaxMissedHeartbeats * s.heartbeat)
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

func (s *stream) handle(message api.FromServer) {
	if message.Servers != nil {
		s.persist(func(f *identityFile) { f.AdvertisedServers = message.Servers })
	}
	if message.Certificate != "" {
		s.persist(func(f *identityFile) {
			f.Certificate = message.Certificate
			f.Authority = cmp.Or(message.Authority, f.Authority)
		})
		s.Log.Info("certificate renewed", "authority", s.file.Pin())
	}
	if assignment := message.Assignment; assignment != nil {
		if assignment.Err() == nil {
			s.persist(func(f *identityFile) {
				f.Model = assignment.Model
				f.Host = assignment.Host
			})
		}
		s.assignments.put(*assignment)
	}
}

// persist makes a change in memory and on disk. It only logs a failure, so that a full disk does not stop the reports.
func (s *stream) persist(change func(*identityFile)) {
	change(s.file)
	if err := s.editIfSameKey(s.file.Key, change); err != nil {
		s.Log.Error("cannot save the agent's file", "error", err)
	}
}

// newPin returns the pin that the agent trusts, or nothing if this stream has reported it.
func (s *stream) newPin() string {
	pin := s.file.Pin()
	if pin == s.reportedPin {
		return ""
	}
	s.reportedPin = pin
	return pin
}

// renewalDue is true once a third of the certificate's life has passed, so a host can be off for the other two thirds.
func (s *stream) renewalDue() bool {
	leaf, err := s.file.Leaf()
	if err != nil {
		return false
	}
	lifetime := leaf.NotAfter.Sub(trust.SignedAt(leaf))
	return time.Until(leaf.NotAfter) < lifetime*2/3
}

// sendOutcome first reports what the work has done to LXD's quotas, so that the next plan counts it.
func (s *stream) sendOutcome(ctx context.Context, outcome *api.Outcome) error {
	finished := outcome.LXD != nil && outcome.LXD.Result != nil
	if lxd := s.lastReport.LXD; finished && lxd != nil && lxd.Project != nil && len(lxd.Project.Quotas) > 0 {
		if err := s.reportIfChanged(ctx); err != nil {
			return err
		}
	}
	return s.conn.Send(api.FromAgent{Outcome: outcome})
}

// reportIfChanged need not track acknowledgements: a lost report ends the stream, and the next stream starts with a full one.
func (s *stream) reportIfChanged(ctx context.Context) error {
	report := withLocalAddress(s.report(ctx, s.file.Settings), s.conn)
	if reflect.DeepEqual(report, s.lastReport) {
		return nil
	}
	s.lastReport = report
	s.Log.Info("reporting a change")
	return s.conn.Send(api.FromAgent{Report: report})
}

// reloadIfChanged picks up what a command has written to the agent's file.
func (s *stream) reloadIfChanged(ctx context.Context) error {
	version := s.fileVersion()
	if version == s.loadedVersion {
		return nil
	}
	file, err := s.load()
	if err != nil {
		return err
	}
	if file.Key != s.file.Key {
		return errKeyChanged
	}
	s.file = file
	s.loadedVersion = version
	return s.reportIfChanged(ctx)
}
