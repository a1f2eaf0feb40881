package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/berth-project/berth/provider/control/access"
)

const (
	monitorTimeout = 5 * time.Second
	// maxScrapes is how many are answered at once. Further ones get 503.
	maxScrapes = 8
)

type metrics struct {
	registry                     *prometheus.Registry
	heartbeats, reports, changes prometheus.Counter
	expiring                     prometheus.Gauge
	refusals                     *prometheus.CounterVec
	calls                        *prometheus.HistogramVec
	verdicts                     *verdictCollector
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	verdicts := &verdictCollector{models: s.engine}
	registry.MustRegister(verdicts, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	gauge := func(name, help string, read func() int) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	counter := func(name, help string) prometheus.Counter {
		return add.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	gauge("berth_agents", "Machines that have an agent.", func() int { return s.liveness.Load().Agents })
	gauge("berth_agents_stale", "Machines whose agent no server hears.", func() int { return s.liveness.Load().Stale })
	gauge("berth_agents_connected", "Agents connected to this server.", s.roster.size)
	return &metrics{
		registry:   registry,
		verdicts:   verdicts,
		heartbeats: counter("berth_heartbeats_total", "Heartbeats received."),
		reports:    counter("berth_reports_total", "Valid reports received, with or without news."),
		changes:    counter("berth_changes_total", "Transactions entered in the log of changes."),
		expiring:   add.NewGauge(prometheus.GaugeOpts{Name: "berth_credentials_expiring", Help: "Operators whose credentials are near their end."}),
		refusals:   add.NewCounterVec(prometheus.CounterOpts{Name: "berth_refusals_total", Help: "Connections and calls turned away."}, []string{"reason"}),
		calls:      add.NewHistogramVec(prometheus.HistogramOpts{Name: "berth_call_seconds", Help: "How long operators' calls took."}, []string{"call"}),
	}
}

// judgeModels keeps the exported verdicts up to date, until the context ends.
func (s *Server) judgeModels(ctx context.Context) error {
	// A failure that lasts is logged at the next try.
	_ = s.metrics.verdicts.update(ctx)
	return s.repeat(ctx, s.roundInterval(), s.metrics.verdicts.update)
}

// watchCredentials keeps the count of expiring credentials up to date, until the context ends.
func (s *Server) watchCredentials(ctx context.Context) error {
	count := func(ctx context.Context) error {
		all, err := s.control.Credentials(ctx)
		if err == nil {
			s.metrics.expiring.Set(float64(len(slices.DeleteFunc(all, func(c access.Credentials) bool { return !c.Expiring(time.Now()) }))))
		}
		return err
	}
	// A failure that lasts is logged at the next try.
	_ = count(ctx)
	return s.repeat(ctx, s.roundInterval(), count)
}

// serveMonitor serves health and metrics, which name no machine and no person.
func (s *Server) serveMonitor(ctx context.Context) error {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	routes.Handle("GET /healthz", &healthCheck{server: s})
	web := &http.Server{Handler: routes, ReadTimeout: monitorTimeout, WriteTimeout: 2 * monitorTimeout, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	if err := web.Serve(s.monitor); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
