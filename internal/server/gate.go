package server

import "net"

// gatedConn lets only so many handshakes compute at once. Without it, a whole
// fleet that reconnects leaves calls, heartbeats and health checks waiting behind
// thousands of runnable goroutines. A handshake gives up its turn whenever it
// waits for its peer, so a slow peer holds up nobody.
type gatedConn struct {
	net.Conn
	turns   chan struct{} // nil once the handshake is over
	holding bool
}

func (c *gatedConn) Read(p []byte) (int, error) {
	if c.turns == nil {
		return c.Conn.Read(p)
	}
	c.yield()
	n, err := c.Conn.Read(p)
	if err == nil {
		c.turns <- struct{}{}
		c.holding = true
	}
	return n, err
}

func (c *gatedConn) yield() {
	if c.holding {
		<-c.turns
		c.holding = false
	}
}

// open ends the gating.
func (c *gatedConn) open() {
	c.yield()
	c.turns = nil
}
