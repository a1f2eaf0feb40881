// Package lxdstate holds the desired and the observed state of an LXD project. It links no LXD client, so any
// program can build these values and send them.
package lxdstate

import (
	"errors"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
)

// Desired is what berth wants of one project of a daemon. What it does not name is left alone.
type Desired struct {
	Profiles  []profiles.Profile `json:"profiles,omitempty"`
	Instances []InstanceSpec     `json:"instances,omitempty"`
}

// Goal is what to do about an instance.
type Goal string

// The goals. Only Keep may be used on an instance that berth did not create.
const (
	Keep   Goal = "keep"   // attach its profiles, and no more
	Make   Goal = "make"   // and create it if it is missing
	Run    Goal = "run"    // and start it if it is stopped
	Delete Goal = "delete" // stop it and delete it
)

// InstanceSpec is a container or a VM.
type InstanceSpec struct {
	Name string `json:"name"`
	Goal Goal   `json:"goal"`
	// Owner is the mark of the model that makes the instance. It is empty for one that others made.
	Owner string `json:"owner,omitzero"`
	// Profiles are names from Desired.Profiles.
	Profiles []string `json:"profiles,omitempty"`

	// The rest is used only to create the instance. A zero size sets no limit.
	Description string         `json:"description,omitzero"`
	VM          bool           `json:"vm,omitzero"`
	Member      string         `json:"member,omitzero"` // of a cluster
	Cores       int            `json:"cores,omitzero"`
	Mem         inventory.Size `json:"mem,omitzero"`
	RootDisk    inventory.Size `json:"root-disk,omitzero"`
	Pool        string         `json:"pool,omitzero"`
	// Image is the alias or fingerprint of one that the daemon has. Without it, Base chooses.
	Image   string         `json:"image,omitzero"`
	Base    inventory.Base `json:"base,omitzero"`
	SSHKeys []string       `json:"ssh-keys,omitempty"`
	// UserData may hold secrets, so it is neither stored nor sent.
	UserData string `json:"-"`
}

// SSHUser is the user that gets the SSH keys in an instance of a base, or "" if that is not known.
func SSHUser(base inventory.Base) string {
	if base == "" || strings.HasPrefix(string(base), "ubuntu@") {
		return "ubuntu"
	}
	return ""
}

// Observed is the result of converging on a Desired, with its profiles and instances in the same order.
type Observed struct {
	Profiles  []ProfileStatus  `json:"profiles"`
	Instances []InstanceStatus `json:"instances"`
}

// Change is what berth did to a profile or an instance. It is empty if nothing was written.
type Change string

// The changes.
const (
	Created  Change = "created"
	Updated  Change = "updated"  // to a newer definition
	Repaired Change = "repaired" // after someone edited it
	Attached Change = "attached"
	Started  Change = "started"
	Deleted  Change = "deleted"
)

// ProfileStatus is the result for one profile.
type ProfileStatus struct {
	Name   string `json:"name"`
	Change Change `json:"change,omitzero"`
	Error  string `json:"error,omitzero"`
}

// Phase is the state of whatever has an instance's name in LXD.
type Phase string

// The phases.
const (
	Absent    Phase = "absent"
	Foreign   Phase = "foreign" // an instance of another owner has the name
	Unstarted Phase = "unstarted"
	Running   Phase = "running"
	Stopped   Phase = "stopped" // or frozen, after it had run
	Unknown   Phase = "unknown" // its member is offline, or LXD cannot tell
)

// Unmade reports whether LXD has no instance that is the owner's under the name.
func (p Phase) Unmade() bool { return p == Absent || p == Foreign }

// InstanceStatus is the observed state of one instance.
type InstanceStatus struct {
	Name    string `json:"name"`
	Phase   Phase  `json:"state"`
	Change  Change `json:"change,omitzero"`
	Address string `json:"address,omitzero"`
	// Restart names the profiles that take full effect only at its next start.
	Restart []string `json:"restart,omitempty"`
	Error   string   `json:"error,omitzero"`

	// Member is where in a cluster the instance is, and MemberDown is set if that member does not answer.
	// Only a source needs them, so an agent does not send them.
	Member     string `json:"-"`
	MemberDown bool   `json:"-"`
}

// Warning says what the operator should know of the instance, if anything.
func (s *InstanceStatus) Warning() string {
	switch {
	case s.Error != "":
		return s.Error
	case s.Phase == Stopped:
		return "instance " + s.Name + " is stopped"
	case len(s.Restart) > 0:
		return "profile " + strings.Join(s.Restart, ", ") + " takes full effect after: lxc restart " + s.Name
	}
	return ""
}

// Failures lists all that went wrong, each once.
func (o *Observed) Failures() []string {
	var failures []string
	seen := map[string]bool{"": true}
	add := func(failure string) {
		if !seen[failure] {
			seen[failure] = true
			failures = append(failures, failure)
		}
	}
	for _, p := range o.Profiles {
		add(p.Error)
	}
	for _, i := range o.Instances {
		add(i.Error)
	}
	return failures
}

// Err joins the failures, or is nil if there are none.
func (o *Observed) Err() error {
	if failures := o.Failures(); len(failures) > 0 {
		return errors.New(strings.Join(failures, "\n"))
	}
	return nil
}
