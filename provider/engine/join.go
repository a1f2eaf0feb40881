package engine

import (
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"reflect"
	"strings"
	"time"

	agentapi "github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/access"
	"github.com/berth-project/berth/provider/placement"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/trust"
)

// Applicant is a host that asks to join, and has shown that it holds its key.
type Applicant struct {
	Agent     string
	Secret    trust.Secret
	Report    *AgentReport
	Addresses []string
	// Expires is when the certificate that it will get does.
	Expires time.Time
}

// Admission is an applicant's machine, or why it has none.
type Admission struct {
	Machine string
	Refusal *agentapi.Refusal
}

// Join decides on applicants in one transaction.
func (e *Engine) Join(ctx context.Context, applicants []Applicant) ([]Admission, error) {
	admissions := make([]Admission, len(applicants))
	return admissions, e.update(ctx, func(s *session) (err error) {
		door := &door{session: s}
		for i, applicant := range applicants {
			if admissions[i], err = door.admit(applicant); err != nil {
				return err
			}
		}
		return nil
	})
}

// door admits the applicants of one transaction.
type door struct {
	*session
	// These are read when an applicant first needs a machine, and kept in step.
	names     map[string]string // of all machines, by key
	agentless *lookalikes
	fleet     *placement.Fleet // as it was then
}

func refuse(code agentapi.Code, format string, args ...any) (Admission, error) {
	return Admission{Refusal: &agentapi.Refusal{Code: code, Message: fmt.Sprintf(format, args...)}}, nil
}

func (d *door) admit(a Applicant) (Admission, error) {
	digest := trust.Digest([]byte(a.Secret))
	token, found, err := store.Tokens.Get(d.tx, digest[:tokenIDLength])
	if err != nil {
		return Admission{}, err
	}
	spent := token.Spent(time.Now())
	if !found || subtle.ConstantTimeCompare([]byte(digest), []byte(token.Digest)) != 1 {
		spent = "unknown to this server"
	}
	agents, err := d.tx.Agents([]string{a.Agent})
	if err != nil {
		return Admission{}, err
	}
	agent, known := agents[a.Agent]
	switch {
	case known && spent == "" && token.Machine != "" && !strings.EqualFold(token.Machine, agent.Machine):
		return refuse(agentapi.Denied, "the token is for machine %s, and this host has joined as %s: leave first", token.Machine, agent.Machine)
	case known && time.Now().Before(agent.Expires) && (spent != "" || reflect.DeepEqual(renewed(agent.Terms, token.Terms), agent.Terms)):
		// A member needs no token, so a join that is repeated, or whose answer was lost, costs nothing.
	case spent != "":
		return refuse(agentapi.BadToken, "the token is %s", spent)
	default:
		if !known {
			admission, err := d.machineFor(a, token.Terms)
			if agent.Machine = admission.Machine; agent.Machine == "" {
				return admission, err
			}
			d.tx.Touch()
		}
		agent.Terms = renewed(agent.Terms, token.Terms)
		token.Used++
		if err := store.Tokens.Put(d.tx, token.ID, token); err != nil {
			return Admission{}, err
		}
	}
	agent.ID, agent.Expires, agent.Report, agent.Stale = a.Agent, a.Expires, a.Report.digest, false
	return Admission{Machine: agent.Machine}, d.putAgents([]access.Agent{agent}, map[string]*AgentReport{agent.ID: a.Report})
}

// renewed keeps the terms that a later token leaves open.
func renewed(old, token access.Terms) access.Terms {
	if len(token.Tags) > 0 {
		old.Tags = token.Tags
	}
	old.Zone = cmp.Or(token.Zone, old.Zone)
	return old
}

// machineFor names a new agent's machine: the one that its token is for, else
// one without an agent that it evidently is, else a new one.
func (d *door) machineFor(a Applicant, terms access.Terms) (_ Admission, err error) {
	if d.names == nil {
		if d.fleet, err = d.inventory(); err != nil {
			return Admission{}, err
		}
		if d.agentless, err = d.lookalikes(d.fleet, false); err != nil {
			return Admission{}, err
		}
		d.names = make(map[string]string, d.fleet.Len())
		for m := range d.fleet.All() {
			d.names[inventory.NameKey(m.Name)] = m.Name
		}
	}
	name := terms.Machine
	if name == "" {
		name = d.agentless.find(&a.Report.machine, a.Addresses)
		// The likeness rests on the host's own word. Making it a new machine instead could give one machine out twice.
		if m, found := d.fleet.Machine(name); found && !terms.Adopt && (m.Model != "" || m.Controlled()) {
			return refuse(agentapi.Denied, "this host looks like machine %s, which a model holds or a source controls: "+
				"join with a token from berth token --machine %[1]s, or from berth token --adopt", name)
		}
	}
	if name == "" {
		name = a.Report.machine.Name
		for seed := a.Agent; d.names[inventory.NameKey(name)] != ""; seed = trust.Digest([]byte(seed)) {
			name = fmt.Sprintf("%.50s-%.6s", a.Report.machine.Name, seed)
		}
	}
	key := inventory.NameKey(name)
	if d.names[key] == "" {
		if len(d.names) >= inventory.MaxMachines {
			return refuse(agentapi.Denied, "%v", inventory.ErrTooManyMachines)
		}
		d.names[key] = name
	}
	d.agentless.take(d.names[key])
	return Admission{Machine: d.names[key]}, nil
}
