package control_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/engine"
	"github.com/berth-project/berth/trust"
)

// Whatever the holder of credentials with a final end does, and those whom they let in, nothing outlives that end.
func TestNothingOutlivesItsFirstIssuer(t *testing.T) {
	e := engine.New()
	defer e.Close()
	if err := e.Configure(t.Context(), provider.Config{State: t.TempDir()}); err != nil {
		t.Fatal(err)
	}
	c, random := e.Control(), rand.New(rand.NewPCG(1, 2))
	requests := map[string][]byte{} // by the key's id
	issue := func(ctx context.Context, request access.CredentialsRequest) (*access.SignedCertificate, error) {
		identity, _ := trust.NewIdentity()
		request.Request, _ = identity.Request()
		request.Role, request.Replace = access.Admin, true
		signed, err := c.IssueCredentials(ctx, request)
		if err == nil {
			requests[signed.Credentials.Key] = request.Request
		}
		return signed, err
	}
	first, err := issue(t.Context(), access.CredentialsRequest{Name: "a", TTL: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	for step := range 300 {
		all, err := c.Credentials(t.Context())
		for _, held := range all {
			if held.Expires.After(first.Credentials.Expires) {
				t.Fatalf("step %d: %+v outlives %+v", step, held, first.Credentials)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		caller := all[random.IntN(len(all))]
		ctx := access.WithCaller(t.Context(), caller)
		switch action := random.IntN(4); {
		case action == 0 && len(all) > 1:
			err = c.RevokeCredentials(ctx, all[random.IntN(len(all))].Name)
		case action == 1:
			_, err = c.RenewCredentials(ctx, access.RenewalRequest{Request: requests[caller.Key]})
		default:
			_, err = issue(ctx, access.CredentialsRequest{Name: string(rune('a' + random.IntN(4))), TTL: time.Duration(random.IntN(3)) * time.Hour, Renewable: true})
		}
		if err != nil {
			t.Fatalf("step %d: %v", step, err)
		}
	}
}
