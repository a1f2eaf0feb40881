package lxd

import (
	"slices"
	"strconv"

	lxd "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/document/lazy"
)

// instanceKey names an instance in any project.
type instanceKey struct{ project, name string }

var (
	memorySample = lazy.Regexp(`(?m)^lxd_memory_(Active_anon|Inactive_anon|Shmem)_bytes\{(.*)\} (\S+)$`)
	sampleLabel  = lazy.Regexp(`(\w+)="([^"]*)"`)
)

// readAnonymousMemory gives, in bytes, how much each of a server's containers adds to the memory that the server
// shows as used.
//
// An instance's state will not do, since it includes page cache, and the server's figure does not. A VM adds nothing:
// its memory is a shared mapping, which the kernel counts as cache. If LXD refuses its metrics the result is
// empty, and the server's room errs on the low side.
func readAnonymousMemory(client lxd.InstanceServer, instances []*api.InstanceFull) map[instanceKey]int64 {
	if !slices.ContainsFunc(instances, func(i *api.InstanceFull) bool { return i.IsActive() }) {
		return nil
	}
	text, err := client.UseProject("").GetMetrics()
	if err != nil {
		text, _ = client.GetMetrics() // a restricted certificate may read only its own project's
	}
	return parseAnonymousMemory(text)
}

func parseAnonymousMemory(metrics string) map[instanceKey]int64 {
	anonymous := map[instanceKey]int64{}
	for _, sample := range memorySample().FindAllStringSubmatch(metrics, -1) {
		labels := map[string]string{}
		for _, label := range sampleLabel().FindAllStringSubmatch(sample[2], -1) {
			labels[label[1]] = label[2]
		}
		value, err := strconv.ParseFloat(sample[3], 64)
		if err != nil || labels["type"] != string(api.InstanceTypeContainer) {
			continue
		}
		// Shared memory is on the kernel's anonymous lists, but counts as cache.
		if sample[1] == "Shmem" {
			value = -value
		}
		anonymous[instanceKey{labels["project"], labels["name"]}] += int64(value)
	}
	return anonymous
}
