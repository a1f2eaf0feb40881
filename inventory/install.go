package inventory

import (
	"slices"
	"strings"
)

// Install is what bears on installing a system on a machine that its source has ready to give out.
type Install struct {
	// Images are the bases that the source can install on it. None means unknown.
	Images []string `json:"images,omitempty" check:"word"`
	// MinKernel is the oldest kernel that it may be given, such as hwe-22.04.
	MinKernel string `json:"min-kernel,omitzero" check:"name"`
	// ManualPower is set if the source cannot power it on, so that a person must.
	ManualPower bool `json:"manual-power,omitzero" check:"none"`
	// EphemeralOnly is set if the machine is Unavailable only for its disks, which a system that runs from memory does not need.
	EphemeralOnly bool `json:"ephemeral-only,omitzero" check:"none"`
}

func (i *Install) String() string {
	parts := slices.Clone(i.Images)
	if i.MinKernel != "" {
		parts = append(parts, "kernel from "+i.MinKernel)
	}
	if i.ManualPower {
		parts = append(parts, "manual power")
	}
	if i.EphemeralOnly {
		parts = append(parts, "ephemeral only")
	}
	return strings.Join(parts, ", ")
}

// Images lists the bases that the machine can be given, or is empty if that is unknown or it runs one already.
func (m *Machine) Images() []string {
	if m.Install == nil || m.Base != "" {
		return nil
	}
	return m.Install.Images
}

// ManualPower reports whether a person must power the machine on before it can be installed.
func (m *Machine) ManualPower() bool { return m.Install != nil && m.Install.ManualPower }

// EphemeralOnly reports whether the machine's source would give it out for a system that runs from memory, and for no other.
func (m *Machine) EphemeralOnly() bool {
	return m.Install != nil && m.Install.EphemeralOnly && m.Allocation == nil && m.Outage == ""
}

// ForDeployment is the machine as a model sees it whose deployments are ephemeral, or are not.
func (m Machine) ForDeployment(ephemeral bool) Machine {
	if ephemeral && m.EphemeralOnly() {
		m.Unavailable = ""
	}
	return m
}

// Withhold records why the machine's source will not give it out, even for an ephemeral deployment.
func (m *Machine) Withhold(reason string) {
	m.Unavailable = reason
	if m.Install != nil && m.Install.EphemeralOnly {
		install := *m.Install
		install.EphemeralOnly = false
		m.Install = &install
	}
}
