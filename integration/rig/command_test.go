//go:build unix

package rig

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// failureRecorder keeps a test's failure in place of reporting it.
type failureRecorder struct {
	testing.TB
	failure string
}

func (r *failureRecorder) Errorf(format string, args ...any) {
	r.failure = fmt.Sprintf(format, args...)
}

func TestCommandThatHangsFailsItsTest(t *testing.T) {
	recorder := &failureRecorder{TB: t}
	cmd := commandWithin(recorder, time.Second, "sleep", "600")
	cmd.Dir = t.TempDir() // for any core dump
	if got := Finish(t, cmd); got.Code == 0 || !strings.Contains(recorder.failure, "sleep 600 has not ended") {
		t.Errorf("got %+v, and the failure %q", got, recorder.failure)
	}
}
