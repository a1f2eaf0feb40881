//go:build integration && linux

package speed_test

import (
	"encoding/json/v2"
	"fmt"
	"strconv"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/store/storetest"
)

// size is a fleet, and a bundle for it of so many applications with so many units each.
type size struct{ machines, applications, units int }

var sizes = []size{{10, 1, 3}, {5000, 10, 100}, {10_000, 10, 100}, {100_000, 100, 100}}

// scene is a state that holds a fleet and one model, and the files that jobs read.
type scene struct {
	newState                              storetest.NewState
	state, fleet, bundle, tooMuch, status string
}

func newScene(b *testing.B, newState storetest.NewState, size size) *scene {
	s := &scene{
		newState: newState,
		fleet:    rig.Fleet(b, size.machines),
		bundle:   rig.Bundle(b, "web", size.applications, size.units, "cores=8 mem=32G"),
		// One machine in 24 is this large and in this zone.
		tooMuch: rig.Bundle(b, "web", size.applications, size.units, "mem=1T zones=z1"),
		status:  jujuStatus(b, size),
	}
	s.state = loadFleet(b, newState(b), s.fleet)
	runBerth(b, 0, "reserve", s.bundle, "--state", s.state, "--model", oldModel)
	return s
}

// jujuStatus writes the status of a model that has a machine for each of a size's units.
func jujuStatus(b *testing.B, size size) string {
	type object = map[string]any
	machines, applications := object{}, object{}
	for a := range size.applications {
		units := object{}
		for u := range size.units {
			id := strconv.Itoa(len(machines))
			units[fmt.Sprintf("a%d/%d", a, u)] = object{"machine": id}
			machines[id] = object{
				"instance-id": "id" + id, "hostname": "n" + id, "juju-status": object{"current": "started"},
				"hardware": fmt.Sprintf("arch=amd64 cores=8 mem=32768M availability-zone=z%d", u%3),
			}
		}
		applications[fmt.Sprint("a", a)] = object{"charm": "ubuntu", "units": units}
	}
	text, err := json.Marshal(object{"model": object{"name": "m", "type": "iaas"}, "machines": machines, "applications": applications})
	check(b, err)
	return rig.File(b, string(text))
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
		peak = max(peak, w.takePeak(b))
		if j.undo != nil {
			w.do(b, j.undo)
		}
		prepare()
		b.StartTimer()
	}
	if peak > 0 {
		b.ReportMetric(float64(peak)/1024, "peak-MiB")
	}
}
