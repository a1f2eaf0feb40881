package probe

import (
	"os"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// hostFS is where a snap finds the machine's root. Its own root is its base's.
const hostFS = "var/lib/snapd/hostfs"

// OwnSnap is the name under which the agent's snap is installed, if this process runs in it.
// A shell that another snap started, such as an editor's, has snapd's variables too.
func OwnSnap() string {
	if os.Getenv("SNAP_NAME") != "berth-agent" {
		return ""
	}
	return os.Getenv("SNAP_INSTANCE_NAME")
}

// outsideSnap returns a snap's mounts with the machine's root at /.
func (t mountTable) outsideSnap() mountTable {
	for i := range t {
		switch t[i].point {
		case "/":
			t[i].point = ""
		case "/" + hostFS:
			t[i].point = "/"
		}
	}
	return t
}

// snapRelease names the machine's distribution. A snap's os-release is its base's, and the
// machine's needs the system-observe plug, which also shows every process. Ubuntu's lsb-release needs no plug.
func snapRelease(r *reader) (id, version string) {
	release := r.text("etc/lsb-release")
	return strings.ToLower(releaseValue(release, "DISTRIB_ID")), releaseValue(release, "DISTRIB_RELEASE")
}

// snapJujuAgent cannot name the agent: a snap may ask whether the machine has a folder, but not list it.
func snapJujuAgent(r *reader) string {
	if r.exists(hostFS + "/var/lib/juju/agents") {
		return inventory.DetectedJuju
	}
	return ""
}

// inMountedBtrfs checks one device, since a snap may not list the file systems.
func inMountedBtrfs(r *reader, d *blockDevice, udev string) bool {
	return r.exists("sys/fs/btrfs/" + field(udev, "E:ID_FS_UUID", "=") + "/devices/" + d.name)
}
