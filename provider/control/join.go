package control

import (
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"iter"
	"reflect"
	"strings"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/internal/machines"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/trust"
)

// JoinRequest comes from a host that has shown that it holds its key.
type JoinRequest struct {
	Agent     string
	Secret    trust.Secret
	Report    *AgentReport
	Addresses []string
	Host      api.Host
	// Expires is when the certificate that it will get does.
	Expires time.Time
	// Authority is the pin in its token, which an agent of the first release does not send.
	Authority string
}

// Admission is the machine that an agent speaks for, or why it is refused.
type Admission struct {
	Machine string
	Refusal *api.Refusal
	// Authority is the pin that one which has joined trusts.
	Authority string
}

// Join decides on requests in one transaction.
func (c *Control) Join(ctx context.Context, requests []JoinRequest) ([]Admission, error) {
	return state.Write(ctx, c.db, func(tx *state.Tx) (_ []Admission, err error) {
		results := make([]Admission, len(requests))
		for i, request := range requests {
			if results[i], err = join(tx, request); err != nil {
				return nil, err
			}
		}
		return results, nil
	})
}

func refuse(code api.Code, format string, args ...any) (Admission, error) {
	return Admission{Refusal: &api.Refusal{Code: code, Message: fmt.Sprintf(format, args...)}}, nil
}

func join(tx *state.Tx, request JoinRequest) (Admission, error) {
	digest := trust.Digest([]byte(request.Secret))
	token, found, err := store.Tokens.Get(tx.Tx, digest[:tokenIDLength])
	if err != nil {
		return Admission{}, err
	}
	spent, err := whySpent(tx, token)
	if err != nil {
		return Admission{}, err
	}
	if !found || subtle.ConstantTimeCompare([]byte(digest), []byte(token.Digest)) != 1 {
		spent = "unknown to this server"
	}
	valid := spent == ""
	agents, err := tx.Agents([]string{request.Agent})
	if err != nil {
		return Admission{}, err
	}
	agent, known := agents[request.Agent]
	terms, from := mergeTerms(agent.Terms, token.Terms), Process{Host: request.Host}
	switch {
	case known && valid && token.Machine != "" && !strings.EqualFold(token.Machine, agent.Machine):
		return refuse(api.Denied, "the token is for machine %s, and this host has joined as %s: leave first", token.Machine, agent.Machine)
	case known && isCopy(agent, from) && (!valid || token.Machine == ""):
		return Admission{Refusal: copyRefusal(agent)}, nil
	case known && !isCopy(agent, from) && time.Now().Before(agent.Expires) && (!valid || reflect.DeepEqual(terms, agent.Terms)):
		// An agent that has joined needs no token, so a join that is repeated, or whose answer was lost, uses none up.
	case !valid:
		return refuse(api.BadToken, "the token is %s", spent)
	default:
		if !known {
			result, err := machineFor(tx, request, token.Terms)
			if result.Machine == "" {
				return result, err
			}
			agent.Machine = result.Machine
			// The zone, domains and tags that a machine joined with outlive its agent.
			if terms, err = inheritTerms(tx, agent.Machine, token.Terms); err != nil {
				return Admission{}, err
			}
			if err := tx.DeleteAgents([]string{agent.Machine}); err != nil {
				return Admission{}, err
			}
			tx.NoteNewAgent(agent.Machine)
		}
		if isCopy(agent, from) {
			agent = withOriginal(agent, request.Host)
		}
		agent.Terms, agent.Joined, agent.Issuer = terms, time.Now().UTC(), token.Issuer
		token.Used++
		if err := store.Tokens.Put(tx.Tx, token.ID, token); err != nil {
			return Admission{}, err
		}
	}
	agent.ID = request.Agent
	agent = AgentUpdate{From: from, Report: request.Report, Renewed: request.Expires, Authority: cmp.Or(request.Authority, token.Authority)}.applyTo(agent)
	return Admission{Machine: agent.Machine, Authority: agent.Authority}, putAgents(tx, []access.Agent{agent}, map[string]*AgentReport{agent.ID: request.Report})
}

// mergeTerms keeps the terms that a later token leaves open.
func mergeTerms(old, token access.Terms) access.Terms {
	if len(token.Tags) > 0 {
		old.Tags = token.Tags
	}
	old.Zone = cmp.Or(token.Zone, old.Zone)
	old.Domains = token.Domains.Over(old.Domains)
	return old
}

// inheritTerms gives a token's terms, over those of the agent that a machine has had until now.
func inheritTerms(tx *state.Tx, machine string, token access.Terms) (access.Terms, error) {
	former, err := tx.AgentsOf([]string{machine})
	return mergeTerms(former[machine].Terms, token), err
}

// machineFor names a new agent's machine: the one that its token is for, else one that it evidently is, else a new one.
func machineFor(tx *state.Tx, request JoinRequest, terms access.Terms) (Admission, error) {
	directory, err := tx.Directory()
	if err != nil {
		return Admission{}, err
	}
	name := terms.Machine
	if name == "" {
		found, err := recognize(tx, directory, request, terms.Adopt)
		if err != nil || found.Refusal != nil {
			return found, err
		}
		name = found.Machine
	}
	if name == "" {
		name = unusedName(directory, request)
	}
	if m, known := directory.Machine(name); known {
		return Admission{Machine: m.Name}, nil
	}
	if directory.Len() >= inventory.MaxMachines {
		return refuse(api.Denied, "%v", inventory.ErrTooManyMachines)
	}
	return Admission{Machine: name}, nil
}

// recognize finds the stored machine that a host is. Its answer is zero if there is none.
func recognize(tx *state.Tx, directory state.Directory, request JoinRequest, adopt bool) (Admission, error) {
	found, err := recognizeJoined(tx, directory, request, adopt)
	if err != nil || found != (Admission{}) {
		return found, err
	}
	name := machines.Recognize(&request.Report.machine, request.Addresses, func(clue inventory.Clue) iter.Seq[*inventory.Machine] {
		return directory.WithClue(clue, func(name string) bool { return !directory.HasAgent(name) })
	})
	// The match rests on what the host says of itself. Making it a new machine instead could give one machine out twice.
	if m, known := directory.Machine(name); known && !adopt && needsAdopt(&m) {
		return refuse(api.Denied, "this host looks like machine %s, which a model holds or a source controls: "+
			"join with a token from berth token --machine %[1]s, or from berth token --adopt", name)
	}
	return Admission{Machine: name}, nil
}

// needsAdopt reports whether an ordinary token is too little to become a machine.
func needsAdopt(m *inventory.Machine) bool { return m.Model != "" || m.Controlled() }

// unusedName is the host's own name or, if a machine has that, the same with a part of its agent's id.
func unusedName(directory state.Directory, request JoinRequest) string {
	name := request.Report.machine.Name
	for seed := request.Agent; directory.Has(name); seed = trust.Digest([]byte(seed)) {
		name = fmt.Sprintf("%.50s-%.6s", request.Report.machine.Name, seed)
	}
	return name
}
