package plugin

import (
	"context"
	"strings"
	"sync"

	"google.golang.org/grpc"

	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
)

// configureAlone keeps the provider's other calls out while Configure runs, so that it may swap what answers them.
func configureAlone() []grpc.ServerOption {
	var calls sync.RWMutex
	enter := func(method string) (leave func()) {
		switch {
		case method == pb.ProviderService_Configure_FullMethodName:
			calls.Lock()
			return calls.Unlock
		case strings.HasPrefix(method, "/"+pb.ProviderService_ServiceDesc.ServiceName+"/"):
			calls.RLock()
			return calls.RUnlock
		}
		return func() {}
	}
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			defer enter(info.FullMethod)()
			return handle(ctx, request)
		}),
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			defer enter(info.FullMethod)()
			return handle(service, stream)
		}),
	}
}
