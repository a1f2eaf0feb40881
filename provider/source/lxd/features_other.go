//go:build !linux

package lxd

import "github.com/canonical/lxd/shared/api"

// localFeatures knows none, since LXD runs only on Linux.
func localFeatures(string, *api.Server) []string { return nil }
