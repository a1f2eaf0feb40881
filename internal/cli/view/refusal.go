package view

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/provider"
)

// maxReasons limits the reasons printed of each kind. JSON and YAML output has them all.
const maxReasons = 20

// Refusal says why no placement exists.
func (p *Printer) Refusal(r *provider.Refusal) {
	p.Line("No placement exists.")
	printReasons(p, r.Clashes, p.clash)
	printReasons(p, r.Unfit, p.unfit)
	printReasons(p, r.Shortages, p.shortage)
	if r.Conflict != nil {
		p.Line("")
		p.conflict(r.Conflict)
	}
}

func printReasons[T any](p *Printer, reasons []T, write func(T)) {
	for _, reason := range reasons[:min(len(reasons), maxReasons)] {
		p.Line("")
		write(reason)
	}
	if len(reasons) > maxReasons {
		p.Line("\nThere are %d more like these; --format json lists them all.", len(reasons)-maxReasons)
	}
}

func hostList(ids []string) string { return plural(len(ids), "host ", "hosts ") + spelling.And(ids) }

func (p *Printer) clash(c provider.Clash) {
	p.Line("No machine can fill %s, since these cannot all hold:", hostList(c.Hosts))
	for _, ask := range c.Asks {
		if ask.By == provider.TheFleet {
			p.Line("  the fleet has only %s", ask.Constraint)
		} else {
			p.Line("  %s, from %s", ask.Constraint, ask.By)
		}
	}
}

func (p *Printer) unfit(u provider.Unfit) {
	p.Line("Host %s cannot be on %s, which:", u.Host, u.Machine)
	for _, miss := range u.Misses {
		p.Line("  %s", miss)
	}
}

func (p *Printer) shortage(s provider.Shortage) {
	remedies := s.Remedies[:min(len(s.Remedies), maxReasons)]
	for _, remedy := range remedies {
		text := remedy.String()
		// A zone's name keeps its case at the start of a sentence.
		if remedy.Zone == "" {
			text = strings.ToUpper(text[:1]) + text[1:]
		}
		p.Line("%s.", text)
	}
	hosts, where := 0, ""
	for _, d := range s.Demands {
		hosts += len(d.Hosts)
	}
	if len(s.Zones) > 0 {
		where = " in " + spelling.And(s.Zones)
	}
	switch {
	case s.Remedies[0].Room:
		p.Line("  There is room%s for %d of these %s:", where, s.Machines, Count(hosts, "host"))
	case s.Machines == 0:
		p.Line("  No free machine%s fits %s:", where, plural(hosts, "this host", fmt.Sprintf("these %d hosts", hosts)))
	default:
		p.Line("  %d hosts compete for the %s%s that %s:", hosts, Count(s.Machines, "free machine"), where, plural(s.Machines, "fits", "fit"))
	}
	for _, d := range s.Demands[:min(len(s.Demands), maxReasons)] {
		p.Line("    %s (%s): %s", cmp.Or(spelling.And(d.Units), "no units"), hostList(d.Hosts), cmp.Or(d.Constraints, "any machine"))
	}
	if len(s.Policies) > 0 {
		policies := make([]string, len(s.Policies))
		for i, policy := range s.Policies {
			policies[i] = policy.String()
		}
		p.Line("  Kept there by %s.", spelling.And(policies))
	}
	for _, remedy := range remedies {
		p.remedy(remedy, len(s.Remedies) > 1)
	}
}

func (p *Printer) remedy(r provider.Remedy, oneOfSeveral bool) {
	indent := "  "
	if oneOfSeveral && len(r.RuledOut)+len(r.Nearest) > 0 {
		p.Line("  For %s in %s:", cmp.Or(r.Constraints, "any machine"), cmp.Or(r.Zone, provider.TheFleet))
		indent = "    "
	}
	var reasons []string
	for _, out := range r.RuledOut {
		reason := fmt.Sprintf("%s rules out %d", out.Constraint, out.Machines)
		if out.Constraint == provider.Free {
			reason = fmt.Sprintf("%d %s not free", out.Machines, plural(out.Machines, "is", "are"))
		} else if out.Unknown > 0 {
			reason += fmt.Sprintf(" (unknown on %d)", out.Unknown)
		}
		reasons = append(reasons, reason)
	}
	if len(reasons) > 0 {
		p.Line("%sOf the other machines, %s.", indent, strings.Join(reasons, "; "))
	}
	for _, near := range r.Nearest {
		p.Line("%sNear miss: %s.", indent, nearMiss(near))
	}
}

// nearMiss lists every constraint that a machine fails.
func nearMiss(near provider.NearMiss) string {
	misses := make([]string, len(near.Misses))
	for i, miss := range near.Misses {
		misses[i] = miss.String()
	}
	return near.Machine + " " + strings.Join(misses, "; ")
}

func (p *Printer) conflict(c *provider.Conflict) {
	subject := plural(len(c.Policies), "This zone policy cannot hold", "These zone policies cannot hold together")
	if c.NeedsMachines {
		p.Line("%s on the free machines:", subject)
	} else {
		p.Line("%s, however many machines %s zones have:", subject, plural(len(c.Policies), "its", "their"))
	}
	for _, policy := range c.Policies {
		p.Line("  %s: %s on %s, over %s (%s)", policy, Count(policy.Units, "unit"), hostList(policy.Hosts), Count(len(policy.Zones), "zone"), spelling.And(policy.Zones))
	}
	for _, pin := range c.Pinned[:min(len(c.Pinned), maxReasons)] {
		p.Line("  host %s can only be in %s", pin.Host, strings.Join(pin.Zones, " or "))
	}
	if !c.NeedsMachines {
		p.Line("To end this conflict, relax %s, or change the units' hosts, number or zones.", plural(len(c.Policies), "it", "any one of them"))
	}
}
