package plugin

import "syscall"

// wakeWhenOrphaned lets a plugin that is stopped when its host dies run on, to
// find its lifeline cut. The signal must be a harmless one: Linux also sends it
// when just the thread that started the plugin ends, and Go ends threads at will.
func wakeWhenOrphaned() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGCONT}
}
