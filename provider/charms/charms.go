// Package charms holds the few facts about well-known charms that placement needs. Only a charm's own metadata says
// for certain, and berth fetches no charms.
package charms

import (
	"encoding/json/v2"
	"path"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider"
)

// facts is what is known of one charm.
type facts struct {
	subordinate bool
	// storeOnly is set if the facts are those of the old charm store's charm, and Charmhub's of that name is another.
	storeOnly bool
	disks     *diskOption
}

var subordinate = facts{subordinate: true}

// known is the table, by the charm's name.
var known = map[string]facts{
	"ceph":          {disks: &diskOption{name: "osd-devices", storage: "osd-devices", optional: true}},
	"ceph-osd":      {disks: &diskOption{name: "osd-devices", storage: "osd-devices"}},
	"swift-storage": {disks: &diskOption{name: "block-device", storage: "block-devices", byDefault: "sdb"}},

	"lxd": {subordinate: true, storeOnly: true},

	"advanced-routing":            subordinate,
	"barbican-vault":              subordinate,
	"bcache-tuning":               subordinate,
	"calico":                      subordinate,
	"canonical-livepatch":         subordinate,
	"ceilometer-agent":            subordinate,
	"ceph-dashboard":              subordinate,
	"cinder-backup":               subordinate,
	"cinder-ceph":                 subordinate,
	"containerd":                  subordinate,
	"filebeat":                    subordinate,
	"flannel":                     subordinate,
	"grafana-agent":               subordinate,
	"hacluster":                   subordinate,
	"hw-health":                   subordinate,
	"keystone-ldap":               subordinate,
	"landscape-client":            subordinate,
	"lldpd":                       subordinate,
	"logrotated":                  subordinate,
	"logstash-forwarder":          subordinate,
	"mysql-router":                subordinate,
	"neutron-api-odl":             subordinate,
	"neutron-api-plugin-ovn":      subordinate,
	"neutron-openvswitch":         subordinate,
	"nrpe":                        subordinate,
	"nrpe-external-master":        subordinate,
	"ntp":                         subordinate,
	"octavia-dashboard":           subordinate,
	"octavia-diskimage-retrofit":  subordinate,
	"openvswitch-odl":             subordinate,
	"ovn-chassis":                 subordinate,
	"prometheus-libvirt-exporter": subordinate,
	"rsyslog-forwarder":           subordinate,
	"rsyslog-forwarder-ha":        subordinate,
	"sysconfig":                   subordinate,
	"telegraf":                    subordinate,
	"ubuntu-advantage":            subordinate,
}

var revision = lazy.Regexp(`-\d+$`)

// Name gives the name of the charm that a URL or a local path stands for.
func Name(url string) string {
	name := path.Base(url[strings.IndexByte(url, ':')+1:])
	if file, packed := strings.CutSuffix(name, ".charm"); packed {
		// Charmcraft writes NAME_PLATFORM.charm, and no name has an underscore.
		name, _, _ = strings.Cut(file, "_")
	}
	return revision().ReplaceAllString(name, "")
}

// IsPath reports whether Juju takes a charm for a local one.
func IsPath(url string) bool { return strings.HasPrefix(url, ".") || strings.HasPrefix(url, "/") }

func lookUp(url string) facts {
	name := Name(url)
	if IsPath(url) {
		name = strings.TrimPrefix(name, "charm-") // as the repositories are called
	}
	found := known[name]
	if found.storeOnly && !strings.HasPrefix(url, "cs:") {
		return facts{}
	}
	return found
}

// IsSubordinate reports whether a URL or a local path names a charm that is known to be a subordinate.
func IsSubordinate(url string) bool { return lookUp(url).subordinate }

// IsSubordinateIn also knows the subordinates that the last import of a model found.
func IsSubordinateIn(model *provider.Model, app *provider.Application) bool {
	return slices.Contains(model.Deployment.Subordinates, app.Name) || IsSubordinate(URL(app))
}

// URL is an application's charm as its bundle wrote it, or "" if it has none.
func URL(app *provider.Application) string {
	var url string
	if text := app.Kept["charm"]; text != nil {
		_ = json.Unmarshal(text, &url) // anything but a string names no charm
	}
	return url
}
