package server

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
)

func (s *Server) interceptUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	err = s.runAuthorized(ctx, info.FullMethod, func(ctx context.Context) (err error) {
		if err := s.checkRequest(ctx, info.FullMethod, request); err != nil {
			return err
		}
		if reply, err = handle(ctx, request); err == nil {
			redactFor(ctx, reply)
		}
		return err
	})
	return reply, err
}

func (s *Server) interceptStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	return s.runAuthorized(stream.Context(), info.FullMethod, func(ctx context.Context) error {
		return handle(service, &checkedStream{ServerStream: stream, ctx: ctx, server: s, method: info.FullMethod})
	})
}

// checkedStream does for a stream's messages what interceptUnary does for a request and its reply.
type checkedStream struct {
	grpc.ServerStream
	ctx    context.Context // which says who is calling
	server *Server
	method string
	// admitted is set once the request has passed. Later messages only answer questions.
	admitted bool
}

func (s *checkedStream) Context() context.Context { return s.ctx }

func (s *checkedStream) RecvMsg(message any) error {
	if err := s.ServerStream.RecvMsg(message); err != nil || s.admitted {
		return err
	}
	err := s.server.checkRequest(s.ctx, s.method, message)
	s.admitted = err == nil
	return err
}

func (s *checkedStream) SendMsg(message any) error {
	redactFor(s.ctx, message)
	return s.ServerStream.SendMsg(message)
}

func (s *Server) checkRequest(ctx context.Context, method string, request any) error {
	grant := access.CallerOf(ctx).Grant
	if err := checkModel(grant, method, request); err != nil {
		return s.forbid(ctx, method, err)
	}
	// It would take a model without its options for the whole, and export that.
	if method == pb.ProviderService_Status_FullMethodName && grant.Role == access.Reader && remote.FromFirstRelease(ctx) {
		return s.deny(callerOf(ctx), method, codes.PermissionDenied, "this client is too old to read a model as a reader: upgrade the client")
	}
	return nil
}

// forbid refuses a call that its rule does not allow. The client says in its own words that it was refused.
func (s *Server) forbid(ctx context.Context, method string, why error) error {
	return s.deny(callerOf(ctx), method, codes.PermissionDenied, strings.TrimPrefix(why.Error(), provider.ErrForbidden.Error()+": "))
}

func redactFor(ctx context.Context, reply any) {
	if !access.CallerOf(ctx).Role.Includes(access.Operator) {
		redact(reply)
	}
}
