// Package plugin carries provider.Provider over gRPC. A deploy tool calls Load
// to start berth-provider and use it; that binary calls Serve. Register and
// NewClient put the same service on any other gRPC server or connection.
package plugin

//go:generate buf generate

import (
	"context"

	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/berth-project/berth/plugin/internal/rpc"
	"github.com/berth-project/berth/provider"
)

// ProtocolVersion changes when a deploy tool and a plugin of different versions
// can no longer work together. It is the version in the protobuf package's name.
const ProtocolVersion = 1

// MaxMessageSize is the limit on one request or one reply, in bytes.
const MaxMessageSize = rpc.MaxMessageSize

// gRPC's default flow-control window and buffers are small enough to slow down even a modest plan.
const (
	windowSize = 16 << 20
	bufferSize = 256 << 10
)

var handshake = goplugin.HandshakeConfig{
	ProtocolVersion:  ProtocolVersion,
	MagicCookieKey:   "BERTH_PLUGIN",
	MagicCookieValue: "machine-provider",
}

// exitWithHostVariable, if set, tells the plugin that its standard input is a pipe
// that closes when its host exits, however the host dies.
const exitWithHostVariable = "BERTH_PLUGIN_LIFELINE"

// grpcPlugin adapts the service to go-plugin.
type grpcPlugin struct {
	goplugin.NetRPCUnsupportedPlugin
	provider provider.Provider
}

func pluginSet(p provider.Provider) goplugin.PluginSet {
	return goplugin.PluginSet{"provider": grpcPlugin{provider: p}}
}

func (b grpcPlugin) GRPCServer(_ *goplugin.GRPCBroker, server *grpc.Server) error {
	Register(server, b.provider)
	return nil
}

func (grpcPlugin) GRPCClient(_ context.Context, _ *goplugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return NewClient(conn), nil
}
