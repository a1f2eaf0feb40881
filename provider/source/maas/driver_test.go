package maas_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
	"github.com/berth-project/berth/provider/source/maas"
	"github.com/berth-project/berth/provider/source/maas/maastest"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func serveTLS(t *testing.T, handler http.Handler) (url, ca string) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func TestConnectNamesTheCause(t *testing.T) {
	fake, ahead, behind := maastest.New(t), maastest.New(t), maastest.New(t)
	ahead.Set(maastest.Options{Skew: time.Hour})
	behind.Set(maastest.Options{Skew: -10 * time.Minute})
	secure, _ := serveTLS(t, fake)
	for name, c := range map[string]struct {
		config provider.Source
		want   string
	}{
		"bad key":       {provider.Source{URL: fake.URL, Key: "consumerOfBerth:tokenOfBerth:secretOfNobody"}, "refused the API key"},
		"not a key":     {provider.Source{URL: fake.URL, Key: "secretOfBerth"}, "CONSUMER:TOKEN:SECRET"},
		"not a URL":     {provider.Source{URL: "maas:5240"}, "not of the form"},
		"password":      {provider.Source{URL: strings.Replace(fake.URL, "//", "//me:secretOfMine@", 1)}, "not of the form"},
		"wrong path":    {provider.Source{URL: fake.URL + "/nosuch"}, "no MAAS API at"},
		"wrong scheme":  {provider.Source{URL: strings.Replace(fake.URL, "http", "https", 1)}, "HTTP response to HTTPS"},
		"not MAAS":      {provider.Source{URL: serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })}, "does not answer as MAAS"},
		"no answer":     {provider.Source{URL: serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })}, "no answer from"},
		"clock behind":  {provider.Source{URL: ahead.URL}, "clock"},
		"clock ahead":   {provider.Source{URL: behind.URL}, "clock"},
		"unknown CA":    {provider.Source{URL: secure}, "--ca-file"},
		"not a CA":      {provider.Source{URL: secure, CA: "text"}, "no certificate"},
		"misspelt pool": {provider.Source{URL: fake.URL, Pools: []string{"defauld"}}, "default"},
		"echoes the key": {provider.Source{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, r.Header.Get("Authorization"), http.StatusBadRequest)
		})}, provider.Redacted},
		"redirect": {provider.Source{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, secure+r.URL.RequestURI(), http.StatusMovedPermanently)
		})}, "redirects to " + secure + "/MAAS,"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.config.Key == "" {
				c.config.Key = maastest.Key
			}
			_, err := maas.Type.Connect(t.Context(), c.config)
			if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, "secretOf") || strings.Contains(text, "tokenOf") {
				t.Errorf("got %q, want %q and no secret", text, c.want)
			}
		})
	}
}

func TestConnectTakesAnyAddressOfMAAS(t *testing.T) {
	root, ca := serveTLS(t, maastest.New(t))
	for _, path := range []string{"", "/", "/maas", "/MAAS/ ", "/MAAS/api/2.0/", "/MAAS/r/machines?status=ready"} {
		got, err := maas.Type.Connect(t.Context(), provider.Source{URL: root + path, Key: " " + maastest.Key + "\r\n", CA: ca, Pools: []string{"Default"}})
		if want := (provider.Source{URL: root + "/MAAS", Key: maastest.Key, CA: ca, Pools: []string{"default"}}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", path, got, err)
		}
	}
}

func open(t *testing.T, url string, pools ...string) source.Driver {
	driver, err := maas.Type.Open(t.Context(), provider.Source{URL: url, Key: maastest.Key, Pools: pools})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(driver.Close)
	return driver
}

func list(t *testing.T, driver source.Driver) (names []string) {
	if _, err := driver.List(t.Context(), func(m inventory.Machine) { names = append(names, m.Name) }); err != nil {
		t.Fatal(err)
	}
	return names
}

func request(id string, base inventory.Base) source.Request {
	return source.Request{Owner: "mark", Stored: &provider.Model{}, Host: provider.Host{InstanceID: id, Base: base}}
}

func TestPoolsBind(t *testing.T) {
	fleet := maastest.Fleet(3)
	fleet[1].Pool.Name, fleet[2].Pool.Name = "batch", "gpu"
	driver := open(t, maastest.New(t, fleet...).URL, "batch", "gpu")
	if got := list(t, driver); !reflect.DeepEqual(got, []string{"node1", "node2"}) {
		t.Errorf("listed %q", got)
	}
	seen, err := driver.Observe(t.Context(), []source.Request{request("id-node0", ""), request("id-node1", "")})
	if err != nil || seen[0].Phase != source.Lost || seen[1].Phase != source.Free {
		t.Errorf("got %+v, %v", seen, err)
	}
}

func TestListThatBreaksOffIsReadAgain(t *testing.T) {
	fake := maastest.New(t, maastest.Fleet(2)...)
	var lists atomic.Int32
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("op") || lists.Add(1) > 1 {
			fake.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Length", "1000")
		fmt.Fprint(w, `[{"system_id": "id-node0", "hostname": "node0"}, {"sys`)
	})
	if got := list(t, open(t, url)); !reflect.DeepEqual(got, []string{"node0", "node1"}) {
		t.Errorf("listed %q", got)
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	fake := maastest.New(t, maastest.Fleet(1)...)
	fake.Inject("list", maastest.NoRack)
	began := time.Now()
	if got := list(t, open(t, fake.URL)); len(got) != 1 || time.Since(began) < time.Second {
		t.Errorf("listed %q after %s", got, time.Since(began))
	}
}

func TestBaseBecomesASeries(t *testing.T) {
	fake := maastest.New(t)
	driver := open(t, fake.URL)
	for base, want := range map[inventory.Base][]string{
		"": nil, "ubuntu@24.04": {"noble"}, "ubuntu@future": {"future"}, "centos@7": {"centos/centos70"}, "custom@rocky9": {"custom/rocky9"},
	} {
		_, err := driver.Start(t.Context(), request("nosuch", base))
		calls := slices.DeleteFunc(fake.Calls(), func(c maastest.Call) bool { return c.Op != "deploy" })
		if got := calls[0].Form["distro_series"]; err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %q, %v", base, got, err)
		}
	}
	if err := driver.Validate(t.Context(), request("id", "ubuntu@99.04")); !strings.Contains(fmt.Sprint(err), "ubuntu@SERIES") {
		t.Errorf("got %v", err)
	}
}
