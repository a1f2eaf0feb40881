//go:build linux

package rig

import (
	"fmt"
	"strings"
)

// Listen opens the daemon's API on a loopback port of the host's network.
func (d *LXD) Listen(port int) {
	d.t.Helper()
	d.Address = fmt.Sprint("127.0.0.1:", port)
	d.LXC("config", "set", "core.https_address", d.Address)
}

// Token returns a trust token for one client. The flags are those of lxc config trust add.
func (d *LXD) Token(flags ...string) string {
	d.t.Helper()
	return lastLine(d.LXC(append([]string{"config", "trust", "add", "--name", "berth"}, flags...)...))
}

func lastLine(text string) string { return text[strings.LastIndex(text, "\n")+1:] }

// Cluster starts a member for each failure domain, called m1, m2 and so on. "" leaves a member without one.
func (h *LXDHost) Cluster(domains ...string) []*LXD {
	h.t.Helper()
	members := make([]*LXD, len(domains))
	for i, domain := range domains {
		name, port := fmt.Sprint("m", i+1), 8443+i
		if i == 0 {
			members[0] = h.Start()
			members[0].Listen(port)
			members[0].LXC("cluster", "enable", name)
		} else {
			members[i] = h.start()
			members[i].Address = fmt.Sprint("127.0.0.1:", port)
			token := lastLine(members[0].LXC("cluster", "add", name))
			preseed := fmt.Sprintf("cluster: {enabled: true, server_address: %q, cluster_token: %q}", members[i].Address, token)
			members[i].run(preseed, "lxd", "init", "--preseed")
		}
		members[i].Name = name
		if domain != "" {
			shown := members[0].LXC("cluster", "show", name)
			members[0].run(strings.Replace(shown, "failure_domain: default", "failure_domain: "+domain, 1), "lxc", "cluster", "edit", name)
		}
	}
	// Under a short threshold, one dead member delays the heartbeats so much that LXD shows live ones as offline too.
	members[0].LXC("config", "set", "cluster.offline_threshold=86400")
	return members
}

// ExpireHeartbeat makes the cluster see a killed member as offline, without the wait for its threshold.
func (d *LXD) ExpireHeartbeat(member string) {
	d.t.Helper()
	query := fmt.Sprintf("UPDATE nodes SET heartbeat = '2020-01-01 00:00:00+00:00' WHERE name = '%s'", member)
	Eventually(d.t, "LXD shows "+member+" as offline", func() bool {
		d.run("", "lxd", "sql", "global", query)
		return strings.Contains(d.LXC("cluster", "show", member), "status: Offline")
	})
}
