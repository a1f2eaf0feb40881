package main

import (
	"path"
	"regexp"
)

const (
	terraformProgram = "terraform-provider-berth"
	// mirrorFolder is where OpenTofu and Terraform look by themselves, if the prefix is ~/.local, /usr/local or /usr.
	mirrorFolder  = "share/terraform/plugins"
	modulesFolder = "share/berth/terraform/modules"
)

var releaseVersion = regexp.MustCompile(`^\d+\.\d+\.\d+$`)

// mirrorVersion is the provider's version in a mirror. Terraform passes over a pre-release unless it is asked for by name,
// and refuses other bytes under a version that it has seen. So a build between releases is numbered by its commit's time.
func (b *build) mirrorVersion() string {
	if releaseVersion.MatchString(b.version) {
		return b.version
	}
	return "0.0." + b.committed.UTC().Format("20060102150405")
}

// addTerraform adds the provider, laid out as a filesystem mirror, and the modules.
func addTerraform(files tree, b *build) error {
	// Each tool reads berth-project/berth as a name under its own default host.
	const openTofu, terraform = "registry.opentofu.org", "registry.terraform.io"
	platform := path.Join("berth-project/berth", b.mirrorVersion(), b.system+"_"+b.arch)
	files.link(path.Join(mirrorFolder, terraform, platform), path.Join("../../../..", openTofu, platform))
	if err := files.copy(path.Join(mirrorFolder, openTofu, platform, terraformProgram+"_v"+b.mirrorVersion()), b.path(terraformProgram)); err != nil {
		return err
	}
	return files.copyFolder(modulesFolder, "terraform/modules")
}
