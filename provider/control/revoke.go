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
	if err := cmp.Or(tx.NoteEnded(held), store.Credentials.Delete(tx.Tx, name)); err != nil {
		return err
	}
	return endRenewals(tx, name)
}

// endRenewals keeps what an operator issued from being renewed, even once their name has been issued again.
func endRenewals(tx *state.Tx, issuer string) error {
	all, err := store.Credentials.All(tx.Tx)
	if err != nil {
		return err
	}
	for name, held := range all {
		if held.Issuer.Name != issuer || held.RenewalSeconds == 0 {
			continue
		}
		held.RenewalSeconds = 0
		if err := store.Credentials.Put(tx.Tx, name, held); err != nil {
			return err
		}
	}
	return nil
}

// IssuedBy implements access.Control.
func (c *Control) IssuedBy(ctx context.Context, name string) (*access.Holders, error) {
	return state.Read(ctx, c.db, func(tx *state.Tx) (*access.Holders, error) { return issuedBy(tx, name) })
}

// descendants gives the keys that an operator has had, those that these issued, and so on, and the names of their holders.
// The chain leads through keys that have since been revoked or replaced.
func descendants(all []store.Lineage, name string) (keys, holders map[string]bool) {
	keys, holders = map[string]bool{}, map[string]bool{name: true}
	for found := -1; found < len(keys); {
		found = len(keys)
		for _, l := range all {
			if l.Name == name || l.Issuer.Name == name || keys[l.Issuer.Key] {
				keys[l.Key], holders[l.Name] = true, true
			}
		}
	}
	return keys, holders
}

func issuedBy(tx *state.Tx, name string) (*access.Holders, error) {
	if tx.Empty() || name == "" {
		return nil, unknownOperator(name)
	}
	credentials, credentialsErr := store.Credentials.All(tx.Tx)
	tokens, tokensErr := store.Tokens.All(tx.Tx)
	agents, agentsErr := tx.AllAgents()
	lineages, lineagesErr := tx.Lineages()
	if err := errors.Join(credentialsErr, tokensErr, agentsErr, lineagesErr); err != nil {
		return nil, err
	}
	var issued access.Holders
	keys, issuers := descendants(lineages, name)
	for holder, held := range credentials {
		if holder != name && keys[held.Key] {
			issued.Operators = append(issued.Operators, holder)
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
