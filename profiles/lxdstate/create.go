package lxdstate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// defaultBase is what an instance runs if nothing asks for a base or an image.
const defaultBase inventory.Base = "ubuntu@24.04"

// ImageName is the alias or fingerprint to look for among a project's local images.
func (s *InstanceSpec) ImageName() string {
	return cmp.Or(s.Image, string(s.Base), string(defaultBase))
}

// ChooseImage decides what to create the instance from on a host, given the local image called ImageName, or nil. It
// returns that image's fingerprint, or else a release to fetch from Ubuntu's image server.
func (s *InstanceSpec) ChooseImage(project string, local *inventory.Image, host inventory.Arch) (fingerprint, release string, err error) {
	name := s.ImageName()
	release, isUbuntu := strings.CutPrefix(name, "ubuntu@")
	switch {
	case local != nil && local.VM == s.VM && local.RunsOn(host):
		return local.Fingerprint, "", nil
	case local != nil && local.VM == s.VM && (s.Image != "" || !isUbuntu):
		return "", "", fmt.Errorf("image %s is for %s, not %s", name, local.Arch, host)
	case local != nil && s.Image != "":
		return "", "", fmt.Errorf("image %s is for a %s, not a %s", name, kindName(local.VM), kindName(s.VM))
	case s.Image != "":
		return "", "", fmt.Errorf("LXD's project %s has no image %s: image-id= takes an alias or a fingerprint from lxc image list", project, name)
	case !isUbuntu:
		return "", "", fmt.Errorf("LXD's project %s has no %s image for base %s: give one the alias %[3]s, or name it with image-id=", project, kindName(s.VM), name)
	}
	return "", release, nil
}

func kindName(vm bool) string {
	if vm {
		return "virtual-machine"
	}
	return "container"
}

// CheckPool returns an error unless the pool for a root disk, which is "" if nothing names one, is among a daemon's.
func CheckPool(project, pool string, pools []string) error {
	switch {
	case pool == "":
		return fmt.Errorf("the default profile of LXD's project %s has no root disk: run lxd init, or name a pool with root-disk-source=", project)
	case !slices.Contains(pools, pool):
		return fmt.Errorf("LXD has no storage pool %s: it has %s", pool, cmp.Or(strings.Join(pools, ", "), "none"))
	}
	return nil
}
