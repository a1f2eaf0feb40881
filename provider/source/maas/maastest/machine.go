package maastest

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-project/berth/provider/source/maas"
)

// Machine is a machine of the fake: what MAAS shows of it, and what it does not.
type Machine struct {
	maas.Machine
	// Rest is a JSON object of further fields to show, such as those that berth skips.
	Rest jsontext.Value `json:",embed"`

	Agent    string `json:"-"`
	UserData string `json:"-"`
	// Failure, unless empty, is the message with which its next deployment fails.
	Failure string `json:"-"`
	// FailsRelease makes its next release end in "Releasing failed", as when it does not power off.
	FailsRelease bool `json:"-"`
	// Kernel, Ephemeral and HardwareSync are those of its last deployment.
	Kernel                  string `json:"-"`
	Ephemeral, HardwareSync bool   `json:"-"`
	// Erased is how its disks were last erased: quick, secure or full.
	Erased string `json:"-"`
	// Deployments counts those that were started.
	Deployments int `json:"-"`

	reads    int          // left until its deployment, erasure or release ends
	previous maas.Status  // where a repair, or the end of a rescue, returns it to
	events   []maas.Event // oldest first
	gpus     []maas.Device
	cpuFlags string
	composed bool
	number   int
}

// Ready returns a free amd64 machine, whose system id is "id-" and its name.
func Ready(name, zone string, cores int, memMiB uint64) Machine {
	disk := maas.BlockDevice{ID: 1, Name: "sda", Bytes: 500e9, Filesystem: &maas.Filesystem{Type: "ext4", MountPoint: "/"}}
	nic := maas.Interface{Name: "eth0", Type: "physical", Links: []maas.Link{{Mode: "auto", Subnet: maas.Network{Space: "undefined"}}}}
	return Machine{
		SystemID: "id-" + name, Hostname: name, Status: maas.StatusReady, Architecture: "amd64/generic", CPUCount: cores, MemoryMiB: memMiB,
		Zone: maas.Named{Name: zone}, Pool: maas.Named{Name: "default"}, BootDisk: &disk, PhysicalDisks: []maas.BlockDevice{disk},
		Interfaces: []maas.Interface{nic}, NodeTypeName: "Machine", PowerType: "ipmi", PowerState: "off",
	}
}

// Fleet returns n identical machines, node0 and on, spread over the zones az1 to az3.
func Fleet(n int) []Machine {
	machines := make([]Machine, n)
	for i := range machines {
		machines[i] = Ready(fmt.Sprint("node", i), fmt.Sprint("az", 1+i%3), 8, 32<<10)
	}
	return machines
}

// Load reads a list of machines as MAAS prints it, and keeps every field.
func Load(data []byte) (machines []Machine, err error) {
	err = json.Unmarshal(data, &machines)
	return machines, err
}

var statusNames = map[maas.Status]string{
	maas.StatusNew: "New", maas.StatusReady: "Ready", maas.StatusDeployed: "Deployed", maas.StatusBroken: "Broken", maas.StatusDeploying: "Deploying",
	maas.StatusAllocated: "Allocated", maas.StatusFailedDeployment: "Failed deployment", maas.StatusReleasing: "Releasing",
	maas.StatusFailedReleasing: "Releasing failed", maas.StatusDiskErasing: "Disk erasing", maas.StatusFailedDiskErasing: "Failed disk erasing",
	maas.StatusRescue: "Rescue mode",
}

// snapshot is a copy that can be used without the server's lock.
func (m *Machine) snapshot() Machine {
	c := *m
	c.StatusName = statusNames[m.Status]
	c.Annotations = maps.Clone(m.Annotations)
	c.events = slices.Clone(m.events)
	c.OwnerData = c.Annotations
	return c
}

// log adds an event, of a user's request unless user is empty.
func (m *Machine) log(kind, user, comment string) {
	event := maas.Event{ID: len(m.events) + 1, Type: kind}
	if user != "" {
		event.Description = "(" + user + ")"
	}
	if comment != "" {
		event.Description += " - " + comment
	}
	m.events = append(m.events, event)
}

// Take allocates the machine, as a user would outside berth.
func (m *Machine) Take(user, agent string) { m.acquire(user, agent, "") }

func (m *Machine) acquire(user, agent, comment string) {
	m.log("User acquiring node", user, comment)
	m.Status, m.StatusMessage = maas.StatusAllocated, ""
	m.Owner, m.Agent = user, agent
}

func (m *Machine) beginDeployment(series string) {
	m.Status, m.StatusMessage = maas.StatusDeploying, "Deploying"
	m.OS, m.Series = "ubuntu", series
	m.Deployments++
}

// releasable are the statuses from which MAAS starts a release.
var releasable = []maas.Status{
	maas.StatusAllocated, maas.StatusBroken, maas.StatusDeploying, maas.StatusDeployed,
	maas.StatusFailedDeployment, maas.StatusFailedDiskErasing, maas.StatusFailedReleasing,
}

// beginRelease is the part of a release that comes before the power is off. The owner and the annotations outlast it.
func (m *Machine) beginRelease() {
	m.Status, m.StatusMessage = maas.StatusReleasing, "Releasing"
	m.Agent = ""
	m.OS, m.Series = "", ""
}

// Free ends a release, or makes a whole one. Nothing else drops a machine's annotations.
func (m *Machine) Free() {
	m.beginRelease()
	m.log("Released", "", "")
	m.Status, m.StatusMessage = maas.StatusReady, "Released"
	m.Owner = ""
	m.Annotations, m.IPAddresses = nil, nil
}

// advance moves a machine on, as time would between two reads. One that MAAS cannot power on waits for Finish.
func (m *Machine) advance() {
	if (m.PowerType == "manual" || m.PowerType == "") && (m.Status == maas.StatusDeploying || m.Status == maas.StatusDiskErasing) {
		return
	}
	m.reads--
	if m.reads < 0 {
		m.Finish()
	}
}

// Finish ends a deployment, an erasure or a release at once.
func (m *Machine) Finish() {
	switch m.Status {
	case maas.StatusDeploying:
		m.Status, m.StatusMessage = maas.StatusDeployed, "Deployed"
		m.IPAddresses = []string{fmt.Sprintf("192.0.2.%d", 1+m.number%250)}
		if m.Failure != "" {
			m.Status, m.StatusMessage = maas.StatusFailedDeployment, m.Failure
			m.Failure = ""
		}
	case maas.StatusDiskErasing:
		m.beginRelease()
	case maas.StatusReleasing:
		if m.FailsRelease {
			m.Status, m.StatusMessage = maas.StatusFailedReleasing, "Node operation 'Releasing' timed out after 5 minutes."
			m.FailsRelease = false
		} else {
			m.Free()
		}
	}
}

func (s *Server) add(m Machine) *Machine {
	m.number = len(s.machines)
	s.machines = append(s.machines, &m)
	s.byID[m.SystemID] = &m
	return &m
}

func (s *Server) remove(id string) {
	delete(s.byID, id)
	s.machines = slices.DeleteFunc(s.machines, func(m *Machine) bool { return m.SystemID == id })
}

// Add enlists a machine.
func (s *Server) Add(m Machine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(m)
}

// Remove deletes a machine.
func (s *Server) Remove(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(id)
}

// Edit changes a machine behind the API's back.
func (s *Server) Edit(id string, edit func(*Machine)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(s.byID[id])
}

// Machine returns a copy of one machine.
func (s *Server) Machine(id string) (m Machine) {
	s.Edit(id, func(stored *Machine) { m = stored.snapshot() })
	return m
}

// Machines returns a copy of every machine.
func (s *Server) Machines() (machines []Machine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.machines {
		machines = append(machines, m.snapshot())
	}
	return machines
}

// Held maps the name of each machine that a user has to its status.
func (s *Server) Held(user string) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := map[string]string{}
	for _, m := range s.machines {
		if m.Owner == user {
			held[m.Hostname] = statusNames[m.Status]
		}
	}
	return held
}
