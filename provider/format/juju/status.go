// Package juju reads Juju's status of a running model, and writes the bundles
// and the script with which Juju carries out a plan.
package juju

import "github.com/berth-project/berth/document"

// MaxStatusBytes is the largest status that LoadStatus reads.
const MaxStatusBytes = 64 << 20

// Status is the output of juju status, from Juju 2 on. Its lists are in Juju's
// own order: by name, then by number. Any field may be empty.
type Status struct {
	Model        StatusModel
	Machines     []StatusMachine // the top-level ones
	Applications []StatusApplication
	MachinesOnly bool              // it is the output of juju machines, and says nothing of applications
	Remotes      map[string]string // the URLs of the offers that it consumes, by name
	Offers       []StatusOffer     // its own, which only an admin of the model is shown
	At           document.Position
}

// StatusOffer is an application's endpoints that other models may relate to.
type StatusOffer struct {
	Name, Application string
	Endpoints         []string
}

// StatusModel names the model.
type StatusModel struct {
	Name, Controller string
	Type             string // iaas, or caas on Kubernetes
}

// StatusMachine is a machine or a container.
type StatusMachine struct {
	ID          string // 3, or 3/lxd/0
	InstanceID  string // a MAAS system id, manual:HOST, or pending
	DisplayName string
	Hostname    string
	DNSName     string
	IPAddresses []string
	Base        string // a base or a series, for inventory.ParseBase
	Constraints string
	Hardware    string
	Spaces      []string // of its interfaces, alpha too; nil if it lists no interface
	Agent       StatusInfo
	Instance    StatusInfo
	Containers  []StatusMachine
	Error       string // set, instead of all else, if Juju could not describe it
	At          document.Position
}

// StatusInfo is the state of an agent or an instance.
type StatusInfo struct{ Current, Message string }

// StatusApplication is a deployed application.
type StatusApplication struct {
	Name                                                  string
	Charm, CharmName, CharmOrigin, CharmChannel, CharmRev string
	Base                                                  string
	Exposed                                               bool
	SubordinateTo                                         []string
	Bindings                                              map[string]string // endpoint to space; "" is the default
	Relations                                             []StatusRelation
	Units                                                 []StatusUnit // none for a subordinate
	Error                                                 string
	At                                                    document.Position
}

// StatusRelation is one end of a relation. Juju 2 gives no Interface.
type StatusRelation struct{ Endpoint, Application, Interface string }

// StatusUnit is a principal unit. Juju lists subordinate ones inside it, and berth skips those.
type StatusUnit struct {
	Name    string // ceph-osd/3
	Machine string // empty on Kubernetes, and until it is assigned
	Agent   StatusInfo
	At      document.Position
}
