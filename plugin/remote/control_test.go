package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/berth-project/berth/plugin"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
)

// recorder keeps the last call's argument, and answers with what the test chose.
type recorder struct {
	got, result any
	err         error
}

func record[Out any](r *recorder, argument any) (Out, error) {
	r.got = argument
	result, _ := r.result.(Out)
	return result, r.err
}

func errorOf[T any](_ T, err error) error { return err }

func (r *recorder) NewToken(_ context.Context, in access.TokenRequest) (*access.IssuedToken, error) {
	return record[*access.IssuedToken](r, in)
}

func (r *recorder) Tokens(context.Context) ([]access.Token, error) {
	return record[[]access.Token](r, nil)
}

func (r *recorder) RevokeToken(_ context.Context, in string) error {
	return errorOf(record[any](r, in))
}

func (r *recorder) IssueCredentials(_ context.Context, in access.CredentialsRequest) (*access.SignedCertificate, error) {
	return record[*access.SignedCertificate](r, in)
}

func (r *recorder) Credentials(context.Context) ([]access.Credentials, error) {
	return record[[]access.Credentials](r, nil)
}

func (r *recorder) RevokeCredentials(_ context.Context, in string) error {
	return errorOf(record[any](r, in))
}

func (r *recorder) RenewCredentials(_ context.Context, in access.RenewalRequest) (*access.SignedCertificate, error) {
	return record[*access.SignedCertificate](r, in)
}

func (r *recorder) IssuedBy(_ context.Context, in string) (*access.Holders, error) {
	return record[*access.Holders](r, in)
}

func (r *recorder) RevokeWithIssued(_ context.Context, in string) (*access.Holders, error) {
	return record[*access.Holders](r, in)
}

func (r *recorder) Authority(context.Context) (*access.Authority, error) {
	return record[*access.Authority](r, nil)
}

func (r *recorder) RotateAuthority(_ context.Context, in access.RotateRequest) (*access.Authority, error) {
	return record[*access.Authority](r, in)
}

func (r *recorder) RetireAuthority(context.Context) (*access.Authority, error) {
	return record[*access.Authority](r, nil)
}

func (r *recorder) Log(_ context.Context, in int) ([]access.Entry, error) {
	return record[[]access.Entry](r, in)
}

// dialControl serves control in memory. With nil, the server has no services.
func dialControl(t *testing.T, control access.Control) access.Control {
	t.Helper()
	listener := bufconn.Listen(1 << 20)
	server := grpc.NewServer()
	if control != nil {
		plugin.Register(server, nil) // for CheckFeatures
		RegisterControl(server, control)
	}
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return newControlClient(&connection{ClientConn: conn})
}

// fill sets every field that it can reach, each to a value of its own.
func fill(v reflect.Value, count *int64) reflect.Value {
	*count++
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(*count, *count).UTC()))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), count)
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, count)
		}
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), count)
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(fill(reflect.New(v.Type().Key()).Elem(), count), fill(reflect.New(v.Type().Elem()).Elem(), count))
	case kind == reflect.String:
		v.SetString(fmt.Sprint(*count))
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(*count)
	default:
		v.SetUint(uint64(*count))
	}
	return v
}

func TestEveryControlCallCrossesTheWire(t *testing.T) {
	r := &recorder{}
	client := reflect.ValueOf(dialControl(t, r))
	older := reflect.ValueOf(dialControl(t, nil))
	var count int64
	for method := range reflect.TypeFor[access.Control]().Methods() {
		t.Run(method.Name, func(t *testing.T) {
			*r = recorder{}
			var sent any
			arguments := []reflect.Value{reflect.ValueOf(t.Context())}
			if method.Type.NumIn() > 1 {
				arguments = append(arguments, fill(reflect.New(method.Type.In(1)).Elem(), &count))
				sent = arguments[1].Interface()
			}
			if method.Type.NumOut() > 1 {
				r.result = fill(reflect.New(method.Type.Out(0)).Elem(), &count).Interface()
			}
			call := func(on reflect.Value) (any, error) {
				results := on.MethodByName(method.Name).Call(arguments)
				err, _ := reflect.TypeAssert[error](results[len(results)-1])
				return results[0].Interface(), err
			}

			if got, err := call(client); err != nil || !reflect.DeepEqual(r.got, sent) || !reflect.DeepEqual(got, r.result) {
				t.Errorf("%+v arrived as %+v, and %+v as %+v (%v)", sent, r.got, r.result, got, err)
			}
			r.err = fmt.Errorf("token: %w", provider.ErrNotFound)
			if _, err := call(client); !errors.Is(err, provider.ErrNotFound) || err.Error() != r.err.Error() {
				t.Errorf("%v arrived as %v", r.err, err)
			}
			want := "the call " + method.Name + ": upgrade the server"
			if _, err := call(older); !errors.Is(err, provider.ErrUnsupported) || !strings.Contains(err.Error(), want) {
				t.Errorf("a server without the service gave %v", err)
			}
		})
	}
}
