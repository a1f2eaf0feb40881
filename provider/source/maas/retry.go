package maas

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// retryTimeout is how long a call is retried while MAAS says that it is busy or seems to be restarting.
	retryTimeout = time.Minute
	// maxAttempts bounds the attempts after any other transient failure, which may well last.
	maxAttempts = 3
)

// retry repeats a call while it fails with a transient error.
func (d *driver) retry(ctx context.Context, call func(isRetry bool) error) error {
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval = 100 * time.Millisecond
	delays.Multiplier = 2
	delays.MaxInterval = 10 * time.Second
	var last error
	attempts := 0
	_, err := backoff.Retry(ctx, func() (none struct{}, _ error) {
		attempts++
		last = call(attempts > 1)
		failure, ok := errors.AsType[*Error](last)
		switch {
		case last == nil:
			d.answered.Store(true)
			return none, nil
		case !ok || !failure.Transient:
			return none, backoff.Permanent(last)
		case failure.RetryAfter > 0:
			return none, &backoff.RetryAfterError{Duration: failure.RetryAfter}
		case attempts < maxAttempts || failure.Status == http.StatusConflict || d.restarting(failure):
			return none, last
		}
		return none, backoff.Permanent(last)
	}, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(retryTimeout))
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return last
}

// restarting reports whether a MAAS that answered earlier has stopped answering. That is worth waiting for, unlike
// a wrong address.
func (d *driver) restarting(failure *Error) bool {
	return d.answered.Load() && (failure.Status == 0 || failure.Status == http.StatusBadGateway)
}

// fetch repeats a call that only reads.
func fetch[T any](ctx context.Context, d *driver, call func(context.Context) (T, error)) (value T, err error) {
	err = d.retry(ctx, func(bool) (err error) {
		value, err = call(ctx)
		return err
	})
	return value, err
}
