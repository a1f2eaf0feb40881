package server

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/health"
	"github.com/berth-project/berth/provider/layout"
)

func newDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	verdictsAge = newDesc("berth_verdicts_age_seconds", "How long ago this server last judged all the models.")

	modelOK        = newDesc("berth_model_ok", "1 if nothing is down, taken, unfit or lost, every hard policy is met, and every source could be read.", "model")
	hostsDown      = newDesc("berth_model_hosts_down", "Hosts that are down.", "model")
	hostsTaken     = newDesc("berth_model_hosts_taken", "Hosts whose machines someone else has.", "model")
	hostsUnfit     = newDesc("berth_model_hosts_unfit", "Hosts whose machines no longer meet what they were chosen for.", "model")
	containersDown = newDesc("berth_model_containers_down", "Containers that are down on a host that is not.", "model")

	unitsInAll   = newDesc("berth_application_units", "Units, lost or not.", "model", "application")
	unitsLost    = newDesc("berth_application_units_lost", "Units that are down, or on a host that is down or taken.", "model", "application")
	majorityLost = newDesc("berth_application_majority_lost", "1 if half or more of the units are lost.", "model", "application")
	risks        = newDesc("berth_application_risks", "Zones, hosts and other domains whose failure alone would take its majority or its last units, or more than its max-unavailable.", "model", "application")
	policyUnmet  = newDesc("berth_application_policy_unmet", "1 if the units do not lie as a hard policy asks.", "model", "application")

	domainsUnknown = newDesc("berth_model_hosts_domain_unknown", "Hosts with units whose domain of this kind is unknown, so that risks may be missed.", "model", "kind")

	sourceAge    = newDesc("berth_source_age_seconds", "How long ago a source of the model's hosts was last read.", "model", "source")
	sourceFailed = newDesc("berth_source_read_failed", "1 if the last attempt to read a source of the model's hosts failed.", "model", "source")
)

// verdictCollector exports the models' verdicts. Only update reads the state, so a scrape costs the state nothing.
type verdictCollector struct {
	models provider.Models
	latest atomic.Pointer[verdictSamples] // nil while the state cannot be read
}

type verdictSamples struct {
	gauges []prometheus.Metric
	ages   []ageSample
}

// ageSample becomes a gauge only when it is scraped, since its value goes on growing.
type ageSample struct {
	desc   *prometheus.Desc
	since  time.Time
	labels []string
}

// Describe sends nothing, which registers the collector as one whose series come and go.
func (*verdictCollector) Describe(chan<- *prometheus.Desc) {}

func (c *verdictCollector) Collect(out chan<- prometheus.Metric) {
	samples := c.latest.Load()
	if samples == nil {
		return
	}
	for _, gauge := range samples.gauges {
		out <- gauge
	}
	for _, age := range samples.ages {
		out <- prometheus.MustNewConstMetric(age.desc, prometheus.GaugeValue, max(0, time.Since(age.since).Seconds()), age.labels...)
	}
}

// update judges every model. It never leaves an earlier verdict standing for one that it could not judge.
func (c *verdictCollector) update(ctx context.Context) error {
	samples := &verdictSamples{ages: []ageSample{{desc: verdictsAge, since: time.Now()}}}
	models, err := c.models.Models(ctx)
	if err != nil {
		c.latest.Store(nil)
		return err
	}
	var failures []error
	for _, model := range models {
		switch status, err := c.models.Status(ctx, model.Name); {
		case errors.Is(err, provider.ErrNotFound): // destroyed meanwhile
		case err != nil:
			samples.add(modelOK, 0, model.Name)
			failures = append(failures, err)
		default:
			samples.addModel(status)
			samples.addApplications(status)
		}
	}
	c.latest.Store(samples)
	return errors.Join(failures...)
}

func (s *verdictSamples) add(desc *prometheus.Desc, value int, labels ...string) {
	s.gauges = append(s.gauges, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...))
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (s *verdictSamples) addModel(status *provider.Plan) {
	model, verdict := status.Name, status.Verdict
	down, hosts := layout.SetOf(verdict.Down), 0
	for i := range status.Hosts {
		hosts += oneIf(down[status.Hosts[i].ID])
	}
	s.add(modelOK, oneIf(verdict.AllClear()), model)
	s.add(hostsDown, hosts, model)
	s.add(containersDown, len(verdict.Down)-hosts, model)
	s.add(hostsTaken, len(verdict.Taken), model)
	s.add(hostsUnfit, len(verdict.Unfit), model)
	for _, unknown := range verdict.Unknown {
		s.add(domainsUnknown, len(unknown.Hosts), model, string(unknown.Kind))
	}
	for _, e := range verdict.Evidence {
		s.add(sourceFailed, oneIf(e.Failure != ""), model, e.Source)
		if e.Read != 0 {
			s.ages = append(s.ages, ageSample{sourceAge, e.Read.Std(), []string{model, e.Source}})
		}
	}
}

func (s *verdictSamples) addApplications(status *provider.Plan) {
	units, riskCounts := map[string]int{}, map[string]int{}
	for i := range status.Units {
		units[status.Units[i].Application()]++
	}
	for _, risk := range health.RisksAhead(status) {
		riskCounts[risk.Application]++
	}
	degraded := map[string]provider.Degraded{}
	for _, d := range status.Verdict.Degraded {
		degraded[d.Application] = d
	}
	for name, count := range units {
		s.add(unitsInAll, count, status.Name, name)
		s.add(unitsLost, len(degraded[name].Down), status.Name, name)
		lost := len(degraded[name].Down)
		s.add(majorityLost, oneIf(lost > 0 && 2*lost >= degraded[name].Units), status.Name, name)
		s.add(risks, riskCounts[name], status.Name, name)
		s.add(policyUnmet, oneIf(slices.Contains(status.Verdict.Unmet, name)), status.Name, name)
	}
}
