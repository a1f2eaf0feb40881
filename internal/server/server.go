// Package server offers one state over the network: the provider to operators,
// and the agents' protocol to agents, on one TLS port.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/trust"
)

// The defaults of Config.
const (
	DefaultListen          = "127.0.0.1:" + trust.DefaultPort
	DefaultStaleAfter      = 2 * time.Minute
	DefaultCertificateLife = 90 * 24 * time.Hour
	// DefaultRefreshEvery is the command's default. Config has none.
	DefaultRefreshEvery = 10 * time.Minute
)

const (
	// heartbeats is how many an agent misses before it is stale: enough to give
	// up on one server, after api.MaxMissedHeartbeats of them, and reach another.
	heartbeats = 6
	// livenessRounds is how many times in StaleAfter the server looks for silent agents.
	livenessRounds = 2 * heartbeats
	// drainTimeout is how long running calls may go on after a request to stop.
	drainTimeout = 10 * time.Second
)

// Config sets up a server. Only State and Log are required.
type Config struct {
	State  string
	Listen string
	// Advertise lists the addresses that tokens hold. By default they follow from Listen.
	Advertise []string
	// Monitor, if set, is where /healthz and /metrics are served, over plain HTTP.
	Monitor string
	// Agent is the file or folder of the agents to serve. By default they are looked for beside the program.
	Agent           string
	StaleAfter      time.Duration
	CertificateLife time.Duration
	// RefreshEvery is how old the copy of a source may grow before the server reads it again. With 0 it never does.
	RefreshEvery time.Duration
	Log          *slog.Logger
}

// Server is a server that listens, and has announced itself in its state.
type Server struct {
	config    Config
	log       *slog.Logger
	engine    *engine.Engine
	control   *control.Control
	authority atomic.Pointer[authority]
	grpc      *grpc.Server
	listener  net.Listener
	monitor   net.Listener // or nil
	metrics   *metrics
	downloads *downloads

	tracker   *control.LivenessTracker
	liveness  atomic.Pointer[control.Liveness]
	updates   *batcher[control.AgentUpdate, control.Admission]
	joins     *batcher[control.JoinRequest, control.Admission]
	roster    roster
	anonymous *semaphore.Weighted

	// handlers are the goroutines that serve agents and downloads. They end when serving is cancelled.
	handlers sync.WaitGroup
	serving  context.Context
}

// Listen opens the state and the ports. The caller must then call Serve.
func Listen(ctx context.Context, config Config) (_ *Server, err error) {
	config.StaleAfter = cmp.Or(config.StaleAfter, DefaultStaleAfter)
	config.CertificateLife = cmp.Or(config.CertificateLife, DefaultCertificateLife)
	s := &Server{config: config, log: config.Log, engine: engine.New(), anonymous: semaphore.NewWeighted(maxAnonymous)}
	s.control = s.engine.Control()
	defer func() {
		if err != nil {
			err = errors.Join(err, s.close())
		}
	}()
	if s.listener, err = listen(cmp.Or(config.Listen, DefaultListen)); err != nil {
		return nil, err
	}
	if config.Monitor != "" {
		if s.monitor, err = net.Listen("tcp", config.Monitor); err != nil {
			return nil, err
		}
	}
	if s.config.Advertise, err = advertise(config.Advertise, s.listener.Addr().(*net.TCPAddr)); err != nil {
		return nil, err
	}
	if err := s.engine.Configure(ctx, provider.Config{State: config.State}); err != nil {
		return nil, err
	}
	if err := s.readAuthority(ctx); err != nil {
		return nil, err
	}
	if s.downloads, err = newDownloads(config.Agent); err != nil {
		return nil, err
	}
	s.metrics = newMetrics(s)
	s.updates, s.joins = newBatcher(s.control.RecordUpdates), newBatcher(s.control.Join)
	s.tracker = s.control.NewLivenessTracker(control.ServerInfo{
		Addresses: s.config.Advertise, Agents: s.downloads.digests, CanRefresh: config.RefreshEvery > 0,
		StaleAfter: config.StaleAfter, StaleRounds: livenessRounds,
	})
	s.grpc = s.operatorService()
	if err := s.dispatch(ctx); err != nil {
		return nil, err
	}
	return s, s.checkLiveness(ctx)
}

// Address is where the server listens.
func (s *Server) Address() string { return s.listener.Addr().String() }

// Serve runs until the context ends, lets running calls finish, and closes the state.
func (s *Server) Serve(ctx context.Context) error {
	group, running := errgroup.WithContext(ctx)
	s.serving = running
	started := []any{"listen", s.Address(), "advertise", s.config.Advertise, "authority", s.authority.Load().Pin()}
	if s.monitor != nil {
		started = append(started, "monitor", s.monitor.Addr().String())
		group.Go(func() error { return s.serveMonitor(running) })
		group.Go(func() error { return s.judgeModels(running) })
		group.Go(func() error { return s.watchCredentials(running) })
	}
	if s.config.RefreshEvery > 0 {
		group.Go(func() error { return s.refreshSources(running) })
	}
	s.log.Info("serving", started...)
	if s.listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		s.log.Info("only this machine can connect; give --listen :" + trust.DefaultPort + " to let others")
	}
	if s.monitor != nil && !s.monitor.Addr().(*net.TCPAddr).IP.IsLoopback() {
		s.log.Warn("anyone who can reach the monitor can read the names and health of all models, applications and sources", "monitor", s.monitor.Addr().String())
	}
	group.Go(func() error { return s.updates.run(s.authored(running, "the agents", "Report")) })
	group.Go(func() error { return s.joins.run(s.authored(running, "the agents", "Join")) })
	group.Go(func() error { return s.repeat(running, s.roundInterval(), s.checkLiveness) })
	group.Go(func() error { return s.repeat(running, dispatchInterval, s.dispatch) })
	group.Go(func() error { return s.repeat(running, control.AuthorityPoll, s.readAuthority) })
	group.Go(func() error {
		if err := s.grpc.Serve(s.listener); !errors.Is(err, grpc.ErrServerStopped) {
			return err
		}
		return nil
	})

	<-running.Done()
	s.log.Info("stopping")
	forceStop := time.AfterFunc(drainTimeout, s.grpc.Stop)
	s.grpc.GracefulStop()
	forceStop.Stop()
	err := group.Wait()
	s.handlers.Wait()
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := s.tracker.Stop(cleanup); err != nil {
		s.log.Warn("cannot record the stop", "error", err)
	}
	return errors.Join(err, s.close())
}

func (s *Server) close() error {
	for _, listener := range []net.Listener{s.listener, s.monitor} {
		if listener != nil {
			_ = listener.Close() // it may be closed already
		}
	}
	s.downloads.close()
	return s.engine.Close()
}

// repeat does some work at intervals. It logs a failure once, however long that lasts.
func (s *Server) repeat(ctx context.Context, interval time.Duration, work func(context.Context) error) error {
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
		bounded, cancel := context.WithTimeout(ctx, api.Timeout)
		err := work(bounded)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			s.log.Error("cannot use the state", "error", err)
		} else if err == nil && failing {
			s.log.Info("the state can be used again")
		}
		failing = err != nil
	}
}

func (s *Server) roundInterval() time.Duration { return s.config.StaleAfter / livenessRounds }

// checkLiveness looks for silent agents.
func (s *Server) checkLiveness(ctx context.Context) error {
	liveness, err := s.tracker.Round(ctx, s.roster.heard())
	if err != nil {
		return err
	}
	s.liveness.Store(&liveness)
	for _, machine := range liveness.NewlyStale {
		s.log.Warn("machine is stale", "machine", machine)
	}
	return nil
}

// authored has the changes under a context entered in the state's log, and in the server's.
func (s *Server) authored(ctx context.Context, who, call string) context.Context {
	return store.WithAuthor(ctx, s.author(who, call))
}

func (s *Server) author(who, call string) store.Author {
	return store.Author{Who: who, Call: call, Logged: func(entry access.Entry) {
		s.metrics.changes.Inc()
		s.log.Info("change", "who", who, "call", call, "what", entry.Summary())
	}}
}
