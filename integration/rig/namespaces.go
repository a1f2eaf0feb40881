//go:build linux

package rig

import (
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"
)

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// hold runs a script in new namespaces, and returns the pid of a process that keeps them, and reaps orphans, until the test ends.
func hold(t testing.TB, namespaces uintptr, env []string, script string) string {
	t.Helper()
	holder := exec.Command("sh", "-ec", script+"\necho ready; exec >&- 2>&-; sleep infinity & wait")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces | syscall.CLONE_NEWPID, Pdeathsig: syscall.SIGKILL}
	holder.Env, holder.Stderr = append([]string{"PATH=" + systemPath}, env...), t.Output()
	out, err := holder.StdoutPipe()
	if err == nil {
		err = holder.Start()
	}
	if err != nil {
		t.Fatalf("cannot make namespaces: %v", err)
	}
	t.Cleanup(func() {
		_ = holder.Process.Kill()
		_ = holder.Wait()
	})
	// A script may wait for a daemon that never comes up.
	defer time.AfterFunc(commandTimeout, func() { _ = holder.Process.Kill() }).Stop()
	if _, err := fmt.Fscanln(out, new(string)); err != nil {
		t.Fatalf("cannot set up namespaces: %v", err)
	}
	return strconv.Itoa(holder.Process.Pid)
}
