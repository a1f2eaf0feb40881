package server

import "net"

// gatedConn limits how many TLS handshakes use the CPU at once. Without it, a whole
// fleet that reconnects leaves calls, heartbeats and health checks waiting behind
// thousands of runnable goroutines. A handshake releases its slot whenever it
// waits for its peer, so a slow peer blocks no other.
type gatedConn struct {
	net.Conn
	slots   chan struct{} // a semaphore; nil once the handshake is over
	holding bool
}

func (c *gatedConn) Read(p []byte) (int, error) {
	if c.slots == nil {
		return c.Conn.Read(p)
	}
	c.release()
	n, err := c.Conn.Read(p)
	if err == nil {
		c.slots <- struct{}{}
		c.holding = true
	}
	return n, err
}

func (c *gatedConn) release() {
	if c.holding {
		<-c.slots
		c.holding = false
	}
}

// endHandshake lifts the limit from the connection.
func (c *gatedConn) endHandshake() {
	c.release()
	c.slots = nil
}
