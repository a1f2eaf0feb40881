package control

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/trust"
)

const maxOperatorName = 64

// IssueCredentials implements access.Control.
func (c *Control) IssueCredentials(ctx context.Context, request access.CredentialsRequest) (*access.SignedCertificate, error) {
	if !provider.ValidName(request.Name) || len(request.Name) > maxOperatorName {
		return nil, fmt.Errorf("%q cannot name an operator: use up to %d letters, digits, dots, hyphens and underscores", request.Name, maxOperatorName)
	}
	key, err := trust.ReadRequest(request.Request)
	if err != nil {
		return nil, err
	}
	request.Role = cmp.Or(request.Role, access.DefaultRole)
	if err := request.Validate(); err != nil {
		return nil, err
	}
	caller := access.CallerOf(ctx)
	issued := access.Credentials{
		Name: request.Name, Key: key.ID(), Expires: time.Now().UTC().Add(cmp.Or(request.TTL, access.DefaultCredentialsLife)),
		Grant: request.Grant, Issuer: access.Issuer{Name: caller.Name, Key: caller.Key},
	}
	return state.Write(ctx, c.db, func(tx *state.Tx) (*access.SignedCertificate, error) {
		old, found, err := store.Credentials.Get(tx.Tx, issued.Name)
		if err != nil {
			return nil, err
		}
		if found && time.Now().Before(old.Expires) {
			return nil, fmt.Errorf("operator %q has credentials already: revoke them first, or choose another name", issued.Name)
		}
		authority, err := ensureAuthority(tx)
		if err != nil {
			return nil, err
		}
		certificate, err := authority.Certify(key, trust.RoleOperator, issued.Name, issued.Expires)
		if err != nil {
			return nil, err
		}
		signed := &access.SignedCertificate{Certificate: certificate, Authority: authority.Certificate()}
		return signed, store.Credentials.Put(tx.Tx, issued.Name, issued)
	})
}

// Credentials implements access.Control.
func (c *Control) Credentials(ctx context.Context) ([]access.Credentials, error) {
	all, err := readAll(ctx, c.db, store.Credentials)
	return slices.SortedFunc(maps.Values(all), func(a, b access.Credentials) int { return cmp.Compare(a.Name, b.Name) }), err
}

// CredentialsOf returns a peer's credentials, or nil unless they are an operator's and still hold.
func (c *Control) CredentialsOf(ctx context.Context, peer trust.Peer) (*access.Credentials, error) {
	return state.Read(ctx, c.db, func(tx *state.Tx) (*access.Credentials, error) {
		stored, found, err := store.Credentials.Get(tx.Tx, peer.Name)
		if !found || peer.Role != trust.RoleOperator || stored.Key != peer.Key.ID() || !time.Now().Before(stored.Expires) {
			return nil, err
		}
		return &stored, err
	})
}

// RevokeCredentials implements access.Control.
func (c *Control) RevokeCredentials(ctx context.Context, name string) error {
	return c.db.Update(ctx, func(tx *state.Tx) error {
		if _, found, err := store.Credentials.Get(tx.Tx, name); err != nil || !found {
			return cmp.Or(err, fmt.Errorf("operator %q: %w", name, provider.ErrNotFound))
		}
		return store.Credentials.Delete(tx.Tx, name)
	})
}
