package provider

import "errors"

// The failures that a caller can branch on, with errors.Is.
var (
	// ErrNoPlacement matches every *Refusal.
	ErrNoPlacement = errors.New("no placement exists")
	// ErrSearchLimit means that the search found no plan, and did not show that there is none.
	ErrSearchLimit = errors.New("the search limit came before any valid plan")
	// ErrStale means that what a plan was made from has changed.
	ErrStale = errors.New("the plan is stale")
	// ErrNotFound means that a named model, host, unit or machine does not exist.
	ErrNotFound = errors.New("not found")
	// ErrHeld means that a model holds the machine.
	ErrHeld = errors.New("a model holds it")
	// ErrTeardownPending means that a change would remove units or hosts whose stop or delete operations have yet to run.
	ErrTeardownPending = errors.New("teardown is pending")
	// ErrForbidden means that a server refused the caller's credentials, or that the call needs a role, a model or a pool that they lack.
	ErrForbidden = errors.New("not allowed")
	// ErrNoState means that the call needs somewhere to keep state, and none is configured.
	ErrNoState = errors.New("no state is configured")
	// ErrNewerState means that a later version of berth wrote the state.
	ErrNewerState = errors.New("the state was written by a newer berth")
	// ErrUnsupported means that a client, plugin or server lacks a call, a field or a value that
	// the call needs, as when their versions differ. The error names it, and nothing was done.
	ErrUnsupported = errors.New("not supported by this version of berth")
)
