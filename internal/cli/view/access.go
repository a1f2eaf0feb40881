package view

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/berth-project/berth/provider/control/access"
)

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Tokens lists tokens.
func (p *Printer) Tokens(tokens []access.Token) {
	list(p, "tokens", tokens, []string{"ID", "STATE", "USED", "EXPIRES", "MACHINE", "ZONE", "DOMAINS", "TAGS"}, func(t access.Token) []string {
		return []string{
			t.ID, cmp.Or(t.Spent(time.Now()), "valid"), fmt.Sprintf("%d of %d", t.Used, t.Uses), timestamp(t.Expires),
			t.Machine, t.Zone, t.Domains.String(), strings.Join(t.Tags, ","),
		}
	})
}

// Operators lists who may use a server.
func (p *Printer) Operators(operators []access.Credentials) {
	list(p, "operators", operators, []string{"OPERATOR", "EXPIRES", "ROLE", "MODELS", "POOLS", "ISSUER"}, func(o access.Credentials) []string {
		return []string{o.Name, timestamp(o.Expires), string(o.Role), strings.Join(o.Models, ","), strings.Join(o.Pools, ","), o.Issuer.Name}
	})
}

// Log lists who changed what.
func (p *Printer) Log(entries []access.Entry) {
	list(p, "changes", entries, []string{"TIME", "WHO", "CALL", "WHAT"}, func(e access.Entry) []string {
		return []string{timestamp(e.Time), e.Who, e.Call, e.Summary()}
	})
}
