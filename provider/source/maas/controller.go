package maas

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
)

// When a rack or region controller starts on a deployed machine, MAAS converts the node. It runs on, but machines/ answers
// 404 for it, and nothing shows its owner. Deleting the controller makes it the same deployed machine again.

// controllerStatus returns the status of a host whose machine is a controller now.
//
// With no proof to be had, it stays whose it last was. That puts nobody's machine at risk, since MAAS neither deploys nor
// releases a controller.
func controllerStatus(request *source.Request, m *Machine) source.Status {
	m.Status = StatusDeployed
	machine, _ := m.Inventory()
	machine.SSHUser = m.sshUser()
	status := source.Status{Phase: source.Lost, Converted: true, Machine: &machine, Detail: m.notAMachine()}
	h, custody := &request.Host, request.Machine.Custody
	deployed := !slices.Contains([]provider.State{provider.Reserved, provider.Allocating, provider.Allocated}, h.State)
	if h.Owned && deployed && (custody == inventory.CustodyModel || custody == "") {
		status.Phase = source.Running
		// A controller does not say which of its networks it boots from, so an earlier address is the better one.
		if h.Address == "" {
			status.Address, status.SSHUser = machine.Address, machine.SSHUser
		}
	}
	return status
}

// refuseController explains why MAAS found no machine to release, unless that is because it has no such node at all.
func (d *driver) refuseController(ctx context.Context, request source.Request) error {
	node, err := d.api.Node(ctx, request.Host.InstanceID)
	switch {
	case hasStatus(err, http.StatusNotFound), err == nil && node.NodeType == 0:
		return nil
	case err != nil:
		return err
	}
	return fmt.Errorf("%s, which MAAS does not release: delete the controller there first, or leave it running with berth release %s --abandon %[2]s",
		oneLine(node.notAMachine()), request.Host.Machine)
}
