package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/trust"
)

// A stream may send a burst of messages, and then one in each pace. More are made to wait.
const (
	burst = 20
	pace  = 100 * time.Millisecond
)

// maxStrangers is how many connections without a certificate are read at once, which bounds their memory.
const maxStrangers = 256

// visit serves one connection in the agents' protocol.
func (s *Server) visit(secure *tls.Conn, who trust.Peer) {
	conn := api.NewServerConn(secure)
	// Closing beneath TLS never waits for the peer.
	hangUp := func() { _ = secure.NetConn().Close() }
	defer hangUp()
	defer context.AfterFunc(s.visiting, hangUp)()

	err := s.converse(s.visiting, conn, who, hangUp)
	if refusal, ok := errors.AsType[*api.Refusal](err); ok && s.visiting.Err() == nil {
		s.metrics.refusals.WithLabelValues(string(refusal.Code)).Inc()
		s.log.Warn("agent refused", "from", conn.RemoteAddr().String(), "machine", who.Name, "why", fmt.Sprintf("%.500s", refusal.Message))
		_ = conn.Send(api.FromServer{Refusal: refusal}) // the connection ends either way
	}
}

func (s *Server) converse(ctx context.Context, conn *api.ServerConn, who trust.Peer, hangUp func()) error {
	if who.Role != trust.Agent {
		waiting, cancel := context.WithTimeout(ctx, api.Timeout)
		defer cancel()
		if err := s.strangers.Acquire(waiting, 1); err != nil {
			return &api.Refusal{Code: api.Unavailable, Message: "too many hosts are joining at once: try again"}
		}
		defer s.strangers.Release(1)
	}
	first, err := conn.Receive(api.Timeout)
	switch {
	case err != nil:
		return err
	case first.Join != nil && first.Report != nil:
		return s.join(ctx, conn, first)
	case who.Role != trust.Agent:
		return &api.Refusal{Code: api.Denied, Message: "the server needs an agent's certificate"}
	case first.Leave:
		if err := s.engine.Leave(s.authored(ctx, "agent of "+who.Name, "Leave"), who.Key.ID()); err != nil {
			return s.unavailable(err)
		}
		return conn.Send(api.FromServer{Ack: true})
	case first.Hello == nil || first.Report == nil:
		return &api.Refusal{Code: api.BadReport, Message: "a stream must start with a hello and a report"}
	}
	st := &stream{conn: conn, hangUp: hangUp, who: who, id: who.Key.ID(), run: first.Hello.Run}
	if err := s.roster.enter(st); err != nil {
		return err
	}
	defer s.roster.leave(st)
	return s.follow(ctx, st, first)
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
		if servers := s.census.Load().Addresses; !slices.Equal(servers, told) {
			reply.Servers, told = servers, servers
		}
		if err := st.conn.Send(reply); err != nil {
			return err
		}
		st.heard.Store(true)
		if reply.Welcome != nil {
			s.roster.welcome(st, reply.Welcome.Machine, &s.visits)
		}
		if due = due.Add(min(pace, heartbeat/2)); time.Until(due) < 0 {
			due = time.Now()
		}
		time.Sleep(time.Until(due) - burst*pace)
		if message, err = st.conn.Receive(api.Patience * heartbeat); err != nil {
			return err
		}
	}
}

func (s *Server) answer(ctx context.Context, st *stream, message api.FromAgent) (reply api.FromServer, err error) {
	reply.Ack = true
	if time.Now().After(st.who.Expires) {
		return reply, &api.Refusal{Code: api.Denied, Message: "the certificate has expired"}
	}
	if message == (api.FromAgent{}) {
		s.metrics.heartbeats.Inc()
		return reply, nil
	}
	word := engine.Word{Agent: st.id, Outcome: message.Outcome}
	if message.Report != nil {
		if word.Report, err = s.admit(message.Report); err != nil {
			return reply, err
		}
	}
	if message.Renew {
		word.Renewed = s.expiry()
	}
	machine, err := s.words.do(ctx, word)
	switch {
	case err != nil:
		return reply, s.unavailable(err)
	case machine == "":
		return reply, api.ErrRemoved
	case message.Hello != nil:
		reply.Welcome = s.welcome(machine)
	}
	if message.Renew {
		st.who.Expires = word.Renewed
		reply.Certificate, err = s.authority.Certify(st.who.Key, trust.Agent, machine, word.Renewed)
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
	applicant := engine.Applicant{Agent: key.ID(), Secret: message.Join.Secret, Report: report, Addresses: addresses, Expires: s.expiry()}
	admission, err := s.joins.do(ctx, applicant)
	if err != nil {
		return s.unavailable(err)
	}
	if admission.Refusal != nil {
		return admission.Refusal
	}
	certificate, err := s.authority.Certify(key, trust.Agent, admission.Machine, applicant.Expires)
	if err != nil {
		return err
	}
	s.log.Info("agent joined", "machine", admission.Machine, "from", conn.RemoteAddr().String())
	return conn.Send(api.FromServer{
		Ack: true, Welcome: s.welcome(admission.Machine), Servers: s.census.Load().Addresses,
		Certificate: certificate, Authority: s.authority.Certificate(),
	})
}

func (s *Server) admit(m *inventory.Machine) (*engine.AgentReport, error) {
	report, err := engine.AdmitReport(*m)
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
	if s.visiting.Err() == nil {
		s.log.Error("cannot store an agent's message", "error", err)
	}
	return &api.Refusal{Code: api.Unavailable, Message: "the server cannot use its state; its log says why"}
}
