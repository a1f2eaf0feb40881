package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth-project/berth/provider/control/access"
)

// Timestamp spells a time in UTC.
func Timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Tokens lists tokens.
func (p *Printer) Tokens(tokens []access.Token) {
	list(p, "tokens", tokens, []string{"ID", "STATE", "USED", "EXPIRES", "MACHINE", "ZONE", "DOMAINS", "TAGS"}, func(t access.Token) []string {
		return []string{
			t.ID, cmp.Or(t.Spent(time.Now()), "valid"), fmt.Sprintf("%d of %d", t.Used, t.Uses), Timestamp(t.Expires),
			t.Machine, t.Zone, t.Domains.String(), strings.Join(t.Tags, ","),
		}
	})
}

// Operators lists who may use a server.
func (p *Printer) Operators(operators []access.Credentials) {
	headings := []string{"OPERATOR", "EXPIRES", "STATE", "RENEWABLE", "ROLE", "MODELS", "POOLS", "ISSUER"}
	list(p, "operators", operators, headings, func(o access.Credentials) []string {
		return []string{
			o.Name, Timestamp(o.Expires), credentialsState(o, time.Now()), renewable(o),
			string(o.Role), strings.Join(o.Models, ","), strings.Join(o.Pools, ","), o.Issuer.Name,
		}
	})
}

func credentialsState(c access.Credentials, now time.Time) string {
	switch {
	case !now.Before(c.Expires):
		return "expired"
	case c.Expiring(now):
		return "expiring"
	case c.Previous != nil && now.Before(c.Previous.Expires):
		return "replacing"
	}
	return "valid"
}

func renewable(c access.Credentials) string {
	switch {
	case c.RenewalSeconds > 0:
		return "yes"
	case c.Signed.IsZero():
		return "if issued for a year"
	}
	return "no"
}

// Log lists who changed what.
func (p *Printer) Log(entries []access.Entry) {
	list(p, "changes", entries, []string{"TIME", "WHO", "CALL", "WHAT"}, func(e access.Entry) []string {
		return []string{Timestamp(e.Time), e.Who, e.Call, p.shortenEntry(e).Summary()}
	})
}

// shortenEntry names only the first few things of each kind.
func (l *lists) shortenEntry(e access.Entry) access.Entry {
	const named = 3
	e.What = slices.Clone(e.What)
	for i, w := range e.What {
		shown := l.limit(len(w.Names), named)
		e.What[i].Names, e.What[i].More = w.Names[:shown], w.More+len(w.Names)-shown
	}
	return e
}
