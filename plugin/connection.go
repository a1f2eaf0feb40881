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
)

// pings is how many health checks in a row a plugin must miss. Counting them,
// rather than reading a clock, forgives a pause that the host shared, such as Ctrl-Z.
const pings = 10

var errClosed = fmt.Errorf("%w: it was closed", ErrStopped)

// connection is the gRPC connection to a plugin's process, and owns that process.
type connection struct {
	*grpc.ClientConn
	host     *goplugin.Client
	process  *process
	patience time.Duration
	watchdog sync.WaitGroup
	close    func() error

	mu      sync.Mutex
	closing bool
	calls   sync.WaitGroup
}

func watch(host *goplugin.Client, conn *grpc.ClientConn, p *process, patience time.Duration) *connection {
	c := &connection{ClientConn: conn, host: host, process: p, patience: patience}
	c.close = sync.OnceValue(c.shutDown)
	c.watchdog.Go(c.killIfFrozen)
	return c
}

// killIfFrozen ends calls that have no deadline, and frees the locks that a frozen plugin holds.
func (c *connection) killIfFrozen() {
	health := grpc_health_v1.NewHealthClient(c.ClientConn)
	for missed := 0; missed < pings && c.process.life.Err() == nil; {
		missed++
		ctx, cancel := context.WithTimeout(c.process.life, c.patience/pings)
		if _, err := health.Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: goplugin.GRPCServiceName}); err == nil {
			missed = 0
		}
		<-ctx.Done()
		cancel()
	}
	c.process.stop(fmt.Errorf("it gave no sign of life for %s, and was killed", c.patience))
	// If the binary is a script that started the real plugin, killing it has not broken the connection.
	_ = c.ClientConn.Close()
}

// Invoke makes a call, and says what became of the plugin if the connection is lost.
func (c *connection) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	if !c.admit() {
		return errClosed
	}
	defer c.calls.Done()
	return c.explain(ctx, c.ClientConn.Invoke(ctx, method, request, reply, options...))
}

func (c *connection) explain(ctx context.Context, err error) error {
	if code := status.Code(err); code != codes.Unavailable && code != codes.Canceled {
		return err
	}
	// The reason comes a moment after the loss, once the process is reaped.
	select {
	case <-c.process.life.Done():
		return c.stopped()
	case <-ctx.Done():
		return err
	}
}

func (c *connection) stopped() error {
	return fmt.Errorf("%w: %w", ErrStopped, context.Cause(c.process.life))
}

func (c *connection) admit() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closing {
		c.calls.Add(1)
	}
	return !c.closing
}

// Close lets calls in flight finish, then ends the plugin. It is safe to repeat.
func (c *connection) Close() error { return c.close() }

func (c *connection) shutDown() error {
	c.mu.Lock()
	c.closing = true
	c.mu.Unlock()

	// go-plugin's Kill would cut the calls, and wait for ever on a frozen plugin.
	// Stopping the process ends both waits, since the watchdog then closes the connection.
	deadline := time.AfterFunc(c.patience, func() {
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

// NewStream starts a long call, which counts as in flight until ctx ends.
func (c *connection) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if !c.admit() {
		return nil, errClosed
	}
	context.AfterFunc(ctx, c.calls.Done)
	s, err := c.ClientConn.NewStream(ctx, desc, method, options...)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	return stream{s, func(err error) error { return c.explain(ctx, err) }}, nil
}

// stream says what became of the plugin if the connection is lost.
type stream struct {
	grpc.ClientStream
	explain func(error) error
}

func (s stream) RecvMsg(message any) error { return s.explain(s.ClientStream.RecvMsg(message)) }
