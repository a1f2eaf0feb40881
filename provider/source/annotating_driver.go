package source

import "context"

// AnnotatingDriver is the driver of a source that shows its users notes on each machine. They prove nothing.
type AnnotatingDriver interface {
	Driver
	// Annotate makes one attempt to set some annotations on a host that Observe has just shown to be ours. An empty
	// value deletes one, and those that are not named stay.
	Annotate(ctx context.Context, request Request, annotations map[string]string) error
}
