package plugin

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/berth-project/berth/plugin/internal/rpc"
)

// maxMissedChecks is how many health checks in a row a plugin must miss to be killed. They
// are counted, not timed, so that a pause of both processes, as by Ctrl-Z, is not taken for a freeze.
const maxMissedChecks = 10

var errClosed = fmt.Errorf("%w: it was closed", ErrStopped)

// connection is the gRPC connection to a plugin's process, and owns that process.
type connection struct {
	*grpc.ClientConn
	host     *goplugin.Client
	process  *process
	timeout  time.Duration
	watchdog sync.WaitGroup
	close    func() error

	mu      sync.Mutex
	closing bool
	calls   sync.WaitGroup
}

func newConnection(host *goplugin.Client, conn *grpc.ClientConn, p *process, timeout time.Duration) *connection {
	c := &connection{ClientConn: conn, host: host, process: p, timeout: timeout}
	c.close = sync.OnceValue(c.shutDown)
	c.watchdog.Go(c.killIfFrozen)
	return c
}

// PeerName is what errors call the other end.
func (*connection) PeerName() string { return "plugin" }

// killIfFrozen kills a plugin that fails its health checks. That ends calls with no deadline, and frees the plugin's locks.
func (c *connection) killIfFrozen() {
	health := grpc_health_v1.NewHealthClient(c.ClientConn)
	for missed := 0; missed < maxMissedChecks && c.process.ctx.Err() == nil; {
		interval, cancel := context.WithTimeout(c.process.ctx, c.timeout/maxMissedChecks)
		_, err := health.Check(interval, &grpc_health_v1.HealthCheckRequest{Service: goplugin.GRPCServiceName})
		if err == nil {
			missed = 0
		} else {
			missed++
		}
		<-interval.Done()
		cancel()
	}
	c.process.stop(fmt.Errorf("it gave no sign of life for %s, and was killed", c.timeout))
	// If the binary is a script that started the real plugin, killing it has not broken the connection.
	_ = c.ClientConn.Close()
}

// Invoke makes a call, and says what became of the plugin if the connection is lost.
func (c *connection) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	if !c.beginCall() {
		return errClosed
	}
	defer c.calls.Done()
	return c.withExitCause(ctx, c.ClientConn.Invoke(ctx, method, request, reply, options...))
}

// withExitCause replaces the error of a lost connection with the reason why the plugin stopped.
func (c *connection) withExitCause(ctx context.Context, err error) error {
	if code := status.Code(err); code != codes.Unavailable && code != codes.Canceled {
		return err
	}
	// The reason comes a moment after the loss, once the process is reaped.
	select {
	case <-c.process.ctx.Done():
		return c.stopped()
	case <-ctx.Done():
		return err
	}
}

func (c *connection) stopped() error {
	return fmt.Errorf("%w: %w", ErrStopped, context.Cause(c.process.ctx))
}

// beginCall counts a call as running, unless the connection is closing.
func (c *connection) beginCall() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closing {
		c.calls.Add(1)
	}
	return !c.closing
}

// Close lets running calls finish, then ends the plugin. It is safe to repeat.
func (c *connection) Close() error { return c.close() }

func (c *connection) shutDown() error {
	c.mu.Lock()
	c.closing = true
	c.mu.Unlock()

	// go-plugin's Kill would abort running calls, and wait for ever on a frozen plugin.
	// Stopping the process ends both waits, since the watchdog then closes the connection.
	deadline := time.AfterFunc(c.timeout, func() {
		c.process.stop(errors.New("it was closed while a call was still running"))
	})
	c.calls.Wait()
	deadline.Stop()
	deadline = time.AfterFunc(exitTimeout, func() { _ = c.process.Kill(context.Background()) })
	c.host.Kill()
	deadline.Stop()
	c.watchdog.Wait()

	if !c.process.cmd.ProcessState.Success() {
		return c.stopped()
	}
	return nil
}

// NewStream starts a streaming call, which counts as running until ctx ends.
func (c *connection) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if !c.beginCall() {
		return nil, errClosed
	}
	context.AfterFunc(ctx, c.calls.Done)
	s, err := c.ClientConn.NewStream(ctx, desc, method, options...)
	if err != nil {
		return nil, c.withExitCause(ctx, err)
	}
	return rpc.MapErrors(s, func(err error) error { return c.withExitCause(ctx, err) }), nil
}
