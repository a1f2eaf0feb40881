package maas

import "sync"

// cached is the outcome of a call that a driver makes at most once.
type cached[T any] struct {
	once  sync.Once
	value T
	err   error
}

func (c *cached[T]) get(call func() (T, error)) (T, error) {
	c.once.Do(func() { c.value, c.err = call() })
	return c.value, c.err
}
