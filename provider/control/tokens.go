package control

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/trust"
)

const (
	// expiredTokensKept is how long a refusal can still say that a token has expired.
	expiredTokensKept = 24 * time.Hour
	tokenIDLength     = 12
	// formerPinLength is enough to tell one state from another, and keeps a token short.
	formerPinLength = 12
)

// ErrNoServer means that a token would have no address to hold.
var ErrNoServer = errors.New("no server has run on this state: start 'berth serve' first")

// NewToken implements access.Control.
func (c *Control) NewToken(ctx context.Context, request access.TokenRequest) (*access.IssuedToken, error) {
	issued, err := state.Write(ctx, c.db, func(tx *state.Tx) (*access.IssuedToken, error) { return newToken(ctx, tx, request, "") })
	if err != nil {
		return nil, fmt.Errorf("cannot make a token: %w", err)
	}
	return issued, nil
}

// newToken takes model as store.Token does.
func newToken(ctx context.Context, tx *state.Tx, request access.TokenRequest, model string) (_ *access.IssuedToken, err error) {
	if request.Domains, err = request.Domains.Normalized(); err != nil {
		return nil, err
	}
	if err := validateTokenRequest(request); err != nil {
		return nil, err
	}
	addresses, err := tokenAddresses(tx, request.Servers)
	if err != nil {
		return nil, err
	}
	authority, err := ensureAuthority(tx)
	if err != nil {
		return nil, err
	}
	var former []string
	for _, pin := range authority.FormerPins() {
		former = append(former, pin[:formerPinLength])
	}
	issuer := access.CallerOf(ctx)
	secret, now := rand.Text(), time.Now().UTC()
	text, err := api.Token{Servers: addresses, Pin: authority.Pin(), Former: former, Secret: trust.Secret(secret)}.Text()
	if err != nil {
		return nil, err
	}
	digest := trust.Digest([]byte(secret))
	asked := now.Add(cmp.Or(request.TTL, access.DefaultTokenLife))
	token := store.Token{
		ID: digest[:tokenIDLength], Digest: digest, Terms: request.Terms, Uses: cmp.Or(request.Uses, 1), Model: model,
		Created: now, Expires: within(asked, issuer),
		Issuer: issuer.Name, Authority: authority.Pin(),
	}
	issued := &access.IssuedToken{ID: token.ID, Text: text}
	if token.Expires.Before(asked) {
		issued.CutShort = token.Expires
	}
	return issued, store.Tokens.Put(tx.Tx, token.ID, token)
}

// whySpent says why a token no longer works, or is empty if it does. Whoever deployed a machine can read its token, which
// must not make them the agent of that machine once it is another's.
func whySpent(tx *state.Tx, token store.Token) (string, error) {
	spent := token.Spent(time.Now())
	if spent != "" || token.Model == "" {
		return spent, nil
	}
	model, _, err := tx.Model(token.Model)
	if err != nil || slices.ContainsFunc(model.Hosts, func(h provider.Host) bool { return h.Machine == token.Machine }) {
		return "", err
	}
	return "for a deployment that has been given up", nil
}

func validateTokenRequest(request access.TokenRequest) error {
	if request.TTL < 0 || request.Uses < 0 {
		return errors.New("its lifetime and its number of uses must be above 0")
	}
	joiner := inventory.Machine{Name: cmp.Or(request.Machine, "to join"), Zone: request.Zone, Domains: request.Domains, Tags: request.Tags}
	if err := inventory.Validate([]inventory.Machine{joiner}); err != nil {
		return err
	}
	if request.Machine != "" && request.Uses > 1 {
		return errors.New("a token for one machine has one use")
	}
	return nil
}

// tokenAddresses are those asked for, or else those that the servers advertise.
func tokenAddresses(tx *state.Tx, asked []string) ([]string, error) {
	addresses, err := trust.ParseAddresses(asked)
	if err != nil || len(addresses) > 0 {
		return addresses, err
	}
	servers, err := store.Servers.All(tx.Tx)
	if err == nil && len(servers) == 0 {
		err = ErrNoServer
	}
	return advertised(servers), err
}

// dropOldTokens forgets the tokens that expired long ago.
func dropOldTokens(tx *state.Tx) error {
	tokens, err := store.Tokens.All(tx.Tx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(tokens, func(_ string, t store.Token) bool { return time.Since(t.Expires) < expiredTokensKept })
	return store.Tokens.Delete(tx.Tx, slices.Sorted(maps.Keys(tokens))...)
}

// Tokens implements access.Control.
func (c *Control) Tokens(ctx context.Context) ([]access.Token, error) {
	stored, err := readAll(ctx, c.db, store.Tokens)
	tokens := []access.Token{}
	for _, token := range stored {
		tokens = append(tokens, token.Token)
	}
	slices.SortFunc(tokens, func(a, b access.Token) int { return a.Created.Compare(b.Created) })
	return tokens, err
}

// RevokeToken implements access.Control.
func (c *Control) RevokeToken(ctx context.Context, id string) error {
	return c.db.Update(ctx, func(tx *state.Tx) error { return revokeToken(tx, id) })
}

func revokeToken(tx *state.Tx, id string) error {
	token, found, err := store.Tokens.Get(tx.Tx, id)
	if err != nil || !found {
		// Cut short, in case it is a whole token.
		return cmp.Or(err, fmt.Errorf("token %.*q: %w", tokenIDLength, id, provider.ErrNotFound))
	}
	token.Revoked = true
	return cmp.Or(tx.NoteRevoked(store.JoinToken, id), store.Tokens.Put(tx.Tx, id, token))
}
