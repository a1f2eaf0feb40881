package lxdtest

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
)

// Memory is what an instance uses unless it is stopped. Its state shows the sum, but its member counts only
// Anonymous as used.
type Memory struct{ Anonymous, Cache inventory.Size }

var idleMemory = Memory{Anonymous: 8 * inventory.MiB}

// SetMemory sets what an instance uses.
func (p *Project) SetMemory(name string, memory Memory) {
	p.server.t.Helper()
	p.withInstance(name, func(i *instance) error {
		i.memory = memory
		return nil
	})
}

// inHostMemory reports whether the instance adds to what its member shows as used. A VM's memory is a shared
// mapping, which the kernel counts as cache.
func (i *instance) inHostMemory() bool {
	return i.status != api.Stopped && i.kind == api.InstanceTypeContainer
}

// getMetrics has only the memory of containers, of one project or of all.
func (s *Server) getMetrics(r *request) reply {
	m, err := s.target(r)
	if err != nil {
		return failure(err)
	}
	project := r.URL.Query().Get("project")
	if !r.client.mayUse(project) {
		return failure(errForbidden)
	}
	var text strings.Builder
	sample := func(metric string, value func(Memory) inventory.Size) {
		fmt.Fprintf(&text, "# TYPE lxd_memory_%s_bytes gauge\n", metric)
		for _, i := range s.instancesOn(m) {
			if i.inHostMemory() && (project == "" || project == i.project.name) {
				fmt.Fprintf(&text, "lxd_memory_%s_bytes{name=%q,project=%q,type=\"container\"} %g\n", metric, i.name, i.project.name, float64(value(i.memory)<<20))
			}
		}
	}
	sample("Active_anon", func(m Memory) inventory.Size { return m.Anonymous / 2 })
	sample("Cached", func(m Memory) inventory.Size { return m.Cache })
	sample("Inactive_anon", func(m Memory) inventory.Size { return m.Anonymous - m.Anonymous/2 })
	sample("Shmem", func(Memory) inventory.Size { return 0 })
	return reply{status: http.StatusOK, text: text.String() + "# EOF\n"}
}
