package view

import (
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
