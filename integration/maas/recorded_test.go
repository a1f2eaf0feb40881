//go:build integration && unix

package maas_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source/maas"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

// exchange is a request to a real MAAS, and its answer.
type exchange struct {
	Note        string            `json:"note"`
	Method      string            `json:"method"`
	Path        string            `json:"path"`
	Query       url.Values        `json:"query"`
	Form        url.Values        `json:"form"`
	Status      int               `json:"status"`
	ContentType string            `json:"content_type"`
	Headers     map[string]string `json:"headers"`
	Body        jsontext.Value    `json:"body"`
	Summary     any               `json:"summary"`
	After       int               `json:"after"`
}

func recorded[T any](t testing.TB, pattern string) (value T) {
	paths, _ := filepath.Glob(filepath.Join(rig.Corpus(t, "maas/recorded"), pattern))
	data, err := os.ReadFile(paths[0])
	storetest.Check(t, err)
	storetest.Check(t, json.Unmarshal(data, &value))
	return value
}

func recordedFleet(t testing.TB) []maastest.Machine {
	fleet, err := maastest.Load(recorded[exchange](t, "07-*").Body)
	storetest.Check(t, err)
	return fleet
}

// served reports whether berth makes such a call, or the fake serves it all the same.
func (x exchange) served() bool {
	only := func(values url.Values, keys ...string) bool {
		for key := range values {
			if !slices.Contains(keys, key) {
				return false
			}
		}
		return true
	}
	path, op := strings.TrimPrefix(x.Path, "/MAAS/api/2.0/"), x.Query.Get("op")
	switch {
	case x.Status == http.StatusNotFound:
		return !strings.Contains(x.Form.Encode(), "space")
	case path == "machines/" && op == "allocate" && x.Method == http.MethodPost:
		return x.Form.Has("system_id") && only(x.Form, "system_id", "agent_name", "dry_run") || strings.Contains(x.Note, "No Authorization")
	case path == "machines/":
		return op == "" && x.Method == http.MethodGet && only(x.Query, "id", "agent_name", "pool") || x.Status == http.StatusBadRequest && bytes.Contains(x.Body, []byte("Unrecognised"))
	case strings.HasPrefix(path, "machines/"):
		return strings.HasSuffix(path, "/") && op != "lock" && op != "unlock"
	}
	return slices.Contains([]string{"version/", "users/", "resourcepools/"}, path) || x.Status == http.StatusUnauthorized
}

func (x exchange) authorization() string {
	key, nonce, stamp, age := maastest.Key, `oauth_nonce="`+rand.Text()+`"`, time.Now().Unix(), int64(0)
	_, _ = fmt.Sscanf(x.Note, "Timestamp %d s old", &age)
	switch note := x.Note; {
	case strings.HasPrefix(note, "No Authorization"):
		return ""
	case strings.HasPrefix(note, "As an admin"):
		key = maastest.AdminKey
	case strings.HasPrefix(note, "Unknown consumer"), strings.HasPrefix(note, "Unknown token"), strings.HasPrefix(note, "Bad key on"):
		key = "no:such:key"
	case strings.HasPrefix(note, "Nonce used"):
		nonce = `oauth_nonce="used"`
	case strings.HasPrefix(note, "Header lacks"):
		nonce = ""
	}
	parts := strings.Split(key, ":")
	return fmt.Sprintf(`OAuth oauth_version="1.0", oauth_signature_method="PLAINTEXT", oauth_consumer_key="%s", oauth_token="%s", `+
		`oauth_signature="%%26%s", oauth_timestamp="%d", %s`, parts[0], parts[1], parts[2], stamp-age, nonce)
}

func (x exchange) send(t *testing.T, server *maastest.Server) (status int, header http.Header, body []byte) {
	// OAuth was recorded on zones/, which berth has no use for.
	address := strings.TrimSuffix(server.URL, "/MAAS") + strings.Replace(x.Path, "zones", "resourcepools", 1) + "?" + x.Query.Encode()
	request, err := http.NewRequestWithContext(t.Context(), x.Method, address, strings.NewReader(x.Form.Encode()))
	storetest.Check(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", x.authorization())
	response, err := http.DefaultClient.Do(request)
	storetest.Check(t, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	storetest.Check(t, err)
	return response.StatusCode, response.Header, body
}

// decodedMachines is what berth reads of the machines in an answer.
func decodedMachines(t *testing.T, body []byte) (machines []any) {
	for m, err := range maas.Machines("the answer", bytes.NewReader(body)) {
		storetest.Check(t, err)
		machine, _ := m.Inventory()
		machine.Address = fmt.Sprint(machine.Address != "")
		machines = append(machines, machine, m.Status, m.StatusName, m.Owner, m.Series, fmt.Sprint(m.Annotations))
	}
	return machines
}

// summary reduces an answer to the form in which cases.json records it.
func summary(t *testing.T, body []byte) any {
	names := []any{}
	for m, err := range maas.Machines("the answer", bytes.NewReader(body)) {
		storetest.Check(t, err)
		names = append(names, m.Hostname)
		if body[0] == '[' {
			continue
		}
		annotations, owner := map[string]any{}, any(nil)
		for key, value := range m.Annotations {
			annotations[key] = value
		}
		if m.Owner != "" {
			owner = m.Owner
		}
		return map[string]any{"hostname": m.Hostname, "status_name": m.StatusName, "owner": owner, "workload_annotations": annotations}
	}
	return names
}

func (x exchange) check(t *testing.T, server *maastest.Server, name string) {
	status, header, body := x.send(t, server)
	kind, _, _ := strings.Cut(x.ContentType, ";")
	var got, want any
	var text string
	switch {
	case status != x.Status || !strings.HasPrefix(header.Get("Content-Type"), kind) || header.Get("Retry-After") != x.Headers["Retry-After"]:
		got, want = fmt.Sprint(status, header, string(body)), fmt.Sprint(x.Status, x.ContentType, x.Headers)
	case x.Summary != nil:
		got, want = summary(t, body), x.Summary
	case status == http.StatusOK && strings.Contains(x.Path, "machines"):
		got, want = decodedMachines(t, body), decodedMachines(t, x.Body)
	case status/100 == 4 && kind == "text/plain" && json.Unmarshal(x.Body, &text) == nil:
		got, want = string(body), text
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s (%s %s %v %s):\n got %v\nwant %v", name, x.Method, x.Path, x.Query, x.Note, got, want)
	}
}

func TestFakeAnswersAsRecorded(t *testing.T) {
	const small, medium, large = "sncqcg", "xygx4e", "kke46d"
	server := maastest.New(t, recordedFleet(t)...)
	exchange{Method: http.MethodGet, Path: "/MAAS/api/2.0/resourcepools/", Note: "Nonce used"}.send(t, server)
	edit := func(id string, edit func(*maastest.Machine)) func() { return func() { server.Edit(id, edit) } }
	refuse := func(op, file string) func() {
		return func() {
			x, text := recorded[exchange](t, file), ""
			storetest.Check(t, json.Unmarshal(x.Body, &text))
			server.Inject(op, maastest.Fault{Status: x.Status, RetryAfter: x.Headers["Retry-After"], Body: text})
		}
	}
	// What happened outside the API, or through calls that berth never makes, ahead of an exchange.
	before := map[string]func(){
		"16": edit(small, func(m *maastest.Machine) { m.Take("berth", "") }),
		"19": edit(medium, func(m *maastest.Machine) { m.Take("berth", "berth-model-2") }),
		"23": refuse("deploy", "23-*"),
		"24": func() { server.Set(maastest.Options{Reads: 1000}) },
		"25": edit(large, (*maastest.Machine).Finish),
		"26": func() { server.Set(maastest.Options{}) },
		"27": edit(large, func(m *maastest.Machine) { m.Failure = "timed out"; m.Finish() }),
		"29": edit(large, (*maastest.Machine).Free),
		"30": func() { server.Set(maastest.Options{Reads: 1000}) },
		"32": refuse("release", "32-*"),
		"34": refuse("allocate", "34-*"),

		"case 94": edit(large, func(m *maastest.Machine) { m.Locked = true }),
		"case 96": edit(large, func(m *maastest.Machine) { m.Locked = false }),
		"case 99": func() { server.Set(maastest.Options{Reads: 1000}) },
	}
	checked := 0
	play := func(x exchange, name string) {
		if prepare := before[name]; prepare != nil {
			prepare()
		}
		if x.served() || name == "34" {
			x.check(t, server, name)
			checked++
		}
	}
	cases := recorded[[]exchange](t, "cases.json")
	for number := 1; number <= 34; number++ {
		name := fmt.Sprintf("%02d", number)
		play(recorded[exchange](t, name+"-*"), name)
		for i, x := range cases {
			if x.After == number {
				play(x, fmt.Sprint("case ", i))
			}
		}
	}
	storetest.Equal(t, checked, 70)
}

func TestRecordedSmallMachineMeetsItsOwnSize(t *testing.T) {
	server, o := maastest.New(t, recordedFleet(t)...), newOperator(t)
	// The recorded machines have manual power, so someone must power this one on.
	server.Set(maastest.Options{After: func(c maastest.Call) {
		if c.Op == "deploy" {
			server.Edit(c.ID, (*maastest.Machine).Finish)
		}
	}})
	o.run(0, "", o.addSource(server.URL)...)
	plan := o.plan("apply", o.file("applications: {web: {charm: web, num_units: 1, constraints: cores=1 mem=8G}}"), "--deployer", "berth")
	storetest.Equal(t, server.Held("berth"), map[string]string{"small": "Deployed"})
	storetest.Equal(t, plan.Hosts[0].State, provider.Ready)
}
