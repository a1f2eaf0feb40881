package maastest

import "github.com/berth-project/berth/provider/source/maas"

// The values of node_type.
const (
	machineNode = 0
	rackNode    = 2
)

// InstallRack starts a rack controller on a Deployed machine. MAAS then converts the node, which keeps its id, its status,
// its owner and its agent name, but is no machine any more.
func (s *Server) InstallRack(id string) bool {
	return s.play(id, func(m *Machine) bool {
		if m.Status != maas.StatusDeployed {
			return false
		}
		m.NodeType, m.NodeTypeName = rackNode, "Rack controller"
		return true
	})
}

// DeleteRack has an admin delete a rack controller, which makes it the machine that it was.
func (s *Server) DeleteRack(id string) bool {
	return s.play(id, func(m *Machine) bool {
		if !m.isController() {
			return false
		}
		m.NodeType, m.NodeTypeName = machineNode, "Machine"
		return true
	})
}

func (m *Machine) isController() bool { return m.NodeType != machineNode }

// asController is what MAAS shows of a controller, which includes no status, owner, pool, disk or annotation.
func (m *Machine) asController() map[string]any {
	return map[string]any{
		"system_id": m.SystemID, "hostname": m.Hostname, "node_type": m.NodeType, "node_type_name": m.NodeTypeName,
		"architecture": m.Architecture, "cpu_count": m.CPUCount, "memory": m.MemoryMiB, "zone": m.Zone, "tag_names": m.Tags,
		"osystem": m.OS, "distro_series": m.Series, "ip_addresses": m.IPAddresses, "interface_set": m.Interfaces,
	}
}
