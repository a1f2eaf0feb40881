package plugin

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/berth-project/berth/provider"
)

// exitTimeout is how long a plugin has to close its provider and exit. go-plugin allows the same.
const exitTimeout = 2 * time.Second

// Serve offers p to the process that started this one, and closes p when that
// process closes the plugin or dies. Call it from main, before anything writes to standard
// output, which carries the handshake. It exits the process if it fails.
func Serve(p provider.Provider) {
	stderr := os.Stderr // go-plugin replaces it with a pipe that ends with the connection
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: handshake,
		Plugins:         pluginSet(p),
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, Output: stderr}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			server := grpc.NewServer(slices.Concat(options, ServerOptions(), exclusiveConfigure())...)
			if os.Getenv(exitWithHostVariable) != "" {
				go stopWithHost(server)
			}
			return server
		},
	})
	if err := p.Close(); err != nil {
		fmt.Fprintln(stderr, "cannot close the provider:", err)
		os.Exit(1)
	}
}

func stopWithHost(server *grpc.Server) {
	_, _ = io.Copy(io.Discard, os.Stdin) // an error, too, means that the host is gone
	time.AfterFunc(exitTimeout, func() { os.Exit(1) })
	server.Stop()
}
