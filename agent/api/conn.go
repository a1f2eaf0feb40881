package api

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

// The limits on one message, in bytes.
const (
	MaxFromAgent  = 1 << 20
	MaxFromServer = 16 << 20
)

// Timeout bounds one write, and the wait for a connection's first message or its answer.
const Timeout = 30 * time.Second

// Conn carries messages. Any goroutine may send, and one may receive.
type Conn[In, Out any] struct {
	net.Conn
	// OnUnknownField, if set, is called with the first field on this connection that Receive ignores.
	OnUnknownField func(field string)

	lines   *bufio.Scanner
	limit   int
	sending sync.Mutex
	// sawUnknownField is set once OnUnknownField has been called.
	sawUnknownField bool
}

// The two ends of a connection.
type (
	// AgentConn is the agent's end.
	AgentConn = Conn[FromServer, FromAgent]
	// ServerConn is the server's end.
	ServerConn = Conn[FromAgent, FromServer]
)

// NewAgentConn wraps an agent's connection to a server.
func NewAgentConn(conn net.Conn) *AgentConn { return wrap[FromServer, FromAgent](conn, MaxFromServer) }

// NewServerConn wraps a server's connection to an agent.
func NewServerConn(conn net.Conn) *ServerConn { return wrap[FromAgent, FromServer](conn, MaxFromAgent) }

func wrap[In, Out any](conn net.Conn, limit int) *Conn[In, Out] {
	lines := bufio.NewScanner(conn)
	lines.Buffer(make([]byte, 1024), limit)
	return &Conn[In, Out]{Conn: conn, lines: lines, limit: limit}
}

// Send writes a message.
func (c *Conn[In, Out]) Send(message Out) error {
	line, err := encode(message)
	if err != nil {
		return err
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	if err := c.SetWriteDeadline(time.Now().Add(Timeout)); err != nil {
		return err
	}
	_, err = c.Write(append(line, '\n'))
	return err
}

// Receive waits for a message. One that is too large or unreadable is a *Refusal.
func (c *Conn[In, Out]) Receive(timeout time.Duration) (message In, err error) {
	if err := c.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return message, err
	}
	more := c.lines.Scan()
	switch err := c.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return message, &Refusal{BadReport, fmt.Sprintf("the message is over the limit of %d MiB", c.limit>>20)}
	case err != nil:
		return message, err
	case !more:
		return message, io.EOF
	}
	unknownField, err := decode(c.lines.Bytes(), &message)
	if err != nil {
		return message, &Refusal{BadReport, fmt.Sprintf("cannot read the message: %.200v", err)}
	}
	if unknownField != "" && c.OnUnknownField != nil && !c.sawUnknownField {
		c.sawUnknownField = true
		c.OnUnknownField(unknownField)
	}
	return message, nil
}
