// Package plugin carries provider.Provider over gRPC. A deploy tool calls Load
// to start berth-provider and use it; that binary calls Serve. Register and
// NewClient put the same service on any other gRPC server or connection.
package plugin

//go:generate buf generate

import (
	"context"

	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/berth-project/berth/provider"
)

// ProtocolVersion changes when a deploy tool and a plugin of different versions
// can no longer work together. It is the version in the protobuf package's name.
const ProtocolVersion = 1

// MaxMessageSize is the limit on one request or one reply, in bytes.
const MaxMessageSize = 256 << 20

// gRPC's own flow-control window and buffers are so small that even a modest plan waits on them.
const (
	windowSize = 16 << 20
	bufferSize = 256 << 10
)

var handshake = goplugin.HandshakeConfig{
	ProtocolVersion:  ProtocolVersion,
	MagicCookieKey:   "BERTH_PLUGIN",
	MagicCookieValue: "machine-provider",
}

// lifelineVariable, if set, tells the plugin that its standard input is a pipe
// that ends when its host does, however the host dies.
const lifelineVariable = "BERTH_PLUGIN_LIFELINE"

// binding is the service as go-plugin sees it.
type binding struct {
	goplugin.NetRPCUnsupportedPlugin
	provider provider.Provider
}

func pluginSet(p provider.Provider) goplugin.PluginSet {
	return goplugin.PluginSet{"provider": binding{provider: p}}
}

func (b binding) GRPCServer(_ *goplugin.GRPCBroker, server *grpc.Server) error {
	Register(server, b.provider)
	return nil
}

func (binding) GRPCClient(_ context.Context, _ *goplugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return NewClient(conn), nil
}
