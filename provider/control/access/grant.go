package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

// Role says which calls some credentials may make.
type Role string

// The roles. Each may make every call that the one before it may.
const (
	Reader   Role = "reader"
	Operator Role = "operator"
	Admin    Role = "admin"
)

// DefaultRole is that of new credentials, unless another is asked.
const DefaultRole = Operator

// Roles lists the roles, the weakest first.
var Roles = []Role{Reader, Operator, Admin}

// ParseRole reads a role's name.
func ParseRole(text string) (Role, error) {
	if !slices.Contains(Roles, Role(text)) {
		return "", fmt.Errorf("%q is not a role: use reader, operator or admin", text)
	}
	return Role(text), nil
}

// Includes reports whether the role may do all that another may. An unknown role includes none, and none includes it.
func (r Role) Includes(other Role) bool {
	rank := slices.Index(Roles, other)
	return rank >= 0 && slices.Index(Roles, r) >= rank
}

// Grant is what some credentials may do. The state keeps it, so a certificate says only who is calling.
type Grant struct {
	Role Role `json:"role"`
	// Models are patterns, as path.Match reads them, for the models that it may see and change. None means all.
	Models []string `json:"models,omitempty"`
	// Pools are those whose machines it may take, cordon and import. None means all.
	Pools []string `json:"pools,omitempty"`
}

// All lifts a limit, when it is among the models or pools that are asked for.
const All = "*"

// Over returns what is granted when g is asked for in place of old, which is zero for new credentials.
// What g leaves unsaid stays as it was, so that to change one limit never lifts another, or raises the role.
func (g Grant) Over(old Grant) Grant {
	g.Role = cmp.Or(g.Role, old.Role, DefaultRole)
	if len(g.Models) == 0 && g.Role != Admin {
		g.Models = old.Models
	}
	if len(g.Pools) == 0 && g.Role == Operator {
		g.Pools = old.Pools
	}
	if slices.Contains(g.Models, All) {
		g.Models = nil
	}
	if slices.Contains(g.Pools, All) {
		g.Pools = nil
	}
	return g
}

// Validate refuses a grant that cannot mean what it says.
func (g Grant) Validate() error {
	if _, err := ParseRole(string(g.Role)); err != nil {
		return err
	}
	if g.Role == Admin && g.IsLimited() {
		return errors.New("an admin cannot be limited to some models or pools: use the role operator")
	}
	if g.Role == Reader && len(g.Pools) > 0 {
		return errors.New("a reader takes no machines, so it cannot be limited to some pools")
	}
	for _, pattern := range g.Models {
		// A pattern with a letter in place of each of its wildcards must be a name.
		sample := strings.NewReplacer("*", "x", "?", "x", "[", "x", "]", "x", "^", "x").Replace(pattern)
		if _, err := path.Match(pattern, ""); err != nil || !provider.ValidName(sample) {
			return fmt.Errorf("%q matches no model's name: give a name, or a pattern such as 'web-*'", pattern)
		}
	}
	for _, pool := range g.Pools {
		if pool == "" || len(pool) > inventory.MaxNameLength || strings.ContainsAny(pool, "*?,") {
			return fmt.Errorf("%q cannot name a pool: give each pool's name in full", pool)
		}
	}
	return nil
}

// HasModel reports whether a model is within the grant.
func (g Grant) HasModel(name string) bool {
	return len(g.Models) == 0 || slices.ContainsFunc(g.Models, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// HasPool reports whether a pool is within the grant.
func (g Grant) HasPool(name string) bool {
	name = cmp.Or(name, inventory.DefaultPool)
	return len(g.Pools) == 0 || slices.ContainsFunc(g.Pools, func(pool string) bool { return strings.EqualFold(pool, name) })
}

// Covers reports whether it is evident that the grant allows all that another does.
func (g Grant) Covers(other Grant) bool {
	covers := func(limit, others []string) bool {
		return len(limit) == 0 || len(others) > 0 && !slices.ContainsFunc(others, func(name string) bool { return !slices.Contains(limit, name) })
	}
	return g.Role.Includes(other.Role) && covers(g.Models, other.Models) && covers(g.Pools, other.Pools)
}

// IsLimited reports whether the grant is for only some models or pools.
func (g Grant) IsLimited() bool { return len(g.Models)+len(g.Pools) > 0 }

// Need refuses something unless the grant has a role, or a stronger one.
func (g Grant) Need(role Role, what string) error {
	if g.Role.Includes(role) {
		return nil
	}
	return fmt.Errorf("%w: %s needs the role %s, and the credentials have the role %s", provider.ErrForbidden, what, role, g.Role)
}

// NeedModel refuses a model that is outside the grant, in the same words whether it exists or not.
func (g Grant) NeedModel(name string) error {
	if g.HasModel(name) {
		return nil
	}
	return fmt.Errorf("%w: the credentials are for the models %s, not for %.100q: name one of those, or ask an admin for other credentials",
		provider.ErrForbidden, strings.Join(g.Models, ","), name)
}

// NeedPool refuses a machine whose pool is outside the grant.
func (g Grant) NeedPool(machine, pool string) error {
	if g.HasPool(pool) {
		return nil
	}
	return fmt.Errorf("%w: the credentials are for the pools %s, and %s is in pool %s: leave it out, or ask an admin",
		provider.ErrForbidden, strings.Join(g.Pools, ","), machine, cmp.Or(pool, inventory.DefaultPool))
}

// Issuer is the credentials with which others were issued. It is zero for those issued on the state itself.
type Issuer struct {
	Name string `json:"name"`
	Key  string `json:"key"` // its id
}

type callerKey struct{}

// WithCaller holds the calls under a context to the grant of the credentials that make them.
func WithCaller(ctx context.Context, caller Credentials) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// Unlimited lifts the caller's limits, for work that takes none of its input. Whoever does it conceals the outcome.
func Unlimited(ctx context.Context) context.Context {
	caller := CallerOf(ctx)
	caller.Models, caller.Pools = nil, nil
	return WithCaller(ctx, caller)
}

// CallerOf returns who makes a call. One that did not come through a server is an admin with no name or key.
func CallerOf(ctx context.Context) Credentials {
	if caller, ok := ctx.Value(callerKey{}).(Credentials); ok {
		return caller
	}
	return Credentials{Role: Admin}
}
