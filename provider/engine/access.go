package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	agentapi "github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/access"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/trust"
)

const (
	// expiredTokensKept is how long a refusal can still say that a token has expired.
	expiredTokensKept = 24 * time.Hour
	tokenIDLength     = 12
	maxOperatorName   = 64
)

// ErrNoServer means that a token would have no address to hold.
var ErrNoServer = errors.New("no server has run on this state: start 'berth serve' first")

var _ access.Control = (*Engine)(nil)

// Authority returns the state's certificate authority, which it makes if there is none.
func (e *Engine) Authority(ctx context.Context) (authority *trust.Authority, err error) {
	err = e.update(ctx, func(s *session) (err error) {
		authority, err = s.authority()
		return err
	})
	return authority, err
}

func (s *session) authority() (*trust.Authority, error) {
	const name = "root"
	identity, found, err := store.Authority.Get(s.tx, name)
	if err == nil && !found {
		if identity, err = trust.NewAuthority(); err == nil {
			err = store.Authority.Put(s.tx, name, identity)
		}
	}
	if err != nil {
		return nil, err
	}
	return trust.LoadAuthority(identity)
}

// NewToken implements access.Control.
func (e *Engine) NewToken(ctx context.Context, request access.TokenRequest) (grant *access.Grant, err error) {
	err = e.update(ctx, func(s *session) (err error) {
		grant, err = s.newToken(request)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot make a token: %w", err)
	}
	return grant, nil
}

func (s *session) newToken(request access.TokenRequest) (*access.Grant, error) {
	if request.TTL < 0 || request.Uses < 0 {
		return nil, errors.New("its lifetime and its number of uses must be above 0")
	}
	if err := inventory.Validate([]inventory.Machine{{Name: cmp.Or(request.Machine, "to join"), Zone: request.Zone, Tags: request.Tags}}); err != nil {
		return nil, err
	}
	if request.Machine != "" && request.Uses > 1 {
		return nil, errors.New("a token for one machine has one use")
	}
	addresses, err := trust.ParseAddresses(request.Servers)
	if err == nil && len(addresses) == 0 {
		var servers map[string]store.Server
		if servers, err = store.Servers.All(s.tx); err == nil && len(servers) == 0 {
			err = ErrNoServer
		}
		addresses = advertised(servers)
	}
	if err != nil {
		return nil, err
	}
	authority, err := s.authority()
	if err != nil {
		return nil, err
	}
	secret, now := rand.Text(), time.Now().UTC()
	text, err := agentapi.Token{Servers: addresses, Pin: authority.Pin(), Secret: trust.Secret(secret)}.Text()
	if err != nil {
		return nil, err
	}
	token := store.Token{
		Digest: trust.Digest([]byte(secret)),
		Terms:  request.Terms, Uses: cmp.Or(request.Uses, 1), Created: now, Expires: now.Add(cmp.Or(request.TTL, access.DefaultTokenLife)),
	}
	token.ID = token.Digest[:tokenIDLength]
	return &access.Grant{ID: token.ID, Text: text}, store.Tokens.Put(s.tx, token.ID, token)
}

// dropOldTokens forgets the tokens that expired long ago.
func (s *session) dropOldTokens() error {
	tokens, err := store.Tokens.All(s.tx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(tokens, func(_ string, t store.Token) bool { return time.Since(t.Expires) < expiredTokensKept })
	return store.Tokens.Delete(s.tx, slices.Sorted(maps.Keys(tokens))...)
}

// shelved reads a whole shelf, which is empty if there is no state.
func shelved[T any](ctx context.Context, e *Engine, shelf store.Shelf[T]) (documents map[string]T, err error) {
	err = e.view(ctx, func(s *session) (err error) {
		if s.tx != nil {
			documents, err = shelf.All(s.tx)
		}
		return err
	})
	return documents, err
}

// Tokens implements access.Control.
func (e *Engine) Tokens(ctx context.Context) ([]access.Token, error) {
	stored, err := shelved(ctx, e, store.Tokens)
	tokens := []access.Token{}
	for _, token := range stored {
		tokens = append(tokens, token.Token)
	}
	slices.SortFunc(tokens, func(a, b access.Token) int { return a.Created.Compare(b.Created) })
	return tokens, err
}

// RevokeToken implements access.Control.
func (e *Engine) RevokeToken(ctx context.Context, id string) error {
	return e.update(ctx, func(s *session) error {
		token, found, err := store.Tokens.Get(s.tx, id)
		if err != nil || !found {
			// Cut short, in case it is a whole token.
			return cmp.Or(err, fmt.Errorf("token %.*q: %w", tokenIDLength, id, provider.ErrNotFound))
		}
		token.Revoked = true
		return store.Tokens.Put(s.tx, id, token)
	})
}

// NewOperator implements access.Control.
func (e *Engine) NewOperator(ctx context.Context, request access.OperatorRequest) (*access.Certified, error) {
	if !provider.ValidName(request.Name) || len(request.Name) > maxOperatorName {
		return nil, fmt.Errorf("%q cannot name an operator: use up to %d letters, digits, dots, hyphens and underscores", request.Name, maxOperatorName)
	}
	key, err := trust.ReadRequest(request.Request)
	if err != nil {
		return nil, err
	}
	operator := access.Operator{Name: request.Name, Key: key.ID(), Expires: time.Now().UTC().Add(cmp.Or(request.TTL, access.DefaultOperatorLife))}
	var certified access.Certified
	err = e.update(ctx, func(s *session) error {
		if old, found, err := store.Operators.Get(s.tx, operator.Name); err != nil || found && time.Now().Before(old.Expires) {
			return cmp.Or(err, fmt.Errorf("operator %q has credentials already: revoke them first, or choose another name", operator.Name))
		}
		authority, err := s.authority()
		if err != nil {
			return err
		}
		certified.Authority = authority.Certificate()
		if certified.Certificate, err = authority.Certify(key, trust.Operator, operator.Name, operator.Expires); err != nil {
			return err
		}
		return store.Operators.Put(s.tx, operator.Name, operator)
	})
	if err != nil {
		return nil, err
	}
	return &certified, nil
}

// Operators implements access.Control.
func (e *Engine) Operators(ctx context.Context) ([]access.Operator, error) {
	operators, err := shelved(ctx, e, store.Operators)
	return slices.SortedFunc(maps.Values(operators), func(a, b access.Operator) int { return cmp.Compare(a.Name, b.Name) }), err
}

// IsOperator reports whether a peer's credentials are an operator's, and still hold.
func (e *Engine) IsOperator(ctx context.Context, peer trust.Peer) (is bool, err error) {
	err = e.view(ctx, func(s *session) error {
		operator, found, err := store.Operators.Get(s.tx, peer.Name)
		is = found && peer.Role == trust.Operator && operator.Key == peer.Key.ID() && time.Now().Before(operator.Expires)
		return err
	})
	return is, err
}

// RevokeOperator implements access.Control.
func (e *Engine) RevokeOperator(ctx context.Context, name string) error {
	return e.update(ctx, func(s *session) error {
		if _, found, err := store.Operators.Get(s.tx, name); err != nil || !found {
			return cmp.Or(err, fmt.Errorf("operator %q: %w", name, provider.ErrNotFound))
		}
		return store.Operators.Delete(s.tx, name)
	})
}

// Log implements access.Control.
func (e *Engine) Log(ctx context.Context, limit int) (entries []access.Entry, err error) {
	err = e.view(ctx, func(s *session) (err error) {
		if s.tx != nil {
			entries, err = s.tx.Changes(limit)
		}
		return err
	})
	return entries, err
}
