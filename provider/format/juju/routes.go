package juju

import (
	"cmp"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout/jujumodel"
)

// route is how a host gets into Juju.
type route struct {
	instanceID string // the instance id that Juju reports
	placement  string // what to ask Juju for; empty if it has the host
	// diskApplication, if set, is the application whose add-unit must acquire the machine, so that it gets MAAS's disks.
	diskApplication string
}

// routes are those of the script, which can also have Juju acquire a machine for a unit.
func (e *exporter) routes() map[string]route {
	routes := e.hostRoutes()
	e.routeDisks(routes)
	return routes
}

func (e *exporter) hostRoutes() map[string]route {
	routes := make(map[string]route, len(e.Hosts))
	var withZone, noAddress, noBase []string
	for i := range e.Hosts {
		h := &e.Hosts[i]
		r := route{instanceID: cmp.Or(h.KnownAs, e.predictInstanceID(h))}
		switch address := inventory.ManualHost(r.instanceID); {
		case h.State == provider.Confirmed:
		case address != "":
			r.placement = "ssh:" + cmp.Or(h.SSHUser, "ubuntu") + "@" + address
			if strings.HasPrefix(address, "-") || strings.Contains(address, " ") {
				e.addMistake("SSH cannot reach %q by that name: give it an address with berth machines set", h.Machine)
			}
			if h.Address == "" {
				noAddress = append(noAddress, h.Machine)
			}
			if h.Zone != "" {
				withZone = append(withZone, h.Machine+" ("+h.Zone+")")
			}
		default:
			r.placement = "system-id=" + r.instanceID
			if h.Base == "" {
				noBase = append(noBase, h.Machine)
			}
		}
		routes[h.ID] = r
	}
	e.noticeAbout(withZone, "Juju will not know the zones of %s, as it adds them over SSH: berth keeps them, but a charm that reads its zone will find none")
	e.noticeAbout(noAddress, "no address is known for %s, so SSH is given the name")
	e.noticeAbout(noBase, "no base is stated for %s, so each gets the one that Juju chooses for its charms")
	return routes
}

// predictInstanceID returns the instance id that Juju will report for a host.
// Juju can acquire a MAAS machine only while that is Ready, and adds any other over SSH.
func (e *exporter) predictInstanceID(h *provider.Host) string {
	switch {
	case h.State.WithTool():
	case h.State == provider.Ready:
	case h.State != provider.Reserved || h.Guest != nil:
		e.addMistake("host %s (%s) is %s, and does not run yet: berth apply brings it up", h.ID, h.Machine, h.State)
	case SystemID(h, e.machineOf(h)) != "":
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
	var refused, atRisk []string
	for _, u := range e.Units {
		if u.Confirmed || u.Host == "" || !needsDisks(e.apps[u.Application()]) {
			continue
		}
		if r := routes[u.Host]; strings.HasPrefix(r.placement, "system-id=") && r.diskApplication == "" && u.Container == "" {
			r.diskApplication = u.Application()
			routes[u.Host] = r
		} else if namesMAASPool(e.apps[u.Application()]) {
			refused = append(refused, u.Name)
		} else {
			atRisk = append(atRisk, u.Name)
		}
	}
	const reason = "it gives them only to the one unit that it acquires a machine for. Name the devices in the charm's options instead, such as osd-devices"
	if len(refused) > 0 {
		e.refuse("Juju will refuse MAAS's disks to %s: "+reason, jujumodel.ListNames(refused))
	}
	e.noticeAbout(atRisk, "if their storage comes from MAAS, Juju will refuse MAAS's disks to %s: "+reason)
}

// namesMAASPool reports whether some storage is sure to come from MAAS. Only Juju's model knows what is behind another pool, or the default one.
func namesMAASPool(app *provider.Application) bool {
	for _, storage := range app.Storage {
		if storage.Count > 0 && storage.Pool == "maas" {
			return true
		}
	}
	return false
}
