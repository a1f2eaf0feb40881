package plugin

import "syscall"

// resumeOnHostExit sends SIGCONT to the plugin when its host dies, so that a stopped plugin sees
// its standard input close, and exits. SIGKILL would not do: Linux also sends the signal when
// just the thread that started the plugin ends, and Go may end a thread at any time.
func resumeOnHostExit() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGCONT}
}
