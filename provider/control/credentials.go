package control

import (
	"cmp"
	"context"
	"errors"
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
	if request.TTL < 0 {
		return nil, errors.New("the lifetime of credentials must be above 0")
	}
	key, err := trust.ReadRequest(request.Request)
	if err != nil {
		return nil, err
	}
	return state.Write(ctx, c.db, func(tx *state.Tx) (*access.SignedCertificate, error) {
		issuer, err := callerIn(ctx, tx)
		if err != nil {
			return nil, err
		}
		old, found, err := store.Credentials.Get(tx.Tx, request.Name)
		if err != nil {
			return nil, err
		}
		issued, err := newCredentials(request, key, issuer, old)
		if err != nil {
			return nil, err
		}
		if found {
			if err := tx.NoteEnded(old); err != nil {
				return nil, err
			}
		}
		return certify(tx, key, issued)
	})
}

// newCredentials works out what a request gets. old are those that have its name, or zero.
func newCredentials(request access.CredentialsRequest, key trust.PublicKey, issuer, old access.Credentials) (access.Credentials, error) {
	now, life := time.Now().UTC(), cmp.Or(request.TTL, access.DefaultCredentialsLife)
	issued := access.Credentials{
		Name: request.Name, Key: key.ID(), Expires: within(now.Add(life), issuer),
		Issuer: access.Issuer{Name: issuer.Name, Key: issuer.Key},
	}
	if request.Renewable || request.TTL == 0 {
		issued.RenewalSeconds = max(1, int64(life/time.Second))
	}
	var replaced access.Grant
	if request.Replace {
		replaced = old.Grant
	}
	issued.Grant = request.Over(replaced)
	if err := issued.Validate(); err != nil {
		return issued, err
	}
	if !issuer.Role.Includes(issued.Role) {
		return issued, fmt.Errorf("the role %s cannot issue the role %s", issuer.Role, issued.Role)
	}
	if issued.Key == old.Key {
		return issued, errors.New("new credentials need a new key")
	}
	if issuer.Name == issued.Name {
		// Whoever replaces their own gains nothing by it, and still answers to their own issuer.
		issued.Issuer, issued.RenewalSeconds = old.Issuer, min(issued.RenewalSeconds, issuer.RenewalSeconds)
	}
	if !now.Before(old.Expires) {
		return issued, nil
	}
	if !request.Replace {
		return issued, fmt.Errorf("operator %q has credentials already: give --replace, or choose another name", issued.Name)
	}
	issued.Previous = overlap(old, issued, now)
	return issued, nil
}

// overlap gives the credentials that work until their replacement is first used. They get nothing that it lacks, or its holder
// could put off a demotion by not using it.
func overlap(old, issued access.Credentials, now time.Time) *access.PreviousCredentials {
	previous := access.PreviousCredentials{Key: old.Key, Grant: old.Grant, Expires: within(now.Add(access.ReplacementOverlap), old)}
	// Credentials that were never used, as after a lost reply, do not take the place of those that their holder still has.
	if old.Previous != nil && now.Before(old.Previous.Expires) {
		previous = *old.Previous
	}
	if !issued.Covers(previous.Grant) {
		return nil
	}
	previous.Expires = within(previous.Expires, issued)
	return &previous
}

// within cuts a time short at the end of some credentials. A caller on the state itself has no end.
func within(end time.Time, limit access.Credentials) time.Time {
	if limit.Key != "" && limit.Expires.Before(end) {
		return limit.Expires
	}
	return end
}

// callerIn returns who makes a call, unless they have been revoked or replaced by the time of its transaction.
func callerIn(ctx context.Context, tx *state.Tx) (access.Credentials, error) {
	caller := access.CallerOf(ctx)
	if caller.Key == "" {
		return caller, nil
	}
	stored, _, err := store.Credentials.Get(tx.Tx, caller.Name)
	if err == nil && stored.Key != caller.Key {
		err = fmt.Errorf("the credentials of %q have been revoked or replaced: use the new file, if there is one", caller.Name)
	}
	return caller, err
}

// certify signs credentials with the present authority, and stores them.
func certify(tx *state.Tx, key trust.PublicKey, held access.Credentials) (*access.SignedCertificate, error) {
	authority, err := ensureAuthority(tx)
	if err != nil {
		return nil, err
	}
	certificate, err := authority.Certify(key, trust.RoleOperator, held.Name, held.Expires)
	if err != nil {
		return nil, err
	}
	held.Signed, held.Authority = time.Now().UTC(), authority.Pin()
	signed := &access.SignedCertificate{Certificate: certificate, Authority: authority.Certificate(), Credentials: held}
	return signed, store.Credentials.Put(tx.Tx, held.Name, held)
}

// RenewCredentials implements access.Control.
func (c *Control) RenewCredentials(ctx context.Context, request access.RenewalRequest) (*access.SignedCertificate, error) {
	key, err := trust.ReadRequest(request.Request)
	if err != nil {
		return nil, err
	}
	return state.Write(ctx, c.db, func(tx *state.Tx) (*access.SignedCertificate, error) {
		held, err := callerIn(ctx, tx)
		if err != nil {
			return nil, err
		}
		if held.Key != key.ID() {
			return nil, errors.New("credentials are renewed only through a server, by a call that is made with them")
		}
		end := time.Now().UTC().Add(time.Duration(held.RenewalSeconds) * time.Second)
		if held.Issuer.Name != "" {
			issuer, found, err := store.Credentials.Get(tx.Tx, held.Issuer.Name)
			if err != nil {
				return nil, err
			}
			end = within(end, issuer)
			if !found || issuer.Role != access.Admin {
				end = held.Expires
			}
		}
		if end.After(held.Expires) {
			held.Expires = end
		}
		return certify(tx, key, held)
	})
}

// Credentials implements access.Control.
func (c *Control) Credentials(ctx context.Context) ([]access.Credentials, error) {
	all, err := readAll(ctx, c.db, store.Credentials)
	return slices.SortedFunc(maps.Values(all), func(a, b access.Credentials) int { return cmp.Compare(a.Name, b.Name) }), err
}

// CredentialsOf returns a peer's credentials, or nil unless they are an operator's and still hold.
// The first use of credentials that replace others ends those.
func (c *Control) CredentialsOf(ctx context.Context, peer trust.Peer) (*access.Credentials, error) {
	held, err := state.Read(ctx, c.db, func(tx *state.Tx) (access.Credentials, error) {
		stored, _, err := store.Credentials.Get(tx.Tx, peer.Name)
		return stored, err
	})
	if err != nil || peer.Role != trust.RoleOperator {
		return nil, err
	}
	if previous := held.Previous; previous != nil && previous.Key == peer.Key.ID() {
		held = access.Credentials{Name: held.Name, Key: previous.Key, Grant: previous.Grant, Expires: previous.Expires}
	}
	if held.Key != peer.Key.ID() || !time.Now().Before(held.Expires) {
		return nil, nil
	}
	// The first release did not store what was asked for. A year was its default, which can be renewed.
	if year := access.DefaultCredentialsLife; held.Signed.IsZero() && (peer.Expires.Sub(peer.Signed)-year).Abs() < time.Minute {
		held.RenewalSeconds = int64(year / time.Second)
	}
	if held.Previous != nil {
		held.Previous = nil
		// A state that cannot be written must still be readable. The next call tries again, and the overlap ends by itself.
		_ = c.endOverlap(ctx, held)
	}
	return &held, nil
}

func (c *Control) endOverlap(ctx context.Context, used access.Credentials) error {
	return c.db.Update(ctx, func(tx *state.Tx) error {
		stored, _, err := store.Credentials.Get(tx.Tx, used.Name)
		if err != nil || stored.Key != used.Key || stored.Previous == nil {
			return err
		}
		stored.Previous = nil
		return store.Credentials.Put(tx.Tx, used.Name, stored)
	})
}
