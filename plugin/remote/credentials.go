package remote

import (
	"fmt"
	"os"
	"time"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/trust"
)

// ReadCredentials reads the file that 'berth credentials issue' wrote.
func ReadCredentials(path string) (identity trust.Identity, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return identity, fmt.Errorf("cannot read the credentials ('berth credentials issue' makes them, on the server): %w", err)
	}
	identity, err = trust.ParseCredentials(text)
	if err != nil {
		return identity, fmt.Errorf("%s %w", path, err)
	}
	return identity, nil
}

// RenewalNotice says why the credentials that a provider was configured with should be renewed, or is empty.
// Of a rotation it knows only if the provider is a Client, or a Switch to one.
func RenewalNotice(config provider.Config, p provider.Provider) string {
	if config.Server == "" {
		return ""
	}
	const advice = "run 'berth credentials renew'"
	// Whatever is wrong with the file, connecting has reported it.
	identity, _ := ReadCredentials(config.Credentials)
	if end, soon := expiry(identity); soon {
		return fmt.Sprintf("the credentials in %s expire at %s: %s", config.Credentials, end.UTC().Format(time.RFC3339), advice)
	}
	if s, ok := p.(*Switch); ok {
		p = s.Provider
	}
	if client, ok := p.(*Client); ok && client.Superseded {
		return fmt.Sprintf("the server's authority has been rotated, and the credentials in %s still trust the former one: %s", config.Credentials, advice)
	}
	return ""
}

// expiry says when an identity's certificate ends, and whether it is time to renew it.
func expiry(identity trust.Identity) (end time.Time, soon bool) {
	leaf, err := identity.Leaf()
	if err != nil {
		return time.Time{}, false
	}
	return leaf.NotAfter, trust.ExpiresSoon(trust.SignedAt(leaf), leaf.NotAfter, time.Now())
}
