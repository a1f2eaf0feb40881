package maas

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// patience is how long a call is tried for, while MAAS says that it is busy or seems to be restarting.
	patience = time.Minute
	// fewTries is for the failures that are as likely to last.
	fewTries = 3
)

// retry repeats a call while it fails for a passing reason. again tells the call that it is a repeat.
func (d *driver) retry(ctx context.Context, call func(again bool) error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier, pauses.MaxInterval = 100*time.Millisecond, 2, 10*time.Second
	var last error
	tries := 0
	_, err := backoff.Retry(ctx, func() (none struct{}, _ error) {
		tries++
		last = call(tries > 1)
		failure, ok := errors.AsType[*Error](last)
		switch {
		case last == nil:
			d.answered.Store(true)
			return none, nil
		case !ok || !failure.Passing:
		case failure.After > 0:
			return none, &backoff.RetryAfterError{Duration: failure.After}
		case tries < fewTries || failure.Status == http.StatusConflict || d.restarting(failure):
			return none, last
		}
		return none, backoff.Permanent(last)
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(patience))
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return last
}

// restarting tells a MAAS that has gone quiet, which is worth waiting for, from a wrong address.
func (d *driver) restarting(failure *Error) bool {
	return d.answered.Load() && (failure.Status == 0 || failure.Status == http.StatusBadGateway)
}
