//go:build integration && linux

package terraform_test

import "testing"

func TestAPlanWarnsOfCredentialsToRenew(t *testing.T) {
	t.Parallel()
	s := servedSite(t)
	tf := s.configure(`data "berth_machines" "all" {}`)
	s.berth("", "authority", "rotate", "--yes")
	mentions(s, tf.Must("plan"), "should be renewed")
}
