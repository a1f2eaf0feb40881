package plugin

import (
	"context"
	"fmt"
	"net"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// recorder notes the last call, and answers it with what the test chose.
type recorder struct {
	method      string
	got, result any
	err         error
}

func record[Out any](r *recorder, method string, argument any) (Out, error) {
	r.method, r.got = method, argument
	result, _ := r.result.(Out)
	return result, r.err
}

func (r *recorder) Close() error { return nil }

func (r *recorder) Configure(_ context.Context, in provider.Config) error {
	_, err := record[any](r, "Configure", in)
	return err
}

func (r *recorder) Models(context.Context) ([]provider.ModelSummary, error) {
	return record[[]provider.ModelSummary](r, "Models", nil)
}

func (r *recorder) Machines(_ context.Context, in provider.MachineQuery) (*provider.MachineList, error) {
	return record[*provider.MachineList](r, "Machines", in)
}

func (r *recorder) AddMachines(_ context.Context, in []inventory.Machine) ([]provider.Change, error) {
	return record[[]provider.Change](r, "AddMachines", in)
}

func (r *recorder) EditMachines(_ context.Context, in provider.MachineEdit) ([]provider.Change, error) {
	return record[[]provider.Change](r, "EditMachines", in)
}

func (r *recorder) RemoveMachines(_ context.Context, in []string) ([]provider.Change, error) {
	return record[[]provider.Change](r, "RemoveMachines", in)
}

func (r *recorder) Needs(_ context.Context, in provider.Request) (*provider.Plan, error) {
	return record[*provider.Plan](r, "Needs", in)
}

func (r *recorder) Plan(_ context.Context, in provider.Request) (*provider.Plan, error) {
	return record[*provider.Plan](r, "Plan", in)
}

func (r *recorder) Diff(_ context.Context, in provider.Request) (*provider.Plan, error) {
	return record[*provider.Plan](r, "Diff", in)
}

func (r *recorder) Reserve(_ context.Context, in provider.Request) (*provider.Plan, error) {
	return record[*provider.Plan](r, "Reserve", in)
}

func (r *recorder) Commit(_ context.Context, in *provider.Plan) (*provider.Plan, error) {
	return record[*provider.Plan](r, "Commit", in)
}

func (r *recorder) Status(_ context.Context, in string) (*provider.Plan, error) {
	return record[*provider.Plan](r, "Status", in)
}

func (r *recorder) AddHosts(_ context.Context, in provider.HostRequest) (*provider.Plan, error) {
	return record[*provider.Plan](r, "AddHosts", in)
}

func (r *recorder) Release(_ context.Context, in provider.ReleaseRequest) (*provider.Plan, error) {
	return record[*provider.Plan](r, "Release", in)
}

func (r *recorder) Replace(_ context.Context, in provider.ReplaceRequest) (*provider.Plan, error) {
	return record[*provider.Plan](r, "Replace", in)
}

func (r *recorder) WhatIf(_ context.Context, in provider.WhatIfRequest) (*provider.Impact, error) {
	return record[*provider.Impact](r, "WhatIf", in)
}

func (r *recorder) Waves(_ context.Context, in provider.WavesRequest) (*provider.Schedule, error) {
	return record[*provider.Schedule](r, "Waves", in)
}

func (r *recorder) Capacity(_ context.Context, in provider.CapacityRequest) (*provider.CapacityReport, error) {
	return record[*provider.CapacityReport](r, "Capacity", in)
}

func (r *recorder) Growth(_ context.Context, in provider.GrowthRequest) (*provider.Growth, error) {
	return record[*provider.Growth](r, "Growth", in)
}

func (r *recorder) Runbook(_ context.Context, in provider.RunbookQuery) (*provider.StoredRunbook, error) {
	return record[*provider.StoredRunbook](r, "Runbook", in)
}

func (r *recorder) LockSteps(_ context.Context, in string, _ provider.Operator) error {
	_, err := record[any](r, "LockSteps", in)
	return err
}

func (r *recorder) RecordSteps(_ context.Context, in provider.StepUpdate) error {
	_, err := record[any](r, "RecordSteps", in)
	return err
}

// dial serves p on a server of its own, with no plugin process.
func dial(t *testing.T, p provider.Provider, options ...grpc.ServerOption) provider.Provider {
	t.Helper()
	return NewClient(listen(t, p, options...))
}

// listen is dial, for a test that needs the connection itself.
func listen(t *testing.T, p provider.Provider, options ...grpc.ServerOption) *grpc.ClientConn {
	t.Helper()
	listener := bufconn.Listen(1 << 20)
	server := grpc.NewServer(append(ServerOptions(), options...)...)
	Register(server, p)
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// filler sets every field that it can reach, each to a value of its own.
type filler struct {
	count int
	// blank leaves scalars zero, and makes empty the lists in which that differs from nil.
	blank bool
}

func (f *filler) make(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	f.count++
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[constraints.Value]():
		if !f.blank {
			v.Set(reflect.ValueOf(constraints.MustParse(fmt.Sprintf(`cores=%d mem= tags=a\ b,^c`, f.count))))
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		v.Elem().Set(f.make(t.Elem()))
		if f.blank && t.Elem().Kind() == reflect.Slice {
			v.Elem().SetLen(0)
		}
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			value.Set(f.make(field.Type))
			if f.blank && emptyIsNotNil(field) {
				value.SetLen(0)
			}
		}
	case kind == reflect.Slice || kind == reflect.Array:
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(t, 2, 2))
		}
		for i := range v.Len() {
			v.Index(i).Set(f.make(t.Elem()))
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(f.make(t.Key()), f.make(t.Elem()))
	case f.blank:
	case kind == reflect.String:
		v.SetString(fmt.Sprintf("é\xff%d", f.count)) // a file's name need not be UTF-8
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(-int64(f.count))
	default:
		v.SetUint(uint64(f.count))
	}
	return v
}

func emptyIsNotNil(field reflect.StructField) bool {
	isGivenFleet := field.Name == "Fleet" && field.Type == reflect.TypeFor[[]inventory.Machine]()
	return field.Type.Kind() == reflect.Slice && (strings.HasSuffix(field.Tag.Get("json"), ",omitzero") || isGivenFleet)
}

// TestEveryFieldCrossesTheWire fails when a method, or a field of any type that one uses, is missing from the protocol.
func TestEveryFieldCrossesTheWire(t *testing.T) {
	r := &recorder{}
	client := reflect.ValueOf(dial(t, r))
	for name, generate := range map[string]func(reflect.Type) reflect.Value{
		"full":  (&filler{}).make,
		"blank": (&filler{blank: true}).make,
		"unset": reflect.Zero,
	} {
		for method := range reflect.TypeFor[provider.Provider]().Methods() {
			if method.Name == "Close" {
				continue
			}
			t.Run(name+"/"+method.Name, func(t *testing.T) {
				var sent any
				arguments := []reflect.Value{reflect.ValueOf(t.Context())}
				if method.Type.NumIn() > 1 {
					arguments = append(arguments, generate(method.Type.In(1)))
					sent = arguments[1].Interface()
				}
				if method.Type.NumIn() > 2 {
					arguments = append(arguments, reflect.ValueOf(provider.Operator{}))
				}
				r.result = nil
				if method.Type.NumOut() > 1 {
					r.result = generate(method.Type.Out(0)).Interface()
				}
				results := client.MethodByName(method.Name).Call(arguments)
				if err := results[len(results)-1]; !err.IsNil() {
					t.Fatal(err)
				}
				if r.method != method.Name || !reflect.DeepEqual(r.got, sent) {
					t.Errorf("%s got\n%#v\nwant\n%#v", r.method, r.got, sent)
				}
				if got := results[0].Interface(); !reflect.DeepEqual(got, r.result) {
					t.Errorf("the caller got\n%#v\nwant\n%#v", got, r.result)
				}
			})
		}
	}
}

func TestUnknownListsStayUnknown(t *testing.T) {
	r := &recorder{}
	sent := []inventory.Machine{{Name: "unknown"}, {Name: "none", Disks: []inventory.Size{}, Spaces: []string{}, Features: []string{}}}
	if _, err := dial(t, r).AddMachines(t.Context(), sent); err != nil || !reflect.DeepEqual(r.got, sent) {
		t.Errorf("got %#v (%v), want %#v", r.got, err, sent)
	}
}
