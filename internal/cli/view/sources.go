package view

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// Sources lists sources.
func (p *Printer) Sources(sources []provider.Source) {
	list(p, "sources", sources, []string{"SOURCE", "TYPE", "URL", "POOLS", "DOMAIN-TAGS", "MACHINES", "READ"}, func(s provider.Source) []string {
		read := "never"
		if s.Refreshed != 0 {
			read = humanize.Time(s.Refreshed.Std())
		}
		return []string{s.Name, s.Type, s.URL, strings.Join(s.Pools, ","), inventory.Domains(s.DomainTags).String(), strconv.Itoa(s.Machines), read}
	})
}

// Progress prints a progress event on one line.
func (p *Printer) Progress(event provider.Progress) {
	subject := event.ID
	if event.Machine != "" {
		subject = "host " + event.ID + " (" + event.Machine + ")"
	}
	p.Line("%s", strings.Join(slices.DeleteFunc([]string{subject, string(event.State), event.Message}, func(s string) bool { return s == "" }), ": "))
}

// causes shows why hosts and containers have failed or wait, and what the model has yet to give back.
func (p *Printer) causes(plan *provider.Plan) {
	var rows [][]string
	add := func(id, machine string, i *provider.Instance) {
		if i.Cause != "" {
			rows = append(rows, []string{id, machine, string(i.State), i.Cause})
		}
	}
	for _, h := range plan.Hosts {
		add(h.ID, h.Machine, &h.Instance)
	}
	for _, c := range plan.Containers {
		add(c.ID, "", &c.Instance)
	}
	for _, h := range plan.Former {
		add(h.ID+" (former)", h.Machine, &h.Instance)
	}
	p.section("cause", []string{"HOST", "MACHINE", "STATE", "CAUSE"}, rows)
	rows = nil
	for _, u := range plan.Units {
		if u.Cause != "" {
			rows = append(rows, []string{u.Name, string(u.State), u.Cause})
		}
	}
	p.section("cause", []string{"UNIT", "STATE", "CAUSE"}, rows)
}
