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
	// RenewCredentials certifies the caller's own key again, with the present authority, and for as much longer as it may.
	RenewCredentials(ctx context.Context, request RenewalRequest) (*SignedCertificate, error)
	// IssuedBy lists the credentials that an operator issued, and that those did in turn; the valid tokens that any
	// of them made; and the agents that joined with any of their tokens. The operator may have been revoked.
	IssuedBy(ctx context.Context, name string) (*Holders, error)
	// RevokeWithIssued revokes an operator with the credentials and tokens of IssuedBy, and returns that list. The agents stay.
	RevokeWithIssued(ctx context.Context, name string) (*Holders, error)
	// Authority describes the certificate authority.
	Authority(ctx context.Context) (*Authority, error)
	// RotateAuthority replaces the authority, and deletes its key. Its clients keep working.
	RotateAuthority(ctx context.Context, request RotateRequest) (*Authority, error)
	// RetireAuthority revokes the tokens of the former authorities, and leaves their certificates good only for getting new ones.
	RetireAuthority(ctx context.Context) (*Authority, error)
	// Log returns the latest changes, oldest first.
	Log(ctx context.Context, limit int) ([]Entry, error)
}

// The lifetimes that apply when none is asked.
const (
	DefaultTokenLife       = time.Hour
	DefaultCredentialsLife = 365 * 24 * time.Hour
)

// ReplacementOverlap is the longest that credentials work after they have been replaced.
const ReplacementOverlap = 24 * time.Hour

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
	// CutShort is when it expires, if that is sooner than was asked, with its issuer's credentials.
	CutShort time.Time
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
	// Issuer is the operator who made it through a server.
	Issuer string `json:"issuer,omitzero"`
	// Authority is the pin that it holds. The first release stored none.
	Authority string `json:"authority,omitzero"`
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
	Name string
	// TTL is a final end, unless Renewable is set. With none they last for DefaultCredentialsLife, and are renewable.
	TTL       time.Duration
	Renewable bool
	// Replace lets the name be that of credentials which still hold. What Grant leaves unsaid is kept: see Grant.Over.
	Replace bool
	Request []byte // from trust.Identity.Request
	// Grant has DefaultRole if it names none.
	Grant
}

// SignedCertificate is a new certificate, and that of its authority.
type SignedCertificate struct {
	Certificate, Authority string
	// Credentials are what the state now holds.
	Credentials Credentials
}

// RenewalRequest asks for a new certificate for the caller's key.
type RenewalRequest struct {
	Request []byte // from trust.Identity.Request
}

// Credentials is someone who may call a server.
type Credentials struct {
	Name    string    `json:"name"`
	Key     string    `json:"key"` // its id
	Expires time.Time `json:"expires"`
	Grant
	// Issuer is taken from the call that issued them, never from its request.
	Issuer Issuer `json:"issuer,omitzero"`
	// Signed is when they were issued or last renewed, and Authority is the pin of the one that did it. The first release stored neither.
	Signed    time.Time `json:"signed,omitzero"`
	Authority string    `json:"authority,omitzero"`
	// RenewalSeconds is how long they last from a renewal. With 0, a renewal does not extend them.
	RenewalSeconds int64 `json:"renewal-seconds,omitzero"`
	// Previous are those that they replace, which work until these are first used.
	Previous *PreviousCredentials `json:"previous,omitzero"`
}

// PreviousCredentials have been replaced.
type PreviousCredentials struct {
	Key     string    `json:"key"`
	Expires time.Time `json:"expires"`
	Grant
}

// Expiring reports whether it is time to renew or replace them.
func (c Credentials) Expiring(now time.Time) bool { return trust.ExpiresSoon(c.Signed, c.Expires, now) }

// UnmarshalJSONFrom reads credentials. Those stored before there were roles are an admin's.
func (c *Credentials) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type plain Credentials
	*c = Credentials{Role: Admin}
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
	// Joined is when it last used a token, and Issuer is that token's.
	Joined time.Time `json:"joined,omitzero"`
	Issuer string    `json:"issuer,omitzero"`
	// Authority is the pin that it trusts, as far as is known. With none, it is the state's first.
	Authority string `json:"authority,omitzero"`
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
	switch names := strings.Join(w.Names, ","); {
	case names != "" && w.More > 0:
		return fmt.Sprintf("%s %s and %d more", text, names, w.More)
	case names != "":
		return text + " " + names
	case w.More > 0:
		return fmt.Sprintf("%s (%d)", text, w.More)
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
