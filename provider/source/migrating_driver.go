package source

import "context"

// MigratingDriver is the driver of a source that can move an instance, with its data, between its machines.
type MigratingDriver interface {
	InstanceDriver
	// Migrate moves a host's instance to a member, unless it is there, and then starts it if restart is set. It does so
	// only while the instance has the model's mark, and waits for the end. If the move fails, it starts the instance
	// where it is. It is safe to repeat. The status is nil if the outcome is unknown, and may come with an error.
	Migrate(ctx context.Context, request Request, member string, restart bool) (*Status, error)
}
