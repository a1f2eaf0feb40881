package rpc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/plugin/internal/schema"
	"github.com/berth-project/berth/plugin/internal/wire"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
)

// Conn is a client's connection to a peer that may be of another version. It sends
// no request that uses something which the peer lacks, and tells the peer which fields it knows.
type Conn struct {
	inner grpc.ClientConnInterface
	peer  string
}

// NewConn wraps a connection. If that has a PeerName method, errors use its result for the other end.
func NewConn(inner grpc.ClientConnInterface) Conn {
	if named, ok := inner.(interface{ PeerName() string }); ok {
		return Conn{inner, named.PeerName()}
	}
	return Conn{inner, "provider"}
}

// Invoke implements grpc.ClientConnInterface.
func (c Conn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	if err := c.check(ctx, method, options); err != nil {
		return err
	}
	return c.nameMissingCall(method, c.inner.Invoke(withKnownFields(ctx), method, request, reply, options...))
}

// NewStream implements grpc.ClientConnInterface.
func (c Conn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if err := c.check(ctx, method, options); err != nil {
		return nil, err
	}
	stream, err := c.inner.NewStream(withKnownFields(ctx), desc, method, options...)
	if err != nil {
		return nil, err
	}
	return MapErrors(stream, func(err error) error { return c.nameMissingCall(method, err) }), nil
}

func withKnownFields(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, fieldsHeader, ownFields())
}

func (c Conn) nameMissingCall(method string, err error) error {
	if status.Code(err) == codes.Unimplemented {
		return tooOld(c.peer, schema.Call(method).Name)
	}
	return err
}

// MapErrors returns a stream whose RecvMsg passes its error, nil or not, through convert.
func MapErrors(stream grpc.ClientStream, convert func(error) error) grpc.ClientStream {
	return mappedStream{stream, convert}
}

type mappedStream struct {
	grpc.ClientStream
	convert func(error) error
}

func (s mappedStream) RecvMsg(message any) error { return s.convert(s.ClientStream.RecvMsg(message)) }

// featureCheck is the call option that tells a Conn what a request uses.
type featureCheck struct {
	grpc.EmptyCallOption
	usage *wire.Usage
	// unknownValue is set if the request has a value that neither side knows. That may be a misspelling,
	// so the request is sent, for the provider to refuse with its position and a hint.
	unknownValue bool
}

// annotate makes the provider's refusal of an unknown value also match ErrUnsupported.
func (f *featureCheck) annotate(err error) error {
	if _, badInput := errors.AsType[document.Mistakes](err); badInput && f.unknownValue {
		return &wrappedError{err.Error(), []error{err, provider.ErrUnsupported}}
	}
	return err
}

// check refuses a request that needs a feature which the peer lacks, and clears the droppable fields that it lacks.
// A request within the baseline costs no extra call. No answer is cached, since a reconnection may reach another server.
func (c Conn) check(ctx context.Context, method string, options []grpc.CallOption) error {
	request := featureCheckOf(options)
	if request == nil || len(request.usage.Fields)+len(request.usage.Values) == 0 {
		return nil
	}
	call := schema.Call(method)
	missing, err := c.missing(ctx, slices.Concat([]schema.Feature{call}, request.usage.Fields, request.usage.Values))
	if err != nil {
		return err
	}
	var names []string
	for _, feature := range missing {
		switch {
		case feature == call:
			return tooOld(c.peer, call.Name)
		case feature.Droppable:
			request.usage.Drop(feature)
		case schema.Known(feature.ID):
			names = append(names, feature.Name)
		default:
			request.unknownValue = true
		}
	}
	if len(names) > 0 {
		return tooOld(c.peer, list(names))
	}
	return nil
}

func featureCheckOf(options []grpc.CallOption) *featureCheck {
	for _, option := range options {
		if check, ok := option.(*featureCheck); ok {
			return check
		}
	}
	return nil
}

// missing asks the peer which of some features it lacks.
func (c Conn) missing(ctx context.Context, features []schema.Feature) ([]schema.Feature, error) {
	request := &pb.FeatureList{}
	for _, feature := range features {
		request.Ids = append(request.Ids, feature.ID)
	}
	reply, err := pb.NewProviderServiceClient(c.inner).CheckFeatures(ctx, request, callOptions(&featureCheck{})...)
	if status.Code(err) == codes.Unimplemented {
		// Only the first release has no CheckFeatures.
		return slices.DeleteFunc(features, func(f schema.Feature) bool { return schema.Baseline[f.ID] }), nil
	}
	if err != nil {
		return nil, err
	}
	lacks := map[string]bool{}
	for _, id := range reply.Ids {
		lacks[id] = true
	}
	return slices.DeleteFunc(features, func(f schema.Feature) bool { return !lacks[f.ID] }), nil
}

// CheckAdmitted returns the refusal of a server that lets this client make no call at all. Any other failure is left for the next call to report.
func (c Conn) CheckAdmitted(ctx context.Context) error {
	if _, err := c.missing(ctx, nil); status.Code(err) == codes.PermissionDenied {
		return transportError(ctx, err)
	}
	return nil
}

func list(names []string) string {
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

func tooOld(peer, features string) error {
	return unsupported("the %s does not support %s: upgrade the %[1]s", peer, features)
}

func unsupported(format string, args ...any) error {
	return &wrappedError{fmt.Sprintf(format, args...), []error{provider.ErrUnsupported}}
}
