//go:build !linux

package plugin

import "syscall"

// wakeWhenOrphaned needs a signal that only Linux sends.
func wakeWhenOrphaned() *syscall.SysProcAttr { return nil }
