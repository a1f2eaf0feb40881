package lxd

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/agent/probe"
	"github.com/berth-project/berth/profiles/daemon"
)

// localFeatures probes this machine if the daemon at a URL runs on it. A Unix socket is no proof of that, since
// ssh can forward one, so the socket must lie in the daemon's state folder and the kernels must match.
func localFeatures(url string, server *api.Server) []string {
	socket, local := strings.CutPrefix(url, daemon.UnixScheme)
	if !local {
		return nil
	}
	socket, linkErr := filepath.EvalSymlinks(socket)
	_, folderErr := os.Stat(filepath.Join(filepath.Dir(socket), "server.crt"))
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	if linkErr != nil || folderErr != nil || strings.TrimSpace(string(release)) != server.Environment.KernelVersion {
		return nil
	}
	return probe.Live().Probe().Features
}
