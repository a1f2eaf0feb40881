//go:build integration && unix

package simulation

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas/maastest"
)

const (
	maasSource, lxdSource = "dc1", "lab"

	// The users of MAAS. It stops nothing that is done with an admin's key.
	berthUser, adminUser, rivalUser = "berth", "admin", "rival"

	// Each member has room for a few instances, so that models compete for it.
	lxdMembers, memberMem = 3, 5 * inventory.GiB
	// gateway is one more member, through which berth reaches the cluster. It stays in service, and takes only what is sent to it.
	gateway = "gateway"
)

// addBackEnds starts MAAS and LXD, each behind the world's gate, and adds them as sources.
func (w *world) addBackEnds() {
	w.maas = maastest.New(w.t, maastest.Fleet(w.enlisted)...)
	options := maastest.Options{Version: pick(w, []string{"3.3.11", "3.6.1"}), Reads: w.rand.IntN(2), Erase: w.chance(25)}
	w.maas.Set(options)
	w.keyUser = pick(w, []string{berthUser, adminUser})
	w.jujuUser = pick(w, []string{w.keyUser, "juju"})
	w.note("MAAS %s, erasing %v; berth is user %s, and Juju is %s", options.Version, options.Erase, w.keyUser, w.jujuUser)
	maasFront := httptest.NewServer(w.gated(w.maas))
	w.t.Cleanup(maasFront.Close)
	w.maasConfig = provider.Source{Name: maasSource, Type: "maas", URL: maasFront.URL + "/MAAS", Key: provider.Secret(w.maas.NewKey(w.keyUser))}

	members := []lxdtest.Member{{Name: gateway, FailureDomain: zoneName(0), Config: map[string]string{"scheduler.instance": "manual"}}}
	w.members[gateway] = member{zone: zoneName(0)}
	for i := range lxdMembers {
		name := fmt.Sprint("lxd", i)
		members = append(members, lxdtest.Member{Name: name, Mem: memberMem, FailureDomain: zoneName(i)})
		w.members[name] = member{zone: zoneName(i)}
	}
	w.lxd = lxdtest.NewCluster(w.t, members...)
	w.launchForeign("theirs")
	dir, err := os.MkdirTemp("", "lxd") // a test's own folder may be too long for a socket's name
	w.must(err)
	socket, err := net.Listen("unix", filepath.Join(dir, "socket"))
	w.must(err)
	lxdFront := &httptest.Server{Listener: socket, Config: &http.Server{Handler: w.gated(w.lxd)}}
	lxdFront.Start()
	w.t.Cleanup(func() {
		lxdFront.Close()
		_ = os.RemoveAll(dir)
	})

	for _, source := range []provider.Source{w.maasConfig, {Name: lxdSource, Type: "lxd", URL: "unix://" + socket.Addr().String()}} {
		_, err := w.local.AddSource(w.t.Context(), source, provider.Operator{})
		w.must(err)
	}
}

// request is one call to a back end, which a fault may fail.
type request struct {
	op string // MAAS's
	// machine is the one that it would take or make, or the first of those that it lists in MAAS.
	machine string
	writes  bool
	// status, if set, is the answer, and the call is not carried out.
	status int
	hangUp bool
}

func parseRequest(r *http.Request) *request {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	form, _ := url.ParseQuery(string(body))
	var post api.InstancesPost
	_ = json.Unmarshal(body, &post) // only LXD's are JSON
	parsed := &request{op: r.URL.Query().Get("op"), writes: r.Method != http.MethodGet}
	if strings.HasSuffix(r.URL.Path, "/machines/") {
		parsed.machine = strings.TrimPrefix(cmp.Or(form.Get("system_id"), r.URL.Query().Get("id")), systemID(""))
	} else if strings.HasSuffix(r.URL.Path, "/instances") {
		parsed.machine = post.Name
	}
	return parsed
}

// gated serves one request at a time, with a fault point before and after it.
func (w *world) gated(backEnd http.Handler) http.Handler {
	return http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		w.counts.add("requests to back ends")
		before := parseRequest(r)
		w.injectFault(before)
		answer := w.serve(backEnd, r, before)
		after := &request{writes: before.writes, hangUp: before.hangUp}
		w.injectFault(after)
		if after.hangUp || after.status != 0 {
			panic(http.ErrAbortHandler)
		}
		maps.Copy(reply.Header(), answer.Header())
		reply.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(reply) // the client may have gone
	})
}

func (w *world) serve(backEnd http.Handler, r *http.Request, parsed *request) *httptest.ResponseRecorder {
	w.gate.Lock()
	defer w.gate.Unlock()
	answer := httptest.NewRecorder()
	switch {
	case parsed.status != 0 || w.outage:
		answer.WriteHeader(cmp.Or(parsed.status, http.StatusInternalServerError))
	case r.Context().Err() == nil && !parsed.hangUp:
		if w.loseRace || w.loseMachine {
			w.interfere(parsed)
		}
		if parsed.writes {
			w.checkWrite(r, parsed.op)
		}
		backEnd.ServeHTTP(answer, r)
		w.updateTenancies()
	}
	return answer
}
