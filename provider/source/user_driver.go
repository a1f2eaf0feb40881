package source

import "context"

// UserDriver is the driver of a source that gives its machines to users, and may hide one user's from another.
type UserDriver interface {
	Driver
	// User names the user of the driver's key, and says whether that is an admin, who can release anyone's machine.
	User(ctx context.Context) (name string, admin bool, err error)
}
