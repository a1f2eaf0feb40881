package provider

import "github.com/berth-project/berth/inventory"

// KnownDomains lists the host's domains other than its zone, in the order of their kinds.
// It has one of inventory.KindMachine only if the host is a guest of an LXD member or a VM host.
func (h *Host) KnownDomains() (domains []inventory.Domain) {
	if h.Guest != nil {
		domains = append(domains, h.Domain(inventory.KindMachine))
	}
	for _, kind := range h.Domains.Kinds() {
		if kind != inventory.KindMachine || h.Guest == nil {
			domains = append(domains, h.Domain(kind))
		}
	}
	return domains
}
