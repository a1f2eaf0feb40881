//go:build integration && linux

package speed_test

import (
	"strconv"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/store/storetest"
)

// size is a fleet, and a bundle for it of so many applications with so many units each.
type size struct{ machines, applications, units int }

var sizes = []size{{10, 1, 3}, {5000, 10, 100}, {100_000, 100, 100}}

// scene is a state that holds a fleet and one model, and the files that jobs read.
type scene struct {
	newState                      storetest.NewState
	state, fleet, bundle, tooMuch string
}

func newScene(b *testing.B, newState storetest.NewState, size size) *scene {
	s := &scene{
		newState: newState,
		fleet:    rig.Fleet(b, size.machines),
		bundle:   rig.Bundle(b, "web", size.applications, size.units, "cores=8 mem=32G"),
		// One machine in 24 is this large and in this zone.
		tooMuch: rig.Bundle(b, "web", size.applications, size.units, "mem=1T zones=z1"),
	}
	s.state = loadFleet(b, newState(b), s.fleet)
	runBerth(b, 0, "reserve", s.bundle, "--state", s.state, "--model", oldModel)
	return s
}

// BenchmarkJobs times every job, named STORE/MACHINES/WAY/JOB.
func BenchmarkJobs(b *testing.B) {
	for _, store := range rig.Stores {
		b.Run(store.Name, func(b *testing.B) {
			newState := store.Start(b)
			for _, size := range sizes {
				b.Run(strconv.Itoa(size.machines), func(b *testing.B) { newScene(b, newState, size).measureAll(b) })
			}
		})
	}
}

func (s *scene) measureAll(b *testing.B) {
	for _, way := range ways {
		b.Run(way.name, func(b *testing.B) {
			for _, j := range s.jobs() {
				b.Run(j.name, func(b *testing.B) { s.measure(b, way.start(b), &j) })
			}
		})
	}
}

func (s *scene) measure(b *testing.B, w way, j *job) {
	prepare := func() {
		if j.fresh {
			w.use(b, s.newState(b))
		}
		w.takePeak(b)
	}
	if !j.fresh {
		w.use(b, s.state)
	}
	prepare()
	peak := 0
	for b.Loop() {
		w.do(b, j)
		b.StopTimer()
		if peak = max(peak, w.takePeak(b)); j.undo != nil {
			w.do(b, j.undo)
		}
		prepare()
		b.StartTimer()
	}
	if peak > 0 {
		b.ReportMetric(float64(peak)/1024, "peak-MiB")
	}
}
