package control_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/trust"
)

// team is a state whose operators call it.
type team struct {
	*control.Control
	t *testing.T
}

// holder has credentials. The zero value works on the state itself.
type holder struct {
	access.Credentials
	request []byte
}

func newTeam(t *testing.T) team {
	e := engine.New()
	t.Cleanup(func() { _ = e.Close() })
	tm := team{e.Control(), t}
	tm.must(e.Configure(t.Context(), provider.Config{State: t.TempDir()}))
	return tm
}

func (tm team) must(err error) {
	tm.t.Helper()
	if err != nil {
		tm.t.Fatal(err)
	}
}

func (tm team) as(h holder) context.Context {
	if h.Key == "" {
		return tm.t.Context()
	}
	return access.WithCaller(tm.t.Context(), h.Credentials)
}

func (tm team) issue(by holder, request access.CredentialsRequest) holder {
	tm.t.Helper()
	identity, err := trust.NewIdentity()
	tm.must(err)
	request.Request, err = identity.Request()
	tm.must(err)
	request.Replace = true
	signed, err := tm.IssueCredentials(tm.as(by), request)
	tm.must(err)
	return holder{signed.Credentials, request.Request}
}

func (tm team) admin(by holder, name string) holder {
	tm.t.Helper()
	return tm.issue(by, access.CredentialsRequest{Name: name, Role: access.Admin})
}

func TestRevokingFollowsTheChainThroughCredentialsThatAreGone(t *testing.T) {
	tm := newTeam(t)
	ann := tm.admin(holder{}, "ann")
	bob := tm.admin(ann, "bob")
	token, err := tm.NewToken(tm.as(bob), access.TokenRequest{Servers: []string{"berth.example"}})
	tm.must(err)
	cat := tm.admin(bob, "cat")
	tm.must(tm.RevokeCredentials(t.Context(), "bob"))
	// These two then name only each other as their issuers.
	tm.admin(tm.admin(cat, "dan"), "cat")
	// Another bob owes nothing to ann.
	tm.admin(tm.admin(holder{}, "bob"), "eve")

	issued, err := tm.RevokeWithIssued(t.Context(), "ann")
	tm.must(err)
	if !slices.Equal(issued.Operators, []string{"cat", "dan"}) || !slices.Equal(issued.Tokens, []string{token.ID}) {
		t.Errorf("revoked %+v with ann, want cat, dan and token %s", issued, token.ID)
	}
}

func TestIssuingARevokedNameAgainRevivesNoRenewal(t *testing.T) {
	tm := newTeam(t)
	bob := tm.admin(tm.admin(holder{}, "ann"), "bob")
	tm.must(tm.RevokeCredentials(t.Context(), "ann"))
	tm.admin(holder{}, "ann")
	stored, err := tm.Credentials(t.Context())
	tm.must(err)
	bob.Credentials = stored[1]

	renewed, err := tm.RenewCredentials(tm.as(bob), access.RenewalRequest{Request: bob.request})
	tm.must(err)
	if got := renewed.Credentials.Expires; got.After(bob.Expires) {
		t.Errorf("bob was renewed until %v, past %v", got, bob.Expires)
	}
}

func TestReplacedCredentialsGetNothingThatTheirReplacementLacks(t *testing.T) {
	tm := newTeam(t)
	was := access.Grant{Role: access.Operator, Models: []string{"web", "db"}}
	for name, c := range map[string]struct {
		now      access.Grant
		overlaps bool
	}{
		"same":     {was, true},
		"promoted": {access.Grant{Role: access.Admin}, true},
		"demoted":  {access.Grant{Role: access.Reader}, false},
		"fewer":    {access.Grant{Role: access.Operator, Models: []string{"web"}}, false},
		"pooled":   {access.Grant{Role: access.Operator, Pools: []string{"gpu"}}, false},
	} {
		tm.issue(holder{}, access.CredentialsRequest{Name: name, Grant: was})
		now := tm.issue(holder{}, access.CredentialsRequest{Name: name, Grant: c.now, TTL: time.Hour})
		if previous := now.Previous; (previous != nil) != c.overlaps || previous != nil && previous.Expires.After(now.Expires) {
			t.Errorf("%s: credentials that end at %v overlap with %+v", name, now.Expires, previous)
		}
	}
}
