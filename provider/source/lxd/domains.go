package lxd

import (
	"fmt"

	"github.com/berth-project/berth/inventory"
)

// addDomains gives the members the domains that their cluster groups name. If LXD
// chooses each instance's member, they keep only those that hold on whichever it chooses.
func (d *driver) addDomains(servers []*server, lxdChooses bool) (notices []string) {
	for _, s := range servers {
		notices = append(notices, d.config.DomainTags.Apply(&s.machine)...)
	}
	for _, kind := range inventory.Domains(d.config.DomainTags).Kinds() {
		if !lxdChooses || shareDomain(servers, kind) {
			continue
		}
		for _, s := range servers {
			s.machine.Domains = s.machine.Domains.Without(kind)
		}
		notices = append(notices, fmt.Sprintf("source %s has no %s domains, since LXD chooses each instance's member", d.config.Name, kind))
	}
	return notices
}

// shareDomain reports whether all the members that can take an instance are in one domain of a kind.
func shareDomain(servers []*server, kind inventory.DomainKind) bool {
	domains := map[inventory.Domain]bool{}
	for _, s := range servers {
		if !s.excluded {
			domains[s.machine.Domain(kind).Key()] = true
		}
	}
	return len(domains) <= 1
}
