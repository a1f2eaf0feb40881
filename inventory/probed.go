package inventory

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// DetectedJuju starts the InUse of a machine on which the probe has found a Juju agent.
const DetectedJuju = "Juju agent"

// probedFeatures are those that the probe looks for. Of any other, its silence says nothing.
var probedFeatures = []string{FeatureKVM, FeatureOpenVSwitch}

// MarkProbed gives the probe's output ProbeSource. That output is a plain fleet file, which names no source.
// It is known by holding a reading that only the probe takes, and nothing that the probe never writes.
func (m *Machine) MarkProbed() {
	measured := m.MemSource != "" || m.MemUsableKiB != 0 || m.Platform == "" && len(m.Warnings) > 0
	// Enlisting without an agent adds how it reached the host, and the tags and domains that it was given.
	enlisted := ManualHost(m.InstanceID) != ""
	if m.Source != "" || !measured || !enlisted && (len(m.Tags) > 0 || m.Address != "") || m.InUse != "" && !strings.HasPrefix(m.InUse, DetectedJuju) {
		return
	}
	plain := *m
	if !slices.ContainsFunc(m.Uses, func(u Use) bool { return u.Kind != UseDetected }) {
		plain.Uses = nil
	}
	probed := plain.SelfReported()
	if enlisted {
		probed.InstanceID, probed.SSHUser, probed.Domains = plain.InstanceID, plain.SSHUser, plain.Domains
	}
	if reflect.DeepEqual(plain, probed) {
		*m = plain
		m.Source = ProbeSource
	}
}

// keepUnprobed carries over from an earlier probe what was said along with it, and not measured.
func (m *Machine) keepUnprobed(earlier *Machine) {
	m.Zone = cmp.Or(m.Zone, earlier.Zone)
	m.Domains = m.Domains.Over(earlier.Domains)
	m.Address = cmp.Or(m.Address, earlier.Address)
	m.SSHUser = cmp.Or(m.SSHUser, earlier.SSHUser)
	m.InstanceID = cmp.Or(m.InstanceID, earlier.InstanceID)
	if len(m.Tags) == 0 {
		m.Tags = earlier.Tags
	}
}
