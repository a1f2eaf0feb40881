package maastest

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/berth-project/berth/provider/maas"
)

var images = []string{"focal", "jammy", "noble"}

func unrecognised(method string, call Call) reply {
	return reply{http.StatusBadRequest, fmt.Sprintf("Unrecognised signature: method=%s op=%s", method, cmp.Or(call.Query.Get("op"), "None"))}
}

func invalid(field, message string) reply {
	return reply{http.StatusBadRequest, map[string][]string{field: {message}}}
}

func (s *Server) route(method, path, user string, call Call) reply {
	switch method + " " + path + " " + call.Op {
	case "GET users/ whoami":
		return reply{http.StatusOK, map[string]any{"username": user, "is_superuser": user == "admin"}}
	case "GET resourcepools/ ":
		var pools []maas.Named
		for _, name := range s.pools() {
			pools = append(pools, maas.Named{Name: name})
		}
		return reply{http.StatusOK, pools}
	case "GET machines/ list":
		return s.list(user, call.Query)
	case "POST machines/ allocate":
		return s.allocate(user, call.Form)
	}
	action := map[string]func(*Machine, string, url.Values) reply{
		"GET read": s.read, "POST deploy": s.deploy, "POST release": s.release, "POST set_workload_annotations": annotate, "POST set_owner_data": annotate,
	}[method+" "+call.Op]
	switch m := s.byID[call.ID]; {
	case action == nil || !machinePath.MatchString(path):
		return unrecognised(method, call)
	case m == nil:
		return reply{http.StatusNotFound, "No Machine matches the given query."}
	case !m.visibleTo(user) || m.Locked && method == http.MethodPost:
		return reply{http.StatusForbidden, ""}
	default:
		return action(m, user, call.Form)
	}
}

func (m *Machine) visibleTo(user string) bool {
	return m.Owner == "" || m.Owner == user || user == "admin"
}

func (s *Server) pools() []string {
	pools := map[string]bool{"default": true}
	for _, m := range s.machines {
		pools[m.Pool.Name] = true
	}
	return slices.Sorted(maps.Keys(pools))
}

// unknown refuses the keys that the fake does not model, as MAAS does those that it lacks.
func unknown(values url.Values, known ...string) (refusal reply, refused bool) {
	fields := map[string][]string{}
	for key := range values {
		if !slices.Contains(known, key) {
			fields[key] = []string{"No such constraint."}
		}
	}
	return reply{http.StatusBadRequest, fields}, len(fields) > 0
}

func (s *Server) list(user string, query url.Values) reply {
	if refusal, refused := unknown(query, "id", "agent_name", "pool"); refused {
		return refusal
	}
	if pool := query.Get("pool"); query.Has("pool") && !slices.Contains(s.pools(), pool) {
		return invalid("pool", "No such pool(s): "+pool+".")
	}
	matches := func(key, value string) bool { return !query.Has(key) || slices.Contains(query[key], value) }
	listed := []Machine{}
	for _, m := range s.machines {
		if m.visibleTo(user) && matches("id", m.SystemID) && matches("pool", m.Pool.Name) && matches("agent_name", m.Agent) {
			if m.advance(); matches("agent_name", m.Agent) {
				listed = append(listed, m.shown())
			}
		}
	}
	return reply{http.StatusOK, listed}
}

func (s *Server) read(m *Machine, _ string, _ url.Values) reply {
	m.advance()
	return reply{http.StatusOK, m.shown()}
}

func (s *Server) allocate(user string, form url.Values) reply {
	if refusal, refused := unknown(form, "system_id", "agent_name", "comment", "dry_run"); refused {
		return refusal
	}
	id := form.Get("system_id")
	if id == "" {
		return reply{http.StatusInternalServerError, "The fake allocates only by system id."}
	}
	m := s.byID[id]
	if m == nil || m.Status != maas.StatusReady {
		if !s.options.Composes {
			return reply{http.StatusConflict, "No machine with system ID " + id + " available."}
		}
		m = s.add(Ready(fmt.Sprint("composed", len(s.nonces)), "default", 1, 2048))
		m.Pod, m.composed = &maas.Named{Name: "vm-host"}, true
	}
	if form.Get("dry_run") != "true" {
		m.Take(user, form.Get("agent_name"))
	}
	return reply{http.StatusOK, m.shown()}
}

func (s *Server) deploy(m *Machine, user string, form url.Values) reply {
	if m.Status != maas.StatusReady && m.Status != maas.StatusAllocated {
		return reply{http.StatusConflict, fmt.Sprintf("Can't deploy a machine that is in the '%s' state", statusNames[m.Status])}
	}
	series := strings.TrimPrefix(cmp.Or(form.Get("distro_series"), "noble"), "ubuntu/")
	if !slices.Contains(images, series) {
		return invalid("distro_series", fmt.Sprintf("'%s' is not a valid distro_series.", series))
	}
	userData, err := base64.StdEncoding.DecodeString(form.Get("user_data"))
	if err != nil {
		return invalid("user_data", "It is not base64.")
	}
	if m.Status == maas.StatusReady {
		m.Take(user, form.Get("agent_name"))
	}
	m.Status, m.StatusMessage, m.OS, m.Series, m.UserData, m.reads = maas.StatusDeploying, "Deploying", "ubuntu", series, string(userData), s.options.Reads
	m.Deployments++
	return reply{http.StatusOK, m.shown()}
}

func (s *Server) release(m *Machine, _ string, form url.Values) reply {
	switch {
	case m.Status == maas.StatusReady || m.Status == maas.StatusReleasing:
	case m.Status == maas.StatusDiskErasing:
		return reply{http.StatusConflict, "Machine cannot be released in its current state ('Disk erasing')."}
	case m.composed:
		m.Free()
		s.remove(m.SystemID)
	case s.options.Erase || form.Get("erase") == "true":
		m.Status, m.reads = maas.StatusDiskErasing, s.options.Reads
	case s.options.Reads > 0:
		m.Status, m.Agent, m.reads = maas.StatusReleasing, "", s.options.Reads
	default:
		m.Free()
	}
	return reply{http.StatusOK, m.shown()}
}

var annotationKey = regexp.MustCompile(`^[\w.-]+$`)

func annotate(m *Machine, user string, form url.Values) reply {
	if m.Owner != user {
		return reply{http.StatusConflict, "Cannot set workload annotation: it hasn't been acquired."}
	}
	annotations := map[string]string{}
	maps.Copy(annotations, m.Annotations)
	for key := range form {
		if !annotationKey.MatchString(key) {
			return reply{http.StatusInternalServerError, "Invalid character in key name"}
		}
		if annotations[key] = form.Get(key); annotations[key] == "" {
			delete(annotations, key)
		}
	}
	m.Annotations = annotations
	return reply{http.StatusOK, m.shown()}
}
