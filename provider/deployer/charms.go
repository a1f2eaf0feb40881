package deployer

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider/bundle"
)

// charm is what can be told of a service's charm without fetching it.
type charm struct {
	name string
	// found is set if there is a local copy, from which the rest is read.
	found       bool
	subordinate bool
	options     *document.Node
}

var revisionPattern = regexp.MustCompile(`-\d+$`)

func (t *translation) charmOf(service *document.Node) charm {
	written := service.Get("charm")
	url := t.Text(written, "charm")
	location := url[strings.IndexByte(url, ':')+1:]
	c := charm{name: revisionPattern.ReplaceAllString(path.Base(location), "")}
	if strings.HasPrefix(url, "cs:") {
		return c
	}
	dir := location
	if !strings.Contains(location, "/") {
		// juju-deployer's default series is precise.
		dir = filepath.Join(cmp.Or(t.Text(service.Get("series"), "series"), t.series, "precise"), c.name)
	}
	if !filepath.IsAbs(dir) && t.Repository != "" {
		dir, _ = filepath.Abs(filepath.Join(t.Repository, dir))
	}
	read := func(name string) *document.Node {
		file, _, err := document.Beside(written.At, filepath.Join(dir, name))
		if err != nil {
			return nil
		}
		// A charm's own mistakes are for Juju to report.
		if documents, _ := document.Load(file, bundle.MaxFileSize, new(document.Mistakes)); len(documents) > 0 {
			return documents[0]
		}
		return nil
	}
	if metadata := read("metadata.yaml"); metadata != nil {
		c.found, c.options = true, read("config.yaml").Get("options")
		if subordinate := metadata.Get("subordinate"); subordinate != nil {
			c.subordinate = string(subordinate.JSON()) == "true"
		}
	}
	return c
}

// subordinates are well-known subordinate charms. Only a charm's metadata can say
// that it is one, and berth fetches no charms.
var subordinates = []string{
	"canonical-livepatch", "ceilometer-agent", "cinder-backup", "cinder-ceph", "filebeat", "flannel", "hacluster",
	"keystone-ldap", "landscape-client", "lldpd", "logstash-forwarder", "lxd", "mysql-router", "neutron-api-odl",
	"neutron-api-plugin-ovn", "neutron-openvswitch", "nrpe", "nrpe-external-master", "ntp", "openvswitch-odl",
	"ovn-chassis", "rsyslog-forwarder", "rsyslog-forwarder-ha", "telegraf",
}

func isSubordinateName(charm string) bool { return slices.Contains(subordinates, charm) }
