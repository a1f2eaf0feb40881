package juju

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// route is how a host gets into Juju.
type route struct {
	id        string // the instance id that Juju reports
	placement string // what to ask Juju for; empty if it has the host
	// disks is the application whose unit must ask for the machine, so as to get MAAS's disks.
	disks string
}

var systemIDPattern = regexp.MustCompile(`^[a-z0-9]{6}$`)

func (e *exporter) routes() map[string]route {
	routes := make(map[string]route, len(e.Hosts))
	var zoned, nameOnly, baseless []string
	for i := range e.Hosts {
		h := &e.Hosts[i]
		r := route{id: cmp.Or(h.KnownAs, e.futureID(h))}
		switch address := inventory.ManualHost(r.id); {
		case h.State == provider.Confirmed:
		case address != "":
			r.placement = "ssh:" + cmp.Or(h.SSHUser, "ubuntu") + "@" + address
			if strings.HasPrefix(address, "-") || strings.Contains(address, " ") {
				e.refuse("SSH cannot reach %q by that name: give it an address with berth machines set", h.Machine)
			}
			if h.Address == "" {
				nameOnly = append(nameOnly, h.Machine)
			}
			if h.Zone != "" {
				zoned = append(zoned, h.Machine+" ("+h.Zone+")")
			}
		default:
			if r.placement = "system-id=" + r.id; h.Base == "" {
				baseless = append(baseless, h.Machine)
			}
		}
		routes[h.ID] = r
	}
	e.noticeOf(zoned, "Juju will not know the zones of %s, as it adds them over SSH: berth keeps them, but a charm that reads its zone will find none")
	e.noticeOf(nameOnly, "no address is known for %s, so SSH is given the name")
	e.noticeOf(baseless, "no base is stated for %s, so Juju will install its default, which the charms must support")
	e.routeDisks(routes)
	return routes
}

// futureID is the instance id that Juju will give a host. It can take a MAAS machine only while that is Ready.
func (e *exporter) futureID(h *provider.Host) string {
	m := e.machineOf(h)
	inMAAS := h.InstanceID != "" && (m.Controlled() || systemIDPattern.MatchString(h.InstanceID) && (h.Address == "" || m.Source == Source))
	switch {
	case h.State.WithTool():
	case h.State == provider.Ready:
	case h.State != provider.Reserved || h.Guest != nil:
		e.refuse("host %s (%s) is %s, and does not run yet: berth apply brings it up", h.ID, h.Machine, h.State)
	case inMAAS:
		return h.InstanceID
	}
	return "manual:" + cmp.Or(h.Address, h.Machine)
}

func needsDisks(app *provider.Application) bool {
	for _, storage := range app.Storage {
		if storage.Count > 0 && storage.NeedsDisks() {
			return true
		}
	}
	return false
}

func (e *exporter) routeDisks(routes map[string]route) {
	var late []string
	for _, u := range e.Units {
		if u.Confirmed || u.Host == "" || !needsDisks(e.apps[u.Application()]) {
			continue
		}
		if r := routes[u.Host]; strings.HasPrefix(r.placement, "system-id=") && r.disks == "" && u.Container == "" {
			r.disks = u.Application()
			routes[u.Host] = r
		} else {
			late = append(late, u.Name)
		}
	}
	e.noticeOf(late, "Juju will refuse MAAS's disks to %s: it gives them only to the one unit that it acquires a machine for. "+
		"Name the devices in the charm's options instead, such as osd-devices")
}
