package plugin

import (
	"context"
	"errors"
	"path"
	"reflect"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/plugin/internal/schema"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// The tests of this package treat some features of the baseline as if they had been added later.
func init() {
	for _, id := range []string{
		"Application.7", // multiple
		"Machine.31",    // member
		"Source.6",      // pools
		"LxdProfile.2",  // description
		"Model.12",      // owner, which is output-only
		"zone-spread=distinct", "deployer=berth", "constraint=pool", "architecture=riscv64", "ProviderService/Replace",
	} {
		delete(schema.Baseline, id)
	}
}

// firstRelease makes a server lack the calls that are not in the baseline.
var firstRelease = grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if !schema.Baseline[schema.Call(info.FullMethod).ID] {
		return nil, status.Error(codes.Unimplemented, "unknown method")
	}
	return handle(ctx, request)
})

// lacking makes a server say that it lacks some features.
func lacking(ids ...string) grpc.ServerOption {
	return grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if _, asked := request.(*pb.FeatureList); asked {
			return &pb.FeatureList{Ids: ids}, nil
		}
		return handle(ctx, request)
	})
}

func requestFor(app provider.Application) provider.Request {
	return provider.Request{Applications: []provider.ApplicationRequest{{Application: app}}}
}

func TestAnOlderProviderIsNotSentWhatItLacks(t *testing.T) {
	for id, c := range map[string]struct {
		request provider.Request
		name    string
	}{
		"Application.7":        {requestFor(provider.Application{Multiple: 2}), "the field Application.multiple"},
		"zone-spread=distinct": {requestFor(provider.Application{Spread: " Distinct"}), `the zone-spread "distinct"`},
		"deployer=berth":       {provider.Request{Settings: provider.SettingsChange{Deployer: new(provider.DeployerBerth)}}, `the deployer "berth"`},
		"constraint=pool":      {requestFor(provider.Application{Constraints: constraints.MustParse("mem=1G pool=a")}), `the constraint "pool"`},
		"architecture=riscv64": {requestFor(provider.Application{Constraints: constraints.MustParse("arch=riscv64")}), `the architecture "riscv64"`},
	} {
		t.Run(id, func(t *testing.T) {
			r := &recorder{}
			for _, old := range []provider.Provider{dial(t, r, firstRelease), dial(t, r, lacking(id))} {
				// The second client stands for a tool whose plugin calls the old server.
				for _, p := range []provider.Provider{old, dial(t, old)} {
					_, err := p.Reserve(t.Context(), c.request)
					wantError(t, err, provider.ErrUnsupported, c.name, "upgrade the provider")
					_, err = p.Apply(t.Context(), provider.ApplyRequest{Request: c.request}, provider.Operator{})
					wantError(t, err, provider.ErrUnsupported, c.name)
				}
			}
			if r.method != "" {
				t.Fatalf("the provider got a call of %s", r.method)
			}
			if _, err := dial(t, r).Reserve(t.Context(), c.request); err != nil || !reflect.DeepEqual(r.got, c.request) {
				t.Errorf("a current provider got %+v (%v)", r.got, err)
			}
		})
	}
}

func TestAMissingCallIsNamed(t *testing.T) {
	_, err := dial(t, &recorder{}, firstRelease).Replace(t.Context(), provider.ReplaceRequest{})
	wantError(t, err, provider.ErrUnsupported, "the call Replace")

	noStreams := grpc.StreamInterceptor(func(any, grpc.ServerStream, *grpc.StreamServerInfo, grpc.StreamHandler) error {
		return status.Error(codes.Unimplemented, "unknown method")
	})
	_, err = dial(t, &recorder{}, noStreams).Apply(t.Context(), provider.ApplyRequest{}, provider.Operator{})
	wantError(t, err, provider.ErrUnsupported, "the call Apply")
}

func TestARequestWithinTheBaselineIsOneCall(t *testing.T) {
	var calls []string
	p := dial(t, &recorder{}, grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		calls = append(calls, path.Base(info.FullMethod))
		return handle(ctx, request)
	}))
	request := requestFor(provider.Application{Spread: "EVEN", Constraints: constraints.MustParse("arch=x86_64 mem=1G")})
	if _, err := p.Reserve(t.Context(), request); err != nil || !slices.Equal(calls, []string{"Reserve"}) {
		t.Errorf("the server got %v (%v)", calls, err)
	}
}

func TestOutputOnlyFieldsAreLeftOutForAnOlderProvider(t *testing.T) {
	r := &recorder{}
	plan := &provider.Plan{Name: "m", Owner: "o", Deployment: provider.Deployment{
		Applications: []provider.Application{{Name: "a", Multiple: 2, Spread: provider.SpreadDistinct}},
	}}
	want := &provider.Plan{Name: "m", Deployment: provider.Deployment{
		Applications: []provider.Application{{Name: "a", Spread: provider.SpreadDistinct}},
	}}
	if _, err := dial(t, r, firstRelease).Commit(t.Context(), plan); err != nil || !reflect.DeepEqual(r.got, want) {
		t.Errorf("the older provider got %+v (%v)", r.got, err)
	}
	if _, err := dial(t, r).Commit(t.Context(), plan); err != nil || !reflect.DeepEqual(r.got, plan) || plan.Owner == "" {
		t.Errorf("a current provider got %+v (%v)", r.got, err)
	}
}

func TestAValueThatNobodyKnowsKeepsTheProvidersMessage(t *testing.T) {
	r := &recorder{err: document.Mistakes{{Message: "did you mean even?"}}}
	for _, p := range []provider.Provider{dial(t, r), dial(t, r, firstRelease)} {
		_, err := p.Plan(t.Context(), requestFor(provider.Application{Spread: "evn"}))
		wantError(t, err, provider.ErrUnsupported, "did you mean even?")
		sameDetail[document.Mistakes](t, err, r.err)
		if _, err := p.Plan(t.Context(), requestFor(provider.Application{Spread: "even"})); errors.Is(err, provider.ErrUnsupported) {
			t.Error("another mistake matches ErrUnsupported")
		}
	}
}

func TestUnknownFieldsAreRefused(t *testing.T) {
	r := &recorder{}
	stub := pb.NewProviderServiceClient(listen(t, r))
	app := &pb.Application{}
	app.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1))
	reply, err := stub.Reserve(t.Context(), &pb.Request{Applications: []*pb.ApplicationRequest{{Application: app}}})
	if err != nil {
		t.Fatal(err)
	}
	wantError(t, errors.New(reply.GetFailure().GetMessage()), nil, "field number 999 of Application")
	if r.method != "" || !slices.Contains(reply.Failure.Kinds, pb.FailureKind_FAILURE_KIND_UNSUPPORTED) {
		t.Errorf("got %v, and the provider got a call of %q", reply, r.method)
	}
}

// olderClient is a connection on which a client says that it knows only some of the later fields.
type olderClient struct {
	*grpc.ClientConn
	fields []string
}

func (c olderClient) header(ctx context.Context) context.Context {
	return metadata.NewOutgoingContext(ctx, metadata.MD{"berth-fields": c.fields})
}

func (c olderClient) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	return c.ClientConn.Invoke(c.header(ctx), method, request, reply, options...)
}

func (c olderClient) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return c.ClientConn.NewStream(c.header(ctx), desc, method, options...)
}

// storedThings is a provider with one of each thing called "new", which has a later field, and one called "old".
type storedThings struct{ recorder }

func (*storedThings) Status(_ context.Context, name string) (*provider.Plan, error) {
	switch name {
	case "new":
		return &provider.Plan{Applications: []provider.Application{{Multiple: 2}}}, nil
	case "old":
		return &provider.Plan{Owner: "output-only", Applications: []provider.Application{{Spread: provider.SpreadDistinct}}}, nil
	}
	return nil, provider.ErrNotFound
}

func (*storedThings) Machines(context.Context, provider.MachineQuery) (*provider.MachineList, error) {
	return &provider.MachineList{Machines: []inventory.Machine{{Name: "new", Member: "m"}, {Name: "old"}}}, nil
}

func (*storedThings) Sources(context.Context) ([]provider.Source, error) {
	return []provider.Source{{Name: "new", Pools: []string{"p"}}, {Name: "old"}}, nil
}

func (*storedThings) Profiles(context.Context) ([]profiles.Profile, error) {
	return []profiles.Profile{{Name: "new", Description: "d"}, {Name: "old"}}, nil
}

func errorOf[T any](_ T, err error) error { return err }

func TestAnOlderClientCannotEraseStoredFields(t *testing.T) {
	ctx := t.Context()
	for method, c := range map[string]struct {
		id, field string
		call      func(p provider.Provider, name string) error
	}{
		"Commit": {"Application.7", "Application.multiple", func(p provider.Provider, name string) error {
			return errorOf(p.Commit(ctx, &provider.Plan{Name: name}))
		}},
		"Apply": {"Application.7", "Application.multiple", func(p provider.Provider, name string) error {
			return errorOf(p.Apply(ctx, provider.ApplyRequest{Plan: &provider.Plan{Name: name}}, provider.Operator{}))
		}},
		"AddMachines": {"Machine.31", "Machine.member", func(p provider.Provider, name string) error {
			return errorOf(p.AddMachines(ctx, []inventory.Machine{{Name: name}}))
		}},
		"AddSource": {"Source.6", "Source.pools", func(p provider.Provider, name string) error {
			return errorOf(p.AddSource(ctx, provider.Source{Name: name}, provider.Operator{}))
		}},
		"AddProfile": {"LxdProfile.2", "LxdProfile.description", func(p provider.Provider, name string) error {
			return errorOf(p.AddProfile(ctx, provider.ProfileRequest{Profile: profiles.Profile{Name: name}}))
		}},
	} {
		t.Run(method, func(t *testing.T) {
			stored := &storedThings{}
			server := listen(t, stored)
			released := NewClient(olderClient{server, nil})
			for _, p := range []provider.Provider{
				released,
				NewClient(olderClient{server, []string{"Host.999"}}),
				dial(t, released), // a current client, whose plugin is older
				NewClient(olderClient{listen(t, NewClient(server)), nil}), // an older client, whose plugin is current
			} {
				stored.method = ""
				wantError(t, c.call(p, "new"), provider.ErrUnsupported, c.field, "upgrade the client")
				if stored.method != "" {
					t.Errorf("the provider got a call of %s", stored.method)
				}
				if err := errors.Join(c.call(p, "old"), c.call(p, "absent")); err != nil || stored.method != method {
					t.Errorf("a call that loses nothing got %v", err)
				}
			}
			if err := errors.Join(c.call(NewClient(server), "new"), c.call(NewClient(olderClient{server, []string{c.id}}), "new")); err != nil {
				t.Errorf("a client that knows the field got %v", err)
			}
		})
	}
}
