package view

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/berth-project/berth/provider/access"
)

func moment(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Tokens lists tokens.
func (p *Page) Tokens(tokens []access.Token) {
	list(p, "tokens", tokens, []string{"ID", "STATE", "USED", "EXPIRES", "MACHINE", "ZONE", "TAGS"}, func(t access.Token) []string {
		return []string{
			t.ID, cmp.Or(t.Spent(time.Now()), "valid"), fmt.Sprintf("%d of %d", t.Used, t.Uses), moment(t.Expires), t.Machine, t.Zone, strings.Join(t.Tags, ","),
		}
	})
}

// Operators lists who may use a server.
func (p *Page) Operators(operators []access.Operator) {
	list(p, "operators", operators, []string{"OPERATOR", "EXPIRES"}, func(o access.Operator) []string { return []string{o.Name, moment(o.Expires)} })
}

// Log lists who changed what.
func (p *Page) Log(entries []access.Entry) {
	list(p, "changes", entries, []string{"TIME", "WHO", "CALL", "WHAT"}, func(e access.Entry) []string {
		return []string{moment(e.Time), e.Who, e.Call, e.Summary()}
	})
}
