package allowance

import (
	"cmp"
	"strings"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/charms"
)

// cephMonitors names the monitor of each ceph-osd application that is related to one.
func cephMonitors(model *provider.Model) map[string]string {
	if len(model.Relations) == 0 {
		return nil
	}
	charmOf := make(map[string]string, len(model.Applications))
	for i := range model.Applications {
		app := &model.Applications[i]
		// A local charm is often called as its repository is.
		charmOf[app.Name] = strings.TrimPrefix(charms.Name(cmp.Or(charms.URL(app), app.Name)), "charm-")
	}
	monitors := map[string]string{}
	for _, relation := range model.Relations {
		for side := range relation {
			// An application may be named MODEL:NAME.
			osd, osdEndpoint, _ := strings.CutLast(relation[side], ":")
			other, otherEndpoint, _ := strings.CutLast(relation[1-side], ":")
			// Only the endpoints show that another model's offer is a monitor.
			isMonitor := charmOf[other] == "ceph-mon" || osdEndpoint == "mon" || otherEndpoint == "osd"
			if charmOf[osd] == "ceph-osd" && isMonitor {
				monitors[osd] = other
			}
		}
	}
	return monitors
}
