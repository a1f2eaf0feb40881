package maastest

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/provider/source/maas"
)

func unrecognised(method string, call Call) reply {
	return reply{http.StatusBadRequest, fmt.Sprintf("Unrecognised signature: method=%s op=%s", method, cmp.Or(call.Query.Get("op"), "None"))}
}

func invalid(field, message string) reply {
	return reply{http.StatusBadRequest, map[string][]string{field: {message}}}
}

func (s *Server) route(method, path, user string, call Call) reply {
	if nodePath.MatchString(path) {
		return s.readNode(method, user, call)
	}
	switch method + " " + path + " " + call.Op {
	case "GET users/ whoami":
		return reply{http.StatusOK, map[string]any{"username": user, "is_superuser": isAdmin(user)}}
	case "GET resourcepools/ ":
		var pools []maas.Named
		for _, name := range s.pools() {
			pools = append(pools, maas.Named{Name: name})
		}
		return reply{http.StatusOK, pools}
	case "GET pods/ pods":
		return reply{http.StatusOK, s.options.VMHosts}
	case "GET boot-resources/ images":
		return reply{http.StatusOK, s.options.images()}
	case "GET maas/ get_config":
		value := map[string]string{"default_osystem": "ubuntu", "default_distro_series": defaultSeries}[call.Query.Get("name")]
		return reply{http.StatusOK, jsontext.Value(strconv.Quote(value))}
	case "GET machines/ list":
		return s.list(user, call.Query)
	case "GET events/ query":
		return s.queryEvents(user, call.Query)
	case "POST machines/ allocate":
		return s.allocate(user, call.Form)
	}
	action := map[string]func(*Machine, string, url.Values) reply{
		"GET read": s.read, "POST deploy": s.deploy, "POST release": s.release, "POST set_workload_annotations": annotate, "POST set_owner_data": annotate,
	}[method+" "+call.Op]
	switch m := s.byID[call.ID]; {
	case action == nil || call.Op == "set_workload_annotations" && !s.options.since("3.0") || !machinePath.MatchString(path):
		return unrecognised(method, call)
	case m == nil || m.isController():
		return reply{http.StatusNotFound, "No Machine matches the given query."}
	case !m.visibleTo(user) || m.Locked && method == http.MethodPost:
		return reply{http.StatusForbidden, ""}
	default:
		return action(m, user, call.Form)
	}
}

func (m *Machine) visibleTo(user string) bool {
	return m.Owner == "" || m.Owner == user || isAdmin(user)
}

func (s *Server) pools() []string {
	pools := map[string]bool{"default": true}
	for _, m := range s.machines {
		pools[m.Pool.Name] = true
	}
	return slices.Sorted(maps.Keys(pools))
}

// refuseUnknownKeys refuses the keys that the fake does not model, as MAAS does those that it lacks.
func refuseUnknownKeys(values url.Values, known ...string) (refusal reply, refused bool) {
	fields := map[string][]string{}
	for key := range values {
		if !slices.Contains(known, key) {
			fields[key] = []string{"No such constraint."}
		}
	}
	return reply{http.StatusBadRequest, fields}, len(fields) > 0
}

func (s *Server) list(user string, query url.Values) reply {
	if refusal, refused := refuseUnknownKeys(query, "id", "agent_name", "pool"); refused {
		return refusal
	}
	if pool := query.Get("pool"); query.Has("pool") && !slices.Contains(s.pools(), pool) {
		return invalid("pool", "No such pool(s): "+pool+".")
	}
	matches := func(key, value string) bool { return !query.Has(key) || slices.Contains(query[key], value) }
	listed := []Machine{}
	for _, m := range s.machines {
		if !m.isController() && m.visibleTo(user) && matches("id", m.SystemID) && matches("pool", m.Pool.Name) && matches("agent_name", m.Agent) {
			m.advance()
			if matches("agent_name", m.Agent) {
				listed = append(listed, m.snapshot())
			}
		}
	}
	return reply{http.StatusOK, listed}
}

func (s *Server) read(m *Machine, _ string, _ url.Values) reply {
	m.advance()
	return reply{http.StatusOK, m.snapshot()}
}

func (s *Server) allocate(user string, form url.Values) reply {
	if refusal, refused := refuseUnknownKeys(form, "system_id", "agent_name", "comment", "dry_run"); refused {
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
		m.acquire(user, form.Get("agent_name"), form.Get("comment"))
	}
	return reply{http.StatusOK, m.snapshot()}
}

func (s *Server) release(m *Machine, user string, form url.Values) reply {
	if m.Status == maas.StatusReady || m.Status == maas.StatusReleasing {
		return reply{http.StatusOK, m.snapshot()}
	}
	if !slices.Contains(releasable, m.Status) {
		return reply{http.StatusConflict, fmt.Sprintf("Machine cannot be released in its current state ('%s').", statusNames[m.Status])}
	}
	m.reads = s.options.Reads
	if !m.composed && (s.options.Erase || form.Get("erase") == "true") {
		m.log("User erasing disk", user, form.Get("comment"))
		m.Status, m.Erased = maas.StatusDiskErasing, "full"
		// Before 3.5, each of these is true unless it is given.
		for _, way := range []string{"quick", "secure"} {
			if form.Get(way+"_erase") == "true" || !form.Has(way+"_erase") && !s.options.since("3.5") {
				m.Erased = way
			}
		}
		return reply{http.StatusOK, m.snapshot()}
	}
	m.log("User releasing node", user, form.Get("comment"))
	switch {
	case m.composed:
		m.Free()
		s.remove(m.SystemID)
	case s.options.Reads > 0 || m.FailsRelease:
		m.beginRelease()
	default:
		m.Free()
	}
	return reply{http.StatusOK, m.snapshot()}
}

// releaseWithoutRack is a release that MAAS commits, and of which it then takes back only the status.
func (m *Machine) releaseWithoutRack(user string, form url.Values) {
	if status := m.Status; m.visibleTo(user) && slices.Contains(releasable, status) {
		m.log("User releasing node", user, form.Get("comment"))
		m.beginRelease()
		m.Status = status
	}
}

// queryEvents lists one machine's events, newest first. Users' requests are at the level DEBUG.
func (s *Server) queryEvents(user string, query url.Values) reply {
	limit, _ := strconv.Atoi(cmp.Or(query.Get("limit"), "100"))
	if limit > 1000 {
		return reply{http.StatusBadRequest, fmt.Sprintf("Requested number of events %d is greater than limit: 1000", limit)}
	}
	before, _ := strconv.Atoi(query.Get("before"))
	events := []maas.Event{}
	if m := s.byID[query.Get("id")]; m != nil && m.visibleTo(user) {
		for _, event := range slices.Backward(m.events) {
			inLevel := query.Get("level") == "DEBUG" || !strings.HasPrefix(event.Type, "User ")
			if inLevel && len(events) < limit && (before == 0 || event.ID < before) {
				events = append(events, event)
			}
		}
	}
	return reply{http.StatusOK, map[string]any{"count": len(events), "events": events}}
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
		annotations[key] = form.Get(key)
		if annotations[key] == "" {
			delete(annotations, key)
		}
	}
	m.Annotations = annotations
	return reply{http.StatusOK, m.snapshot()}
}
