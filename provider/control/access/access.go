// Package access says who may use a server: its tokens, agents and operators,
// and the log of what they changed.
package access

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/trust"
)

// Control grants and revokes access. The engine implements it on its state, and package remote through a server.
type Control interface {
	// NewToken makes a token with which machines can join.
	NewToken(ctx context.Context, request TokenRequest) (*IssuedToken, error)
	// Tokens lists the tokens, oldest first. It has no secrets.
	Tokens(ctx context.Context) ([]Token, error)
	// RevokeToken ends a token. Machines that have joined with it stay.
	RevokeToken(ctx context.Context, id string) error
	// IssueCredentials certifies an operator's key.
	IssueCredentials(ctx context.Context, request CredentialsRequest) (*SignedCertificate, error)
	// Credentials lists the operators by name.
	Credentials(ctx context.Context) ([]Credentials, error)
	// RevokeCredentials locks an operator out, from their next call on.
	RevokeCredentials(ctx context.Context, name string) error
	// Log returns the latest changes, oldest first.
	Log(ctx context.Context, limit int) ([]Entry, error)
}

// The lifetimes that apply when none is asked.
const (
	DefaultTokenLife       = time.Hour
	DefaultCredentialsLife = 365 * 24 * time.Hour
)

// Terms are what a token settles for the machines that join with it. An agent cannot overrule them.
type Terms struct {
	Zone string   `json:"zone,omitzero"`
	Tags []string `json:"tags,omitempty"`
	// Domains are their other failure domains, of which an agent can say nothing itself.
	Domains inventory.Domains `json:"domains,omitempty"`
	// Machine, if set, is the machine that the joining host is, in place of any agent that it has.
	Machine string `json:"machine,omitzero"`
	// Adopt lets a host become the machine that it looks like, even if a model holds that or a source controls it.
	Adopt bool `json:"adopt,omitzero"`
}

// TokenRequest asks for a token. The zero request is for one use within DefaultTokenLife.
type TokenRequest struct {
	Terms
	TTL  time.Duration
	Uses int
	// Servers replaces the addresses that the servers advertise.
	Servers []string
}

// IssuedToken is a new token. Its text is not stored, and cannot be shown again.
type IssuedToken struct {
	ID   string
	Text trust.Secret
}

// Token is what is known of a token.
type Token struct {
	ID string `json:"id"`
	Terms
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	Uses    int       `json:"uses"`
	Used    int       `json:"used"`
	Revoked bool      `json:"revoked,omitzero"`
}

// Spent says why the token no longer works, or is empty if it does.
func (t Token) Spent(now time.Time) string {
	switch {
	case t.Revoked:
		return "revoked"
	case t.Used >= t.Uses:
		return "used up"
	case !now.Before(t.Expires):
		return "expired"
	}
	return ""
}

// CredentialsRequest asks for an operator's certificate.
type CredentialsRequest struct {
	Name    string
	TTL     time.Duration
	Request []byte // from trust.Identity.Request
	// Grant has DefaultRole if it names none.
	Grant
}

// SignedCertificate is a new certificate, and that of its authority.
type SignedCertificate struct{ Certificate, Authority string }

// Credentials is someone who may call a server.
type Credentials struct {
	Name    string    `json:"name"`
	Key     string    `json:"key"` // its id
	Expires time.Time `json:"expires"`
	Grant
	// Issuer is taken from the call that issued them, never from its request.
	Issuer Issuer `json:"issuer,omitzero"`
}

// UnmarshalJSONFrom reads credentials. Those stored before there were roles are an admin's.
func (c *Credentials) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type plain Credentials
	*c = Credentials{Grant: Grant{Role: Admin}}
	return json.UnmarshalDecode(decoder, (*plain)(c))
}

// Agent is a machine's agent, known by its key.
type Agent struct {
	ID      string `json:"-"`
	Machine string `json:"-"`
	Stale   bool   `json:"-"`

	Terms Terms `json:"terms,omitzero"`
	// Expires is when its latest certificate does.
	Expires time.Time `json:"expires"`
	// Report is the digest of its latest report, by which a repeat is known without reading the machine.
	Report  string      `json:"report"`
	Outcome api.Outcome `json:"outcome,omitzero"`

	// Host is where it runs, and HostName what that calls itself, as last heard.
	Host     api.Host `json:"host,omitzero"`
	HostName string   `json:"host-name,omitzero"`
	// FormerBoots are the latest that it ran under before Host.Boot.
	FormerBoots []string `json:"former-boots,omitempty"`
	// CopyBoots and CopyRuns are those of other holders of its key, which are refused.
	CopyBoots []string `json:"copy-boots,omitempty"`
	CopyRuns  []string `json:"copy-runs,omitempty"`
}

// Entry is one transaction in the log of changes.
type Entry struct {
	Time time.Time `json:"time"`
	Who  string    `json:"who"`
	Call string    `json:"call"`
	What []Write   `json:"what"`
}

// Write is a change to one kind of thing, such as machines or reservations.
type Write struct {
	Kind    string `json:"kind"`
	Removed bool   `json:"removed,omitzero"`
	// Names are the first of the things, and More counts the rest.
	Names []string `json:"names,omitempty"`
	More  int      `json:"more,omitzero"`
}

func (w Write) String() string {
	text := "wrote " + w.Kind
	if w.Removed {
		text = "removed " + w.Kind
	}
	if len(w.Names) > 0 {
		text += " " + strings.Join(w.Names, ",")
	}
	if w.More > 0 {
		text += fmt.Sprintf(" and %d more", w.More)
	}
	return text
}

// Summary says what the entry changed.
func (e Entry) Summary() string {
	parts := make([]string, len(e.What))
	for i, w := range e.What {
		parts[i] = w.String()
	}
	return strings.Join(parts, "; ")
}
