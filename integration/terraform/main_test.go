//go:build integration && linux

// Package terraform_test runs berth's provider in a real OpenTofu.
package terraform_test

import (
	"testing"

	"github.com/berth-project/berth/integration/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
