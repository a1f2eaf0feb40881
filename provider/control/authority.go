package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/trust"
)

// AuthorityPoll is how often a server reads the authority, which any process may rotate.
const AuthorityPoll = 250 * time.Millisecond

var errNoAuthority = errors.New("this state has no certificate authority yet: the first 'berth serve' makes it")

// Signer is the state's certificate authority, with its key.
type Signer struct {
	*trust.Authority
	stored store.StoredAuthority
}

// HasRetired reports whether the authority with this pin has been retired.
func (s *Signer) HasRetired(pin string) bool {
	if pin == s.Pin() {
		return false
	}
	former := s.FormerPins()
	return slices.Contains(former[max(0, len(former)-s.stored.Retired):], pin)
}

// Signer returns the state's certificate authority, which it makes if there is none. It returns last itself, if nothing has changed.
func (c *Control) Signer(ctx context.Context, last *Signer) (*Signer, error) {
	if last != nil {
		stored, err := readAll(ctx, c.db, store.Authority)
		if err != nil || stored[store.AuthorityName] == last.stored {
			return last, err
		}
	}
	return state.Write(ctx, c.db, ensureAuthority)
}

func readAuthority(tx *state.Tx) (*Signer, error) {
	if tx.Empty() {
		return nil, errNoAuthority
	}
	stored, found, err := store.Authority.Get(tx.Tx, store.AuthorityName)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, errNoAuthority
	}
	authority, err := trust.LoadAuthority(stored.Identity)
	return &Signer{authority, stored}, err
}

func ensureAuthority(tx *state.Tx) (*Signer, error) {
	signer, err := readAuthority(tx)
	if !errors.Is(err, errNoAuthority) {
		return signer, err
	}
	identity, err := trust.NewAuthority()
	if err != nil {
		return nil, err
	}
	if err := store.Authority.Put(tx.Tx, store.AuthorityName, store.StoredAuthority{Identity: identity}); err != nil {
		return nil, err
	}
	return readAuthority(tx)
}

// Authority implements access.Control.
func (c *Control) Authority(ctx context.Context) (*access.Authority, error) {
	return state.Read(ctx, c.db, describeAuthority)
}

func describeAuthority(tx *state.Tx) (*access.Authority, error) {
	signer, err := readAuthority(tx)
	if err != nil {
		return nil, err
	}
	credentials, credentialsErr := store.Credentials.All(tx.Tx)
	tokens, tokensErr := store.Tokens.All(tx.Tx)
	agents, agentsErr := tx.AllAgents()
	if err := errors.Join(credentialsErr, tokensErr, agentsErr); err != nil {
		return nil, err
	}
	a := &access.Authority{Pin: signer.Pin(), Created: signer.Created(), Former: signer.FormerPins(), Agents: len(agents)}
	a.Retired = len(a.Former) > 0 && signer.stored.Retired == len(a.Former)
	for name, held := range credentials {
		if !signer.Is(held.Authority) && time.Now().Before(held.Expires) {
			a.Behind.Operators = append(a.Behind.Operators, name)
		}
	}
	for id, token := range tokens {
		if !signer.Is(token.Authority) && token.Spent(time.Now()) == "" {
			a.Behind.Tokens = append(a.Behind.Tokens, id)
		}
	}
	for machine, agent := range agents {
		if signer.Is(agent.Authority) {
			continue
		}
		a.Behind.Agents = append(a.Behind.Agents, machine)
		// Only the first release says nothing of its host.
		if agent.Host == (api.Host{}) {
			a.OldAgents = append(a.OldAgents, machine)
		}
	}
	a.Behind.Sort()
	slices.Sort(a.OldAgents)
	return a, nil
}

// RotateAuthority implements access.Control.
func (c *Control) RotateAuthority(ctx context.Context, request access.RotateRequest) (*access.Authority, error) {
	return c.changeAuthority(ctx, func(tx *state.Tx, signer *Signer, now *access.Authority) error {
		// Such an agent takes only a certificate that the authority which it trusts has signed itself.
		if old := now.OldAgents; len(old) > 0 && !request.Force {
			return fmt.Errorf("another rotation would cut off the agents of the first release that could not follow the last (%d, such as %s): "+
				"upgrade them first, or give --force and upgrade them afterwards; they need not join again", len(old), strings.Join(old[:min(len(old), 3)], ", "))
		}
		successor, err := signer.Successor()
		if err != nil {
			return err
		}
		if err := tx.NoteRevoked(store.AuthorityKey, signer.Pin()); err != nil {
			return err
		}
		return store.Authority.Put(tx.Tx, store.AuthorityName, store.StoredAuthority{Identity: successor, Retired: signer.stored.Retired})
	})
}

// RetireAuthority implements access.Control.
func (c *Control) RetireAuthority(ctx context.Context) (*access.Authority, error) {
	return c.changeAuthority(ctx, func(tx *state.Tx, signer *Signer, now *access.Authority) error {
		if len(now.Former) == 0 {
			return errors.New("there is no former authority to retire: run 'berth authority rotate' first")
		}
		for _, id := range now.Behind.Tokens {
			if err := revokeToken(tx, id); err != nil {
				return err
			}
		}
		return store.Authority.Put(tx.Tx, store.AuthorityName, store.StoredAuthority{Identity: signer.stored.Identity, Retired: len(now.Former)})
	})
}

// changeAuthority returns once the servers have had time to read the change, so that a token made next works at once.
func (c *Control) changeAuthority(ctx context.Context, change func(*state.Tx, *Signer, *access.Authority) error) (*access.Authority, error) {
	var running map[string]store.Server
	after, err := state.Write(ctx, c.db, func(tx *state.Tx) (*access.Authority, error) {
		signer, err := readAuthority(tx)
		if err != nil {
			return nil, err
		}
		now, err := describeAuthority(tx)
		if err != nil {
			return nil, err
		}
		if err := change(tx, signer, now); err != nil {
			return nil, err
		}
		if running, err = tx.RunningServers(); err != nil {
			return nil, err
		}
		return describeAuthority(tx)
	})
	if err == nil && len(running) > 0 {
		select {
		case <-time.After(2 * AuthorityPoll):
		case <-ctx.Done():
		}
	}
	return after, err
}

// CheckFormerAgent returns an *api.Refusal unless the state itself says that a key is an agent's, and has not expired.
// It is for a certificate from a former authority, which proves nothing, since that key may have leaked.
func (c *Control) CheckFormerAgent(ctx context.Context, id string) error {
	return c.db.View(ctx, func(tx *state.Tx) error {
		agents, err := tx.Agents([]string{id})
		switch {
		case err != nil:
			return err
		case len(agents) == 0:
			return api.ErrRemoved
		case time.Now().After(agents[id].Expires):
			return &api.Refusal{Code: api.Denied, Message: "the certificate has expired: join again with a new token"}
		}
		return nil
	})
}
