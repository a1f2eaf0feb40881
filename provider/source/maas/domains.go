package maas

import (
	"context"
	"fmt"

	"github.com/berth-project/berth/inventory"
)

// VMHost is what MAAS also calls a pod.
type VMHost struct {
	Name string `json:"name"`
	// Host is the machine or controller that it runs on. The id is empty if MAAS does not know that.
	Host struct {
		SystemID string `json:"system_id"`
	} `json:"host"`
}

// VMHosts implements API.
func (c *Client) VMHosts(ctx context.Context) ([]VMHost, error) {
	var hosts []VMHost
	if err := c.do(ctx, callTimeout, "pods/", nil, nil, decodeInto(&hosts)); err != nil {
		return nil, err
	}
	return hosts, nil
}

// domains are those that a machine's own object shows. It names its VM host, but not the machine behind that.
func (m *Machine) domains() inventory.Domains {
	if m.Pod == nil || m.Pod.Name == "" {
		return nil
	}
	return inventory.Domains{inventory.KindMachine: m.Pod.Name}
}

// addDomains adds the domains that a machine's tags name, and says which machine is behind its VM host.
func (d *driver) addDomains(ctx context.Context, m *Machine, machine *inventory.Machine) (notices []string) {
	if machine.HasVMHost() {
		hosts, _ := d.vmHosts.get(func() (map[string]VMHost, error) {
			list, err := fetch(ctx, d, d.api.VMHosts)
			if err != nil {
				notices = append(notices, fmt.Sprintf("cannot list MAAS's VM hosts, so each is known only by its name: %v", err))
			}
			return firstOnEachMachine(list), err
		})
		if host, known := hosts[m.Pod.Name]; known {
			machine.Domains, machine.VMHostID = inventory.Domains{inventory.KindMachine: host.Name}, host.Host.SystemID
		}
	}
	return append(notices, d.domainTags.Apply(machine)...)
}

// firstOnEachMachine maps each VM host's name, which is unique, to the first one on the same machine.
// A machine has one for each LXD project, and they all fail with it.
func firstOnEachMachine(hosts []VMHost) map[string]VMHost {
	byName, byMachine := map[string]VMHost{}, map[string]VMHost{}
	for _, host := range hosts {
		id := host.Host.SystemID
		if _, seen := byMachine[id]; !seen || id == "" {
			byMachine[id] = host
		}
		byName[host.Name] = byMachine[id]
	}
	return byName
}
