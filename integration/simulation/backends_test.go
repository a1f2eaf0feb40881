//go:build integration && unix

package simulation

import (
	"bytes"
	"cmp"
	"encoding/json"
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

	"github.com/berth-project/berth/profiles/daemon"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/maas"
	"github.com/berth-project/berth/provider/maas/maastest"
)

// The sources, and the other users of MAAS.
const (
	metal, lab  = "dc1", "lab"
	rival, juju = "rival", "juju"
)

// holding is a machine that someone has in a back end.
type holding struct {
	source  string
	berths  bool
	mark    string // of the model, unless MAAS has cleared it
	running bool
}

// addBackEnds starts MAAS and LXD, each behind the world's gate, and adds them as sources.
func (w *world) addBackEnds() {
	w.maas, w.lxd = maastest.New(w.t, maastest.Fleet(maasMachines)...), standIn{}
	w.maas.Set(maastest.Options{Reads: w.rand.IntN(2), Erase: w.rand.IntN(4) == 0})
	w.lxd.addForeign("theirs")
	// MAAS stops nothing that is done with an admin's key.
	key := pick(w, []provider.Secret{maastest.Key, maastest.AdminKey})

	front := httptest.NewServer(w.gated(w.maas))
	w.t.Cleanup(front.Close)
	dir, err := os.MkdirTemp("", "lxd") // a test's own folder may be too long for a socket's name
	w.must(err)
	socket, err := net.Listen("unix", filepath.Join(dir, "socket"))
	w.must(err)
	daemon := &httptest.Server{Listener: socket, Config: &http.Server{Handler: w.gated(w.lxd)}}
	daemon.Start()
	w.t.Cleanup(func() {
		daemon.Close()
		_ = os.RemoveAll(dir)
	})
	for _, source := range []provider.Source{
		{Name: metal, Type: "maas", URL: front.URL + "/MAAS", Key: key},
		{Name: lab, Type: "lxd", URL: "unix://" + socket.Addr().String()},
	} {
		_, err := w.local.AddSource(w.t.Context(), source, provider.Operator{})
		w.must(err)
	}
}

// request is one call to a back end, which a mishap may spoil.
type request struct {
	op      string // MAAS's
	machine string // that it would take or make
	writes  bool
	// status, if set, is the answer, and the call is not carried out.
	status int
	hangUp bool
}

// gated serves one request at a time, with a chance for mishaps before and after it.
func (w *world) gated(backEnd http.Handler) http.Handler {
	return http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		form, _ := url.ParseQuery(string(body))
		var post api.InstancesPost
		_ = json.Unmarshal(body, &post) // only LXD's are JSON
		call := &request{op: r.URL.Query().Get("op"), machine: cmp.Or(post.Name, strings.TrimPrefix(form.Get("system_id"), "id-"))}

		call.writes = r.Method != http.MethodGet
		w.tally.add("requests to back ends")
		w.moment(call)
		answer := httptest.NewRecorder()
		w.gate.Lock()
		if w.ambush && call.machine != "" {
			w.ambush = false
			w.happen("rival moves", call.machine)
			w.take(call.machine, rival)
		}
		if call.status != 0 || w.outage {
			answer.WriteHeader(cmp.Or(call.status, http.StatusInternalServerError))
		} else if r.Context().Err() == nil && !call.hangUp {
			others := w.othersHoldings()
			backEnd.ServeHTTP(answer, r)
			w.checkUntouched(others, r)
		}
		w.gate.Unlock()
		after := &request{writes: call.writes, hangUp: call.hangUp}
		if w.moment(after); after.hangUp || after.status != 0 {
			panic(http.ErrAbortHandler)
		}
		maps.Copy(reply.Header(), answer.Header())
		reply.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(reply) // the client may have gone
	})
}

// holdings lists what anyone has in the back ends, by machine. The caller holds the gate.
func (w *world) holdings() map[string]holding {
	all := map[string]holding{}
	for _, name := range w.nodes {
		if m := w.maas.Machine("id-" + name); m.Owner != "" {
			all[name] = holding{metal, m.Owner != rival && m.Owner != juju, m.Agent, m.Status == maas.StatusDeployed}
		}
	}
	for name, i := range w.lxd {
		mark := daemon.Owner(&i.Instance)
		all[name] = holding{lab, mark != "", mark, i.StatusCode == api.Running}
	}
	return all
}

// take has another user deploy a machine of MAAS if it is Ready, or else make an instance. The caller holds the gate.
func (w *world) take(name, user string) (taken bool) {
	if !strings.HasPrefix(name, "node") {
		w.lxd.addForeign(name)
		return false
	}
	w.maas.Edit("id-"+name, func(m *maastest.Machine) {
		if taken = m.Status == maas.StatusReady; taken {
			m.Take(user, "")
			m.Status, m.OS, m.Series = maas.StatusDeployed, "ubuntu", "noble"
		}
	})
	return taken
}

// wipe frees a machine or deletes an instance, behind berth's back. The caller holds the gate.
func (w *world) wipe(name string) {
	if delete(w.lxd, name); strings.HasPrefix(name, "node") {
		w.maas.Edit("id-"+name, (*maastest.Machine).Free)
	}
}
