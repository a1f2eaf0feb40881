package plugin

import (
	"context"
	"strings"
	"sync"

	"google.golang.org/grpc"

	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
)

// exclusiveConfigure keeps the provider's other calls from running during Configure, which may replace what serves them.
func exclusiveConfigure() []grpc.ServerOption {
	var calls sync.RWMutex
	lock := func(method string) (unlock func()) {
		switch {
		case method == pb.ProviderService_Configure_FullMethodName:
			calls.Lock()
			return calls.Unlock
		case strings.HasPrefix(method, "/"+pb.ProviderService_ServiceDesc.ServiceName+"/"):
			calls.RLock()
			return calls.RUnlock
		}
		return func() {} // go-plugin's own services, such as the health check
	}
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			unlock := lock(info.FullMethod)
			defer unlock()
			return handle(ctx, request)
		}),
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			unlock := lock(info.FullMethod)
			defer unlock()
			return handle(service, stream)
		}),
	}
}
