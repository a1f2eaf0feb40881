package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/store"
)

func unknownOperator(name string) error {
	return fmt.Errorf("operator %q: %w", name, provider.ErrNotFound)
}

// RevokeCredentials implements access.Control.
func (c *Control) RevokeCredentials(ctx context.Context, name string) error {
	return c.db.Update(ctx, func(tx *state.Tx) error { return revokeCredentials(tx, name) })
}

func revokeCredentials(tx *state.Tx, name string) error {
	held, found, err := store.Credentials.Get(tx.Tx, name)
	if err != nil || !found {
		return cmp.Or(err, unknownOperator(name))
	}
	if err := tx.NoteRevoked(store.OperatorKey, held.Key); err != nil {
		return err
	}
	return store.Credentials.Delete(tx.Tx, name)
}

// IssuedBy implements access.Control.
func (c *Control) IssuedBy(ctx context.Context, name string) (*access.Holders, error) {
	return state.Read(ctx, c.db, func(tx *state.Tx) (*access.Holders, error) { return issuedBy(tx, name) })
}

// issuedBy goes by names, not keys, so that it still finds what was issued before the holder's credentials were replaced or revoked.
func issuedBy(tx *state.Tx, name string) (*access.Holders, error) {
	if tx.Empty() || name == "" {
		return nil, unknownOperator(name)
	}
	credentials, credentialsErr := store.Credentials.All(tx.Tx)
	tokens, tokensErr := store.Tokens.All(tx.Tx)
	agents, agentsErr := tx.AllAgents()
	if err := errors.Join(credentialsErr, tokensErr, agentsErr); err != nil {
		return nil, err
	}
	var issued access.Holders
	issuers := map[string]bool{name: true}
	for found := 0; found < len(issuers); {
		found = len(issuers)
		for holder, held := range credentials {
			if issuers[held.Issuer.Name] && !issuers[holder] {
				issuers[holder] = true
				issued.Operators = append(issued.Operators, holder)
			}
		}
	}
	for id, token := range tokens {
		if issuers[token.Issuer] && token.Spent(time.Now()) == "" {
			issued.Tokens = append(issued.Tokens, id)
		}
	}
	for machine, agent := range agents {
		if issuers[agent.Issuer] {
			issued.Agents = append(issued.Agents, machine)
		}
	}
	if _, found := credentials[name]; !found && issued.Empty() {
		return nil, unknownOperator(name)
	}
	issued.Sort()
	return &issued, nil
}

// RevokeWithIssued implements access.Control.
func (c *Control) RevokeWithIssued(ctx context.Context, name string) (*access.Holders, error) {
	return state.Write(ctx, c.db, func(tx *state.Tx) (*access.Holders, error) {
		issued, err := issuedBy(tx, name)
		if err != nil {
			return nil, err
		}
		for _, holder := range append([]string{name}, issued.Operators...) {
			if err := revokeCredentials(tx, holder); err != nil && !errors.Is(err, provider.ErrNotFound) {
				return nil, err
			}
		}
		for _, id := range issued.Tokens {
			if err := revokeToken(tx, id); err != nil {
				return nil, err
			}
		}
		return issued, nil
	})
}
