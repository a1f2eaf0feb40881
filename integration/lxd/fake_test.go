//go:build integration

package lxd_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/profiles/daemon"
	"github.com/berth-project/berth/profiles/daemon/lxdtest"
)

// transcript sends requests to a daemon's socket, and keeps of each answer what must be the same for LXD and the fake.
type transcript struct {
	t      *testing.T
	client *http.Client
	lines  []string
}

func newTranscript(t *testing.T, socket string) *transcript {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	return &transcript{t: t, client: &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}, Timeout: 2 * time.Minute}}
}

func (s *transcript) note(format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf(format, args...))
}

func (s *transcript) send(method, path string, body any, etag string) (response api.Response, status int, newETag string) {
	s.t.Helper()
	text, err := json.Marshal(body)
	must(s.t, err)
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://lxd/1.0"+path, bytes.NewReader(text))
	must(s.t, err)
	if etag != "" {
		request.Header.Set("If-Match", etag)
	}
	answer, err := s.client.Do(request)
	must(s.t, err)
	defer answer.Body.Close()
	must(s.t, json.NewDecoder(answer.Body).Decode(&response))
	return response, answer.StatusCode, answer.Header.Get("ETag")
}

// variableText matches the parts of an error that differ from run to run: hashes, addresses and the output of modprobe.
var variableText = regexp.MustCompile(`(?s)[0-9a-f]{64}|: Failed to run: modprobe.*|Post "[^"]*": |to connect to: .*`)

func stable(message string) string { return variableText.ReplaceAllString(message, "") }

// write sends a change, and notes its answer and how its operation ended.
func (s *transcript) write(method, path string, body any, etag string) {
	s.t.Helper()
	response, status, _ := s.send(method, path, body, etag)
	line := fmt.Sprintf("%s %s: %d %s %q", method, path, status, response.Type, stable(response.Error))
	if response.Type == api.AsyncResponse {
		begun, err := response.MetadataAsOperation()
		must(s.t, err)
		response, status, _ = s.send("GET", "/operations/"+begun.ID+"/wait?timeout=60", nil, "")
		ended, err := response.MetadataAsOperation()
		must(s.t, err)
		line += fmt.Sprintf("; %s %v: %d %s %q", begun.Description, begun.Resources["instances"], status, ended.Status, stable(ended.Err))
	}
	s.note("%s", line)
}

// read notes the status of a GET and a summary of what it returned.
func read[T any](s *transcript, path string, summary func(T) any) (value T, etag string) {
	s.t.Helper()
	response, status, etag := s.send("GET", path, nil, "")
	if status != http.StatusOK {
		s.note("GET %s: %d %q", path, status, response.Error)
		return value, ""
	}
	must(s.t, response.MetadataAsStruct(&value))
	s.note("GET %s: %v", stable(path), summary(value))
	return value, etag
}

func whole[T any](value T) any { return value }

func each[T any](summary func(T) any) func([]T) any {
	return func(values []T) any {
		var lines []string
		for _, value := range values {
			lines = append(lines, fmt.Sprint(summary(value)))
		}
		return slices.Sorted(slices.Values(lines))
	}
}

func instanceSummary(i api.InstanceFull) any {
	isVolatile := func(key, _ string) bool {
		return strings.HasPrefix(key, "volatile.") && !slices.Contains([]string{"volatile.evacuate.origin", "volatile.apply_template"}, key)
	}
	config, expanded := maps.Clone(i.Config), maps.Clone(i.ExpandedConfig)
	maps.DeleteFunc(config, isVolatile)
	maps.DeleteFunc(expanded, isVolatile)
	return []any{
		i.Name, i.Project, i.Location, i.Type, i.Description, i.Status, i.StatusCode, i.Profiles, config, expanded, i.Devices, i.ExpandedDevices,
		"has had power", i.Config["volatile.last_state.power"] != "",
		"started", i.LastUsedAt.Unix() > 0, "state", i.State != nil, "unreachable", daemon.Unreachable(&i.Instance),
	}
}

func profileSummary(p api.Profile) any {
	return []any{p.Name, p.Description, p.Config, p.Devices, slices.Sorted(slices.Values(p.UsedBy))}
}

func memberSummary(m api.ClusterMember) any {
	return []any{m.ServerName, m.Status, m.FailureDomain, m.Groups, m.Config, strings.HasPrefix(m.URL, "https://127.0.0.1:")}
}

func serverSummary(s api.Server) any { return []any{s.Auth, s.Environment.ServerClustered} }

func container(name string, profiles ...string) api.InstancesPost {
	return api.InstancesPost{Name: name, Profiles: profiles, Source: api.InstanceSource{Type: api.SourceTypeImage, Alias: rig.LXDImage}}
}

func (s *transcript) setState(name, action string) {
	s.t.Helper()
	s.write("PUT", "/instances/"+name+"/state", api.InstanceStatePut{Action: action, Force: action == "stop", Timeout: -1}, "")
}

func (s *transcript) editInstance(name string, edit func(*api.InstancePut)) {
	s.t.Helper()
	instance, etag := read(s, "/instances/"+name, instanceSummary)
	put := instance.Writable()
	edit(&put)
	s.write("PUT", "/instances/"+name, put, etag)
}

func compareTranscripts(t *testing.T, lxd, fake *transcript) {
	t.Helper()
	if len(lxd.lines) != len(fake.lines) {
		t.Fatalf("LXD gave %d answers, and the fake %d", len(lxd.lines), len(fake.lines))
	}
	for i, want := range lxd.lines {
		if got := fake.lines[i]; got != want {
			t.Errorf("answer %d differs:\n LXD: %s\nfake: %s", i, want, got)
		}
	}
	t.Logf("compared %d answers", len(lxd.lines))
}

func TestFakeAnswersAsAServer(t *testing.T) {
	t.Parallel()
	lxd := rig.NewLXDHost(t).Start()
	lxd.AddBridge()
	fake := lxdtest.New(t, lxdtest.Member{MissingModules: []string{"no_such_module"}})
	fromLXD, fromFake := newTranscript(t, lxd.Socket), newTranscript(t, fake.Socket)
	for _, s := range []*transcript{fromLXD, fromFake} {
		serverScript(s)
		profileScript(s)
		creationScript(s)
		lifecycleScript(s)
	}
	compareTranscripts(t, fromLXD, fromFake)
}

func serverScript(s *transcript) {
	read(s, "", serverSummary)
	for _, name := range []string{"default", "nosuch"} {
		read(s, "/projects/"+name, func(p api.Project) any { return p.Name })
		read(s, "/storage-pools/"+name+"/resources", func(r api.ResourcesStoragePool) any { return r.Space.Total > r.Space.Used })
	}
	read(s, "/resources", func(r api.Resources) any { return r.CPU.Total > 0 && r.Memory.Total > r.Memory.Used })
	read(s, "/storage-pools", whole[[]string])
	read(s, "/storage-pools?recursion=1", each(func(p api.StoragePool) any { return p.Name + " " + p.Driver + " " + p.Status }))
	alias, _ := read(s, "/images/aliases/"+rig.LXDImage, func(a api.ImageAliasesEntry) any { return a.Name + " " + a.Type })
	read(s, "/images/"+alias.Target, func(i api.Image) any { return i.Type })
	read(s, "/images/aliases/ubuntu@24.04", whole[any])
	read(s, "/images/ubuntu@24.04", whole[any])
	read(s, "/operations/nosuch/wait", whole[any])
	read(s, "/operations/nosuch", whole[any])
	read(s, "/instances?recursion=1", whole[any])
	read(s, "/instances?recursion=2&all-projects=true&project=default", whole[any])
}

func profileScript(s *transcript) {
	post := api.ProfilesPost{Name: "a", Description: "first", Config: map[string]string{"user.x": "a", "user.y": "a", "user.empty": ""}}
	read(s, "/profiles/a", profileSummary)
	s.write("PUT", "/profiles/a", post.ProfilePut, "")
	s.write("POST", "/profiles", post, "")
	s.write("POST", "/profiles", post, "")
	_, etag := read(s, "/profiles/a", profileSummary)
	post.Description = "second"
	s.write("PUT", "/profiles/a", post.ProfilePut, etag)
	s.write("PUT", "/profiles/a", post.ProfilePut, etag)
	read(s, "/profiles/a", profileSummary)
	s.write("POST", "/profiles", api.ProfilesPost{Name: "b", Config: map[string]string{"user.y": "b"}}, "")
	s.write("POST", "/profiles", api.ProfilesPost{Name: "bad", Config: map[string]string{"linux.kernel_modules": "no_such_module"}}, "")
	read(s, "/profiles", each(whole[string]))
}

func creationScript(s *transcript) {
	read(s, "/instances/c1", instanceSummary)
	read(s, "/instances/c1/state", whole[any])
	s.setState("c1", "start")
	s.write("DELETE", "/instances/c1", nil, "")

	s.write("POST", "/instances", container("not_a_host"), "")
	s.write("POST", "/instances", container("c1", "default", "nosuch"), "")
	s.write("POST", "/instances", container("c1", "a"), "")
	s.write("POST", "/instances?target=m1", container("c1"), "")
	post := container("c1", "default", "a", "b")
	post.Devices = map[string]map[string]string{"root": {"type": "disk", "path": "/", "pool": "nosuch"}}
	s.write("POST", "/instances", post, "")

	post.Devices["root"]["pool"] = "default"
	post.Description, post.Config = "ours", map[string]string{"user.x": "own", "limits.memory": "128MiB"}
	s.write("POST", "/instances", post, "")
	s.write("POST", "/instances", post, "")
	s.write("POST", "/instances", container("c2", "default", "bad"), "")
	s.write("POST", "/instances", container("c3"), "")
	read(s, "/instances?recursion=1", each(instanceSummary))
	read(s, "/profiles/a", profileSummary)
}

func lifecycleScript(s *transcript) {
	s.setState("c2", "start")
	for _, action := range []string{"stop", "freeze", "start", "start", "unfreeze", "freeze", "start", "unfreeze", "explode"} {
		s.setState("c1", action)
		// A container's memory can read as 0 just after it starts.
		rig.Eventually(s.t, "c1 is stopped or uses memory", func() bool {
			var state api.InstanceState
			response, _, _ := s.send("GET", "/instances/c1/state", nil, "")
			must(s.t, response.MetadataAsStruct(&state))
			return state.StatusCode == api.Stopped || state.Memory.Usage > 0
		})
		read(s, "/instances/c1/state", func(state api.InstanceState) any { return []any{state.Status, state.Memory.Usage > 0} })
	}
	rig.Eventually(s.t, "c1 has an address on the interface that LXD gave it", func() bool {
		var instance api.Instance
		var state api.InstanceState
		for path, into := range map[string]any{"/instances/c1": &instance, "/instances/c1/state": &state} {
			response, _, _ := s.send("GET", path, nil, "")
			must(s.t, response.MetadataAsStruct(into))
		}
		return strings.HasPrefix(daemon.Address(&instance, &state), "10.77.0.")
	})

	instance, stale := read(s, "/instances/c1", instanceSummary)
	s.editInstance("c1", func(put *api.InstancePut) { put.Profiles = []string{"default", "b", "a"} })
	s.write("PUT", "/instances/c1", instance.Writable(), stale)
	s.editInstance("c1", func(put *api.InstancePut) { put.Profiles = append(put.Profiles, "bad") })
	s.editInstance("c1", func(put *api.InstancePut) { put.Profiles = append(put.Profiles, "nosuch") })
	s.write("PUT", "/profiles/b", api.ProfilePut{Config: map[string]string{"linux.kernel_modules": "no_such_module"}}, "")
	read(s, "/profiles/b", profileSummary)
	s.write("PUT", "/profiles/b", api.ProfilePut{Config: map[string]string{"security.protection.delete": "true"}}, "")

	s.write("DELETE", "/instances/c1", nil, "")
	s.setState("c1", "stop")
	s.write("DELETE", "/instances/c1", nil, "")
	s.write("DELETE", "/instances/c3", nil, "")
	read(s, "/instances?recursion=2&all-projects=true", each(instanceSummary))
}

// clusterControl is what happens to a cluster of m1, m2 and m3 outside the calls that berth makes.
type clusterControl struct{ evacuate, restore, kill func(member string) }

func TestFakeAnswersAsACluster(t *testing.T) {
	t.Parallel()
	members := rig.NewLXDHost(t).Cluster("az1", "az2", "")
	first := members[0]
	fromLXD := newTranscript(t, first.Socket)
	clusterScript(fromLXD, clusterControl{
		evacuate: func(name string) { first.LXC("cluster", "evacuate", name, "--force") },
		restore:  func(name string) { first.LXC("cluster", "restore", name, "--force") },
		kill: func(name string) {
			members[slices.IndexFunc(members, func(m *rig.LXD) bool { return m.Name == name })].Kill()
			first.ExpireHeartbeat(name)
		},
	})

	fake := lxdtest.NewCluster(t, lxdtest.Member{FailureDomain: "az1"}, lxdtest.Member{FailureDomain: "az2"}, lxdtest.Member{})
	fake.EditProfile("default", func(p *api.ProfilePut) { delete(p.Devices, "eth0") })
	fromFake := newTranscript(t, fake.Socket)
	clusterScript(fromFake, clusterControl{fake.Evacuate, fake.Restore, func(name string) { fake.SetOffline(name, true) }})
	compareTranscripts(t, fromLXD, fromFake)
}

func clusterScript(s *transcript, control clusterControl) {
	snapshot := func() {
		read(s, "/cluster/members?recursion=1", each(memberSummary))
		read(s, "/instances?recursion=2", each(instanceSummary))
	}
	read(s, "", serverSummary)
	for _, name := range []string{"m2", "nosuch"} {
		read(s, "/cluster/members/"+name, memberSummary)
		read(s, "?target="+name, func(server api.Server) any { return server.Environment.ServerName })
	}
	s.write("POST", "/instances?target=nosuch", container("lost"), "")
	s.write("POST", "/instances?target=m1", container("first"), "")
	// Busybox ignores the signal that asks for a shutdown.
	impatient := map[string]string{"boot.host_shutdown_timeout": "1"}
	movable, tied := container("movable"), container("tied")
	movable.Config, tied.Config = impatient, impatient
	tied.Devices = map[string]map[string]string{"null": {"type": "unix-char", "source": "/dev/null", "path": "/dev/void"}}
	for _, post := range []api.InstancesPost{movable, tied} {
		s.write("POST", "/instances?target=m2", post, "")
		s.setState(post.Name, "start")
	}
	for _, target := range []string{"m1", "m3", "m1"} {
		s.write("POST", "/instances/first?target="+target, api.InstancePost{Name: "first", Migration: true}, "")
	}
	snapshot()

	control.evacuate("m2")
	snapshot()
	s.write("POST", "/instances?target=m2", container("late"), "")
	s.setState("tied", "start")
	control.restore("m2")
	snapshot()

	s.write("POST", "/instances?target=m3", container("stranded"), "")
	control.kill("m3")
	snapshot()
	read(s, "/instances/stranded", instanceSummary)
	read(s, "/resources?target=m3", whole[any])
	s.write("DELETE", "/instances/stranded", nil, "")
	s.write("POST", "/instances?target=m3", container("late"), "")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
