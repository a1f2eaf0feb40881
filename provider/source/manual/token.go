package manual

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/provider/control/access"
)

// joinToken is one host's token, both as it was issued and parsed.
type joinToken struct {
	issued *access.IssuedToken
	parsed api.Token
}

func (h *host) newToken(ctx context.Context) (joinToken, error) {
	e := h.enlister
	// Adopt is safe: the token goes only to a host that the operator has named, and whose key SSH has checked.
	request := access.TokenRequest{Zone: h.labels.Zone, Domains: h.labels.Domains, Tags: h.labels.Tags, Adopt: true, Servers: e.Servers, TTL: e.Timeout, Uses: 1}
	issued, err := e.Access.NewToken(ctx, request)
	if err != nil {
		return joinToken{}, err
	}
	parsed, err := api.ParseToken(string(issued.Text))
	return joinToken{issued, parsed}, err
}

// checkSameServer refuses a host that has joined a server other than the token's.
func (t joinToken) checkSameServer(found facts) error {
	if found.status.Joined && !t.parsed.Follows(found.status.Authority) {
		return fmt.Errorf("the host is machine %s of another server: undo that there, or run 'berth-agent leave' on the host", found.status.Machine)
	}
	return nil
}

// loopbackOnly reports whether no other machine could reach any of the token's servers.
func (t joinToken) loopbackOnly() bool {
	for _, server := range t.parsed.Servers {
		address, err := netip.ParseAddrPort(server)
		if err != nil || !address.Addr().IsLoopback() {
			return false
		}
	}
	return true
}

// revokeIfUnused also works once the run is interrupted.
func (h *host) revokeIfUnused(ctx context.Context, t joinToken) (used bool) {
	e, id := h.enlister, t.issued.ID
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	tokens, _ := e.Access.Tokens(ctx) // if they cannot be listed, revoking is the safe choice
	if slices.ContainsFunc(tokens, func(token access.Token) bool { return token.ID == id && token.Used > 0 }) {
		return true
	}
	if err := e.Access.RevokeToken(ctx, id); err != nil {
		h.notice("cannot revoke its token %s, which expires within %v: %v", id, e.Timeout, err)
	}
	return false
}
