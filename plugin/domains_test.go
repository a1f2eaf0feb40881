package plugin

import (
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

func TestAnOlderProviderIsNotSentDomains(t *testing.T) {
	ctx, r := t.Context(), &recorder{}
	old, domains := dial(t, r, firstRelease), inventory.Domains{inventory.KindRack: "r1"}
	for field, err := range map[string]error{
		"Machine.domains":    errorOf(old.AddMachines(ctx, []inventory.Machine{{Name: "n", Domains: domains}})),
		"Overrides.domains":  errorOf(old.EditMachines(ctx, provider.MachineEdit{Set: inventory.Overrides{Domains: &domains}})),
		"Source.domain_tags": errorOf(old.AddSource(ctx, provider.Source{DomainTags: inventory.DomainTags(domains)}, provider.Operator{})),
	} {
		wantError(t, err, provider.ErrUnsupported, field, "upgrade the provider")
	}
	if r.method != "" {
		t.Fatalf("the provider got a call of %s", r.method)
	}
	// A provider works out a host's domains itself.
	_, err := old.Commit(ctx, &provider.Plan{Hosts: []provider.Host{{ID: "0", Domains: domains}}})
	if err != nil || r.got.(*provider.Plan).Hosts[0].Domains != nil {
		t.Errorf("the provider got %+v (%v)", r.got, err)
	}
}
