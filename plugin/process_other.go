//go:build !linux

package plugin

import "syscall"

// resumeOnHostExit needs a signal that only Linux sends.
func resumeOnHostExit() *syscall.SysProcAttr { return nil }
