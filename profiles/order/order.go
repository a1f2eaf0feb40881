// Package order says what an LXD daemon should have, and what came of asking
// for it. It links no LXD client, so that orders can be made and sent anywhere.
package order

import (
	"errors"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
)

// Order is what berth wants of one project of a daemon. What it does not name is left alone.
type Order struct {
	Profiles  []profiles.Profile `json:"profiles,omitempty"`
	Instances []Instance         `json:"instances,omitempty"`
}

// Goal is what to do about an instance.
type Goal string

// The goals. Only Keep reaches an instance that berth did not make.
const (
	Keep   Goal = "keep"   // attach its profiles, and no more
	Make   Goal = "make"   // and create it if it is missing
	Run    Goal = "run"    // and start it if it is stopped
	Delete Goal = "delete" // stop it and delete it
)

// Instance is a container or a VM.
type Instance struct {
	Name string `json:"name"`
	Goal Goal   `json:"goal"`
	// Owner is the mark of the model that makes the instance. It is empty for one that others made.
	Owner string `json:"owner,omitzero"`
	// Profiles name some of the order's.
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

// SSHUser is who gets the keys of an instance that berth makes on a base, or "" if that is not known.
func SSHUser(base inventory.Base) string {
	if base == "" || strings.HasPrefix(string(base), "ubuntu@") {
		return "ubuntu"
	}
	return ""
}

// Outcome is where things stand once an order has been carried out, in the order's sequence.
type Outcome struct {
	Profiles  []ProfileStatus `json:"profiles"`
	Instances []Status        `json:"instances"`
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

// ProfileStatus is where a profile stands.
type ProfileStatus struct {
	Name   string `json:"name"`
	Change Change `json:"change,omitzero"`
	Error  string `json:"error,omitzero"`
}

// State is what a daemon shows under an instance's name.
type State string

// The states.
const (
	Absent    State = "absent"
	Foreign   State = "foreign" // another's instance has the name
	Unstarted State = "unstarted"
	Running   State = "running"
	Stopped   State = "stopped" // or frozen, after it had run
	Unknown   State = "unknown" // its member is offline, or LXD cannot tell
)

// Status is where an instance stands.
type Status struct {
	Name    string `json:"name"`
	State   State  `json:"state"`
	Change  Change `json:"change,omitzero"`
	Address string `json:"address,omitzero"`
	// Restart names the profiles that take full effect only at its next start.
	Restart []string `json:"restart,omitempty"`
	Error   string   `json:"error,omitzero"`
}

// Remark says what the operator should know of the instance, if anything.
func (s *Status) Remark() string {
	switch {
	case s.Error != "":
		return s.Error
	case s.State == Stopped:
		return "instance " + s.Name + " is stopped"
	case len(s.Restart) > 0:
		return "profile " + strings.Join(s.Restart, ", ") + " takes full effect after: lxc restart " + s.Name
	}
	return ""
}

// Failures lists all that went wrong, each once.
func (o *Outcome) Failures() []string {
	var failures []string
	seen := map[string]bool{"": true}
	add := func(failure string) {
		if !seen[failure] {
			seen[failure], failures = true, append(failures, failure)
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
func (o *Outcome) Err() error {
	if failures := o.Failures(); len(failures) > 0 {
		return errors.New(strings.Join(failures, "\n"))
	}
	return nil
}
