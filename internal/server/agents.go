package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/control"
	"github.com/berth-project/berth/trust"
)

// A stream may send a burst of messages, and then one in each pace. More are made to wait.
const (
	burst = 20
	pace  = 100 * time.Millisecond
)

// maxAnonymous is how many connections without a certificate are read at once, which bounds their memory.
const maxAnonymous = 256

// maxIDLength bounds the ids of an agent's host and run, which are stored.
const maxIDLength = 128

// serveAgent serves one connection in the agents' protocol.
func (s *Server) serveAgent(secure *tls.Conn, who trust.Peer) {
	conn := api.NewServerConn(secure)
	conn.OnUnknownField = func(field string) {
		s.log.Warn("an agent sent a field that this server ignores: upgrade the server", "machine", who.Name, "field", field)
	}
	// Closing beneath TLS never waits for the peer.
	hangUp := func() { _ = secure.NetConn().Close() }
	defer hangUp()
	defer context.AfterFunc(s.serving, hangUp)()

	err := s.serveMessages(s.serving, conn, who, hangUp)
	if refusal, ok := errors.AsType[*api.Refusal](err); ok && s.serving.Err() == nil {
		s.metrics.refusals.WithLabelValues(string(refusal.Code)).Inc()
		s.log.Warn("agent refused", "from", conn.RemoteAddr().String(), "machine", who.Name, "why", fmt.Sprintf("%.500s", refusal.Message))
		_ = conn.Send(api.FromServer{Refusal: refusal}) // the connection ends either way
	}
}

func (s *Server) serveMessages(ctx context.Context, conn *api.ServerConn, who trust.Peer, hangUp func()) error {
	refusal := s.checkFormerAgent(ctx, who)
	if who.Role != trust.RoleAgent || refusal != nil {
		waiting, cancel := context.WithTimeout(ctx, api.Timeout)
		defer cancel()
		if err := s.anonymous.Acquire(waiting, 1); err != nil {
			return &api.Refusal{Code: api.Unavailable, Message: "too many hosts are joining at once: try again"}
		}
		defer s.anonymous.Release(1)
	}
	first, err := conn.Receive(api.Timeout)
	switch {
	case err != nil:
		return err
	case refusal != nil:
		return refusal
	case max(len(first.Host.Firmware), len(first.Host.MachineID), len(first.Host.Boot), len(first.Authority)) > maxIDLength, first.Hello != nil && len(first.Hello.Run) > maxIDLength:
		return &api.Refusal{Code: api.BadReport, Message: "an id of the host or the run is too long"}
	case first.Join != nil && first.Report != nil:
		return s.join(ctx, conn, first)
	case who.Role != trust.RoleAgent:
		return &api.Refusal{Code: api.Denied, Message: "the server needs an agent's certificate"}
	case first.Leave:
		if err := s.control.Leave(s.authored(ctx, "agent of "+who.Name, "Leave"), who.Key.ID(), control.Process{Host: first.Host}); err != nil {
			return s.unavailable(err)
		}
		return conn.Send(api.FromServer{Ack: true})
	case first.Hello == nil || first.Report == nil:
		return &api.Refusal{Code: api.BadReport, Message: "a stream must start with a hello and a report"}
	}
	st := &stream{conn: conn, hangUp: hangUp, who: who, id: who.Key.ID(), process: control.Process{Run: first.Hello.Run, Host: first.Host}}
	if err := s.enter(ctx, st); err != nil {
		return err
	}
	defer s.roster.leave(st)
	return s.follow(ctx, st, first)
}

// enter adds a stream to the roster. It takes the place of another process's only if it is the original, and that one a copy.
func (s *Server) enter(ctx context.Context, st *stream) error {
	incumbent := s.roster.enter(st, nil)
	if incumbent == nil {
		return nil
	}
	original, err := s.control.IsOriginal(ctx, st.id, st.process)
	if err != nil {
		return s.unavailable(err)
	}
	if original && s.roster.enter(st, incumbent) == nil {
		return nil
	}
	return &api.Refusal{Code: api.Unavailable, Message: "another agent is connected as this machine: " +
		"if this host is a copy of it, run 'berth-agent leave --local', and join again"}
}

// receive waits for a stream's next message. If the agent shows life after another process has
// tried its key, the two run side by side, and the other is recorded as a copy.
func (s *Server) receive(ctx context.Context, st *stream, timeout time.Duration) (api.FromAgent, error) {
	// What is already on its way proves nothing against those who came before this wait.
	st.rival.Store(nil)
	message, err := st.conn.Receive(timeout)
	rival := st.rival.Load()
	closed := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
	if rival == nil || err != nil && !closed {
		return message, err
	}
	if closed {
		// A proxy closes a dead host's connection too, so this is not enough to refuse a boot for good.
		rival = &control.Process{Run: rival.Run}
	}
	s.log.Warn("a second host or process holds an agent's key, and is refused", "machine", st.who.Name)
	if _, failure := s.updates.do(ctx, control.AgentUpdate{Agent: st.id, From: st.process, Copies: []control.Process{*rival}}); failure != nil {
		return message, s.unavailable(failure)
	}
	return message, err
}

// follow answers a stream's messages, the first of which has been read.
func (s *Server) follow(ctx context.Context, st *stream, message api.FromAgent) error {
	heartbeat := s.config.StaleAfter / heartbeats
	var told []string
	for due := time.Now(); ; {
		reply, err := s.answer(ctx, st, message)
		if err != nil {
			return err
		}
		// An agent must know of a new server before it loses this one.
		if servers := s.liveness.Load().Addresses; !slices.Equal(servers, told) {
			reply.Servers, told = servers, servers
		}
		if err := st.conn.Send(reply); err != nil {
			return err
		}
		st.heard.Store(true)
		if reply.Welcome != nil {
			s.roster.welcome(st, reply.Welcome.Machine, &s.handlers)
		}
		due = due.Add(min(pace, heartbeat/2))
		if time.Until(due) < 0 {
			due = time.Now()
		}
		time.Sleep(time.Until(due) - burst*pace)
		if message, err = s.receive(ctx, st, api.MaxMissedHeartbeats*heartbeat); err != nil {
			return err
		}
	}
}

func (s *Server) answer(ctx context.Context, st *stream, message api.FromAgent) (reply api.FromServer, err error) {
	reply.Ack = true
	if time.Now().After(st.who.Expires) {
		return reply, &api.Refusal{Code: api.Denied, Message: "the certificate has expired"}
	}
	if len(message.Authority) > maxIDLength {
		return reply, &api.Refusal{Code: api.BadReport, Message: "the pin is too long"}
	}
	authority := s.authority.Load()
	st.trusts = cmp.Or(message.Authority, st.trusts)
	behind := st.trusts != "" && st.trusts != authority.Pin()
	if st.who.Authority != authority.Pin() || behind && message.Hello != nil {
		message.Renew = true
	}
	if message == (api.FromAgent{}) {
		s.metrics.heartbeats.Inc()
		return reply, nil
	}
	update := control.AgentUpdate{Agent: st.id, From: st.process, Outcome: message.Outcome, Authority: message.Authority}
	if message.Report != nil {
		if update.Report, err = s.admit(message.Report); err != nil {
			return reply, err
		}
	}
	if message.Renew {
		update.Renewed = s.expiry()
	}
	admission, err := s.updates.do(ctx, update)
	switch {
	case err != nil:
		return reply, s.unavailable(err)
	case admission.Refusal != nil:
		return reply, admission.Refusal
	case message.Hello != nil:
		reply.Welcome = s.welcome(admission.Machine)
	}
	if message.Renew {
		st.who.Expires, st.who.Authority = update.Renewed, authority.Pin()
		reply.Certificate, err = authority.Certify(st.who.Key, trust.RoleAgent, admission.Machine, update.Renewed)
		if behind {
			reply.Authority = authority.Certificate()
		}
	}
	return reply, err
}

func (s *Server) join(ctx context.Context, conn *api.ServerConn, message api.FromAgent) error {
	key, err := trust.ReadRequest(message.Join.Request)
	if err != nil {
		return &api.Refusal{Code: api.Denied, Message: err.Error()}
	}
	report, err := s.admit(message.Report)
	if err != nil {
		return err
	}
	addresses := message.Join.Addresses[:min(len(message.Join.Addresses), inventory.MaxListLength)]
	request := control.JoinRequest{
		Agent: key.ID(), Secret: message.Join.Secret, Report: report, Addresses: addresses, Host: message.Host, Expires: s.expiry(),
		Authority: message.Authority,
	}
	admission, err := s.joins.do(ctx, request)
	if err != nil {
		return s.unavailable(err)
	}
	if admission.Refusal != nil {
		return admission.Refusal
	}
	authority := s.authority.Load()
	certificate, err := authority.Certify(key, trust.RoleAgent, admission.Machine, request.Expires)
	if err != nil {
		return err
	}
	s.log.Info("agent joined", "machine", admission.Machine, "from", conn.RemoteAddr().String())
	return conn.Send(api.FromServer{
		Ack: true, Welcome: s.welcome(admission.Machine), Servers: s.liveness.Load().Addresses,
		// An agent takes only the authority that its token pins. If that is a former one, it moves on with its first stream.
		Certificate: certificate, Authority: authority.CertificateOf(admission.Authority),
	})
}

func (s *Server) admit(m *inventory.Machine) (*control.AgentReport, error) {
	report, err := control.NewAgentReport(*m)
	if err != nil {
		return nil, &api.Refusal{Code: api.BadReport, Message: fmt.Sprintf("the report is refused: %.2000v", err)}
	}
	s.metrics.reports.Inc()
	return report, nil
}

func (s *Server) expiry() time.Time {
	return time.Now().UTC().Add(s.config.CertificateLife).Truncate(time.Second)
}

func (s *Server) welcome(machine string) *api.Welcome {
	return &api.Welcome{Machine: machine, HeartbeatMS: (s.config.StaleAfter / heartbeats).Milliseconds()}
}

// unavailable logs a failure of the state, of which an agent learns no details.
func (s *Server) unavailable(err error) error {
	if s.serving.Err() == nil {
		s.log.Error("cannot store an agent's message", "error", err)
	}
	return &api.Refusal{Code: api.Unavailable, Message: "the server cannot use its state; its log says why"}
}
