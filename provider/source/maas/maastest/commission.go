package maastest

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"

	"github.com/berth-project/berth/provider/source/maas"
)

// Commission gives the machine a new set of commissioning results: the devices that MAAS takes for GPUs, and the flags
// that lshw shows for its CPU.
func (m *Machine) Commission(flags string, gpus ...maas.Device) {
	m.CommissioningID++
	m.cpuFlags, m.gpus = flags, gpus
}

var nodePath = regexp.MustCompile(`^nodes/([^/]+)/(?:(devices|results/current-commissioning)/)?$`)

// hasNodePath reports whether the server knows a path below nodes/. Devices came with MAAS 3.0.
func (o Options) hasNodePath(path string) bool {
	return nodePath.MatchString(path) && (o.since("3.0") || !strings.HasSuffix(path, "/devices/"))
}

func (s *Server) readNode(method, user string, call Call) reply {
	switch m := s.byID[call.ID]; {
	case method != http.MethodGet:
	case m == nil:
		return reply{http.StatusNotFound, "No Node matches the given query."}
	case call.Op == "node" && m.isController():
		return reply{http.StatusOK, m.asController()} // to any user, since only pools hide a node
	case !m.visibleTo(user):
		return reply{http.StatusForbidden, ""}
	case call.Op == "node":
		return reply{http.StatusOK, m.snapshot()}
	case call.Op == "devices" && call.Query.Get("hardware_type") == "gpu":
		return reply{http.StatusOK, m.gpus}
	case call.Op == "download" && m.CommissioningID == 0:
		return reply{http.StatusBadRequest, `Unknown id "current-commissioning"`}
	case call.Op == "download" && call.Query.Get("filters") == "maas-lshw" && call.Query.Get("output") == "stdout":
		return reply{http.StatusOK, m.lshw()}
	}
	return unrecognised(method, call)
}

// lshw is the output of that commissioning script, cut down to an empty socket and a CPU.
func (m *Machine) lshw() string {
	if m.cpuFlags == "" {
		return ""
	}
	var capabilities strings.Builder
	capabilities.WriteString(`<capability id="fpu_exception" >FPU exceptions reporting</capability><capability id="wp" />`)
	for flag := range strings.FieldsSeq(m.cpuFlags) {
		if flag == "lm" {
			flag = "x86-64"
		}
		fmt.Fprintf(&capabilities, `<capability id="%s" />`, html.EscapeString(flag))
	}
	return `<?xml version="1.0" standalone="yes" ?>
<node id="host" claimed="true" class="system">
 <capabilities><capability id="smp" >Symmetric Multi-Processing</capability></capabilities>
 <node id="core" claimed="true" class="bus">
  <node id="cpu:0" disabled="true" class="processor"><description>CPU [empty]</description></node>
  <node id="cpu:1" claimed="true" class="processor"><capabilities>` + capabilities.String() + `</capabilities></node>
 </node>
</node>`
}
