package maastest

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-project/berth/provider/maas"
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
	// Deployments counts those that were started.
	Deployments int `json:"-"`

	reads    int // left before what it is doing ends
	composed bool
	number   int
}

// Ready returns a free amd64 machine, whose system id is "id-" and its name.
func Ready(name, zone string, cores int, memMiB uint64) Machine {
	disk := maas.BlockDevice{ID: 1, Bytes: 500e9}
	return Machine{
		SystemID: "id-" + name, Hostname: name, Status: maas.StatusReady, Architecture: "amd64/generic", CPUCount: cores, MemoryMiB: memMiB,
		Zone: maas.Named{Name: zone}, Pool: maas.Named{Name: "default"}, BootDisk: &disk, PhysicalDisks: []maas.BlockDevice{disk},
	}
}

// Fleet returns n like machines, node0 and on, dealt over the zones az1 to az3.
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
	maas.StatusNew: "New", maas.StatusReady: "Ready", maas.StatusDeployed: "Deployed", 8: "Broken", maas.StatusDeploying: "Deploying",
	maas.StatusAllocated: "Allocated", maas.StatusFailedDeployment: "Failed deployment", maas.StatusReleasing: "Releasing",
	maas.StatusFailedReleasing: "Releasing failed", maas.StatusDiskErasing: "Disk erasing", maas.StatusFailedDiskErasing: "Failed disk erasing",
}

// shown is a copy that can be used without the server's lock.
func (m *Machine) shown() Machine {
	c := *m
	c.StatusName, c.Annotations = statusNames[m.Status], maps.Clone(m.Annotations)
	c.OwnerData = c.Annotations
	return c
}

// Take allocates the machine, as a user would outside berth.
func (m *Machine) Take(user, agent string) {
	m.Status, m.Owner, m.Agent = maas.StatusAllocated, user, agent
}

// Free ends a release.
func (m *Machine) Free() {
	m.Status, m.StatusMessage, m.Owner, m.Agent, m.OS, m.Series = maas.StatusReady, "Released", "", "", "", ""
	m.Annotations, m.IPAddresses = nil, nil
}

// advance moves a machine on, as time would between two reads.
func (m *Machine) advance() {
	if m.reads--; m.reads < 0 {
		m.Finish()
	}
}

// Finish ends a deployment, an erasure or a release at once.
func (m *Machine) Finish() {
	switch m.Status {
	case maas.StatusDeploying:
		m.Status, m.StatusMessage, m.IPAddresses = maas.StatusDeployed, "Deployed", []string{fmt.Sprintf("192.0.2.%d", 1+m.number%250)}
		if m.Failure != "" {
			m.Status, m.StatusMessage, m.Failure = maas.StatusFailedDeployment, m.Failure, ""
		}
	case maas.StatusDiskErasing:
		m.Status, m.Agent = maas.StatusReleasing, ""
	case maas.StatusReleasing:
		m.Free()
	}
}

func (s *Server) add(m Machine) *Machine {
	m.number = len(s.machines)
	s.machines, s.byID[m.SystemID] = append(s.machines, &m), &m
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
	s.Edit(id, func(stored *Machine) { m = stored.shown() })
	return m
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
