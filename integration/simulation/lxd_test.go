//go:build integration && unix

package simulation

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/inventory"
)

// lxdMem has room for a dozen instances, so that models compete for it.
const lxdMem = 12 * inventory.GiB

// standIn is one LXD server, as far as berth calls it to make, start and delete instances.
// Every change ends within its request. Like LXD, it lets a client do anything to any instance.
type standIn map[string]*api.InstanceFull

func (l standIn) add(name string, config map[string]string) {
	i := &api.InstanceFull{}
	i.Name, i.Type, i.Architecture, i.Profiles = name, "container", "x86_64", []string{"default"}
	i.Config, i.ExpandedConfig, i.StatusCode = config, config, api.Stopped
	l[name] = i
}

// addForeign starts an instance as another user would, unless the name is taken.
func (l standIn) addForeign(name string) {
	if l[name] == nil {
		l.add(name, map[string]string{"limits.memory": "256MiB"})
		l[name].StatusCode = api.Running
	}
}

func (l standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, body := l.answer(r)
	reply := map[string]any{"type": "sync", "status_code": status, "metadata": body}
	if status != http.StatusOK {
		reply = map[string]any{"type": "error", "error_code": status, "error": http.StatusText(status)}
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // the client may have gone
}

func (l standIn) answer(r *http.Request) (status int, body any) {
	path := strings.TrimPrefix(r.URL.Path, "/1.0")
	if name, found := strings.CutPrefix(path, "/instances/"); found {
		return l.instance(r, name)
	}
	profile := api.Profile{Name: "default", Devices: map[string]map[string]string{"root": {"type": "disk", "path": "/", "pool": "default"}}}
	switch r.Method + " " + path {
	case "GET ":
		body = map[string]any{
			"auth": "trusted", "api_extensions": []string{"projects", "storage", "resources", "instances", "container_full", "instance_all_projects"},
			"environment": map[string]any{"server_name": "lxd0", "kernel_architecture": "x86_64", "server_version": "5.21", "certificate_fingerprint": "0123456789ab"},
		}
	case "GET /projects/default", "GET /operations":
		body = struct{}{}
	case "GET /profiles/default":
		body = profile
	case "GET /profiles":
		body = []api.Profile{profile}
	case "GET /storage-pools":
		body = []api.StoragePool{{Name: "default", Driver: "dir"}}
	case "GET /storage-pools/default/resources":
		body = api.ResourcesStoragePool{Space: api.ResourcesStoragePoolSpace{Total: 1 << 40}}
	case "GET /resources":
		body = api.Resources{CPU: api.ResourcesCPU{Total: 8}, Memory: api.ResourcesMemory{Total: uint64(lxdMem) << 20}}
	case "GET /instances":
		body = slices.Collect(maps.Values(l))
	case "POST /instances":
		var post api.InstancesPost
		if json.NewDecoder(r.Body).Decode(&post) != nil || l[post.Name] != nil {
			return http.StatusConflict, nil
		}
		l.add(post.Name, post.Config)
	default:
		return http.StatusNotFound, nil
	}
	return http.StatusOK, body
}

func (l standIn) instance(r *http.Request, path string) (status int, body any) {
	name, part, _ := strings.Cut(path, "/")
	i := l[name]
	if i == nil {
		return http.StatusNotFound, nil
	}
	var put api.InstanceStatePut
	switch call := r.Method + " " + part; {
	case call == "GET ":
		body = i
	case call == "DELETE " && i.StatusCode == api.Stopped:
		delete(l, name)
	case call != "PUT state" || json.NewDecoder(r.Body).Decode(&put) != nil:
		return http.StatusBadRequest, nil
	case put.Action == "start" && i.StatusCode == api.Stopped:
		i.StatusCode, i.LastUsedAt = api.Running, time.Now()
	case put.Action == "stop" && i.StatusCode == api.Running:
		i.StatusCode = api.Stopped
	default:
		return http.StatusBadRequest, nil
	}
	return http.StatusOK, body
}
