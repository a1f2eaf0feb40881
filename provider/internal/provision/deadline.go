package provision

import (
	"cmp"
	"fmt"
	"time"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/lifecycle"
	"github.com/berth-project/berth/provider/source"
)

// overwriteTimeout is the least that a release gets if it may be overwriting whole disks.
const overwriteTimeout provider.Duration = 24 * 60 * 60

// enforceDeadline ends a job that has waited too long for its source, over all runs. Its machine is left as it is, to be
// looked at.
func (j *job) enforceDeadline(now time.Time, settings *provider.Settings) {
	if j.next != wait {
		return
	}
	h := &j.host.Instance
	lifecycle.Wait(h, provider.Time(now.Unix()))
	timeout := cmp.Or(settings.DeployTimeout, provider.DefaultDeployTimeout)
	releasing := j.status.Phase == source.Releasing
	// A source can be set to overwrite the disks unasked.
	if releasing && j.host.Erase != provider.EraseQuick {
		timeout = max(timeout, overwriteTimeout)
	}
	// The times are in whole seconds, so only a later second is certain to be past the deadline.
	if now.Unix() <= int64(h.WaitingSince)+int64(timeout) {
		return
	}
	j.next = done
	if releasing {
		j.err = fmt.Errorf("it was not back after %s (%s); its source goes on, and the model holds it until a later release or apply finds it back", timeout, j.status.Detail)
		lifecycle.SetCondition(h, provider.Condition{Reason: provider.ReasonTimedOut, Detail: j.err.Error()})
		return
	}
	j.err = fmt.Errorf("it was not up after %s (%s); berth apply deploys it afresh, unless it has come up by then, and --deploy-timeout allows longer",
		timeout, cmp.Or(j.status.Detail, "still starting"))
	lifecycle.Fail(h, provider.Condition{Reason: provider.ReasonTimedOut, Detail: j.err.Error()})
}
