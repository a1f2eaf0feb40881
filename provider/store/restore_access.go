package store

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/trust"
)

// AccessChange is what a restore does to who can use a server.
type AccessChange struct {
	// LetIn are those that the backup lets in, and the state did not.
	LetIn access.Holders
	// KeptOut are those in the backup that the state knows to have been revoked or replaced since.
	KeptOut access.Holders
	// KeptAuthority is set if the backup's authority has been replaced since, so that the state keeps its own.
	KeptAuthority bool
}

// accessRows is all that says who can use a server.
type accessRows struct {
	revoked     map[string]revocation
	credentials map[string]access.Credentials
	tokens      map[string]Token
	agents      map[string]access.Agent // by machine
	authority   StoredAuthority
}

func (tx *Tx) accessRows() (rows accessRows, _ error) {
	var errs [5]error
	rows.revoked, errs[0] = revocations.All(tx)
	rows.credentials, errs[1] = Credentials.All(tx)
	rows.tokens, errs[2] = Tokens.All(tx)
	rows.agents, errs[3] = tx.AllAgents()
	rows.authority, _, errs[4] = Authority.Get(tx, AuthorityName)
	return rows, errors.Join(errs[:]...)
}

func (r accessRows) isRevoked(kind Revocable, id string) bool {
	_, found := r.revoked[kind.rowName(id)]
	return found
}

// keepRevocations edits a state that has just been restored, so that what was revoked before the restore stays so.
func (tx *Tx) keepRevocations(before accessRows) (change AccessChange, _ error) {
	restored, err := tx.accessRows()
	if err != nil {
		return change, err
	}
	for _, keep := range []func(before, restored accessRows, change *AccessChange) error{tx.keepAuthority, tx.keepCredentials, tx.keepTokens, tx.keepAgents} {
		if err := keep(before, restored, &change); err != nil {
			return change, err
		}
	}
	change.LetIn.Sort()
	change.KeptOut.Sort()
	maps.DeleteFunc(before.revoked, func(name string, r revocation) bool { return !r.Time.After(restored.revoked[name].Time) })
	return change, tx.putRevocations(before.revoked)
}

func (tx *Tx) keepAuthority(before, restored accessRows, change *AccessChange) error {
	present := before.authority
	if restored.authority.Key == "" {
		// The backup is from before any server ran, so it has no clients that another authority would suit.
		if present.Key == "" {
			return nil
		}
		return Authority.Put(tx, AuthorityName, present)
	}
	backups, err := trust.LoadAuthority(restored.authority.Identity)
	if err != nil {
		return err
	}
	if present.Identity == restored.authority.Identity {
		present.Retired = max(present.Retired, restored.authority.Retired)
		return Authority.Put(tx, AuthorityName, present)
	}
	if own, err := trust.LoadAuthority(present.Identity); err == nil && slices.Contains(own.FormerPins(), backups.Pin()) {
		change.KeptAuthority = true
		return Authority.Put(tx, AuthorityName, present)
	}
	if before.isRevoked(AuthorityKey, backups.Pin()) {
		return errors.New("the backup's authority has been rotated since, and this state no longer has its successor: restore a later backup first, or give --readmit")
	}
	return nil
}

func (tx *Tx) keepCredentials(before, restored accessRows, change *AccessChange) error {
	for name, saved := range restored.credentials {
		present, has := before.credentials[name]
		revoked := before.isRevoked(OperatorKey, saved.Key)
		if revoked {
			change.KeptOut.Operators = append(change.KeptOut.Operators, name)
		}
		var err error
		switch {
		case has && (revoked || present.Key == saved.Key && !saved.Signed.After(present.Signed)):
			// Their holder has the file that replaced or renewed those in the backup.
			err = Credentials.Put(tx, name, present)
		case revoked:
			err = Credentials.Delete(tx, name)
		default:
			if present.Key != saved.Key && time.Now().Before(saved.Expires) {
				change.LetIn.Operators = append(change.LetIn.Operators, name)
			}
			if saved.Previous != nil && before.isRevoked(OperatorKey, saved.Previous.Key) {
				saved.Previous = nil
				err = Credentials.Put(tx, name, saved)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) keepTokens(before, restored accessRows, change *AccessChange) error {
	for id, token := range restored.tokens {
		if token.Spent(time.Now()) != "" {
			continue
		}
		present, has := before.tokens[id]
		token.Revoked = present.Revoked || before.isRevoked(JoinToken, id)
		token.Used = max(token.Used, present.Used)
		switch {
		case token.Spent(time.Now()) != "":
			change.KeptOut.Tokens = append(change.KeptOut.Tokens, id)
		case !has:
			change.LetIn.Tokens = append(change.LetIn.Tokens, id)
		}
		if err := Tokens.Put(tx, id, token); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) keepAgents(before, restored accessRows, change *AccessChange) error {
	presentKeys := map[string]bool{}
	for _, agent := range before.agents {
		presentKeys[agent.ID] = true
	}
	restoredKeys := map[string]bool{}
	for _, agent := range restored.agents {
		restoredKeys[agent.ID] = true
	}
	var kept []access.Agent
	var removed []string
	for machine, saved := range restored.agents {
		present, has := before.agents[machine]
		// A key that was removed may have joined again, before or after the backup.
		revoked := !presentKeys[saved.ID] && before.revoked[AgentKey.rowName(saved.ID)].Time.After(saved.Joined)
		switch {
		case revoked && has && !restoredKeys[present.ID]:
			// Its report is not the one that the restored machine has.
			present.Report, present.Stale = "", saved.Stale
			kept = append(kept, present)
		case revoked:
			removed = append(removed, machine)
		case !presentKeys[saved.ID]:
			change.LetIn.Agents = append(change.LetIn.Agents, machine)
		case present.ID == saved.ID && renewedSince(present, saved):
			saved.Expires, saved.Authority = present.Expires, present.Authority
			kept = append(kept, saved)
		}
		if revoked {
			change.KeptOut.Agents = append(change.KeptOut.Agents, machine)
		}
	}
	if err := tx.PutAgents(kept); err != nil {
		return err
	}
	// Nothing else would ever find these silent.
	return tx.LeaveWithoutAgents(removed)
}

// renewedSince allows for a certificate's end being in whole seconds, and for an agent naming its new authority only afterwards.
func renewedSince(present, saved access.Agent) bool {
	return present.Expires.After(saved.Expires) || present.Expires.Equal(saved.Expires) && present.Authority != saved.Authority
}
