package profiles_test

import (
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
)

func TestCheckAllowed(t *testing.T) {
	pairs := func(prefix, text string) map[string]string {
		all := map[string]string{}
		for pair := range strings.SplitSeq(text, ";") {
			key, value, _ := strings.Cut(pair, "=")
			all[prefix+key] = value
		}
		return all
	}
	for _, c := range []struct{ config, device, project, against string }{
		{config: "limits.cpu=2;security.nesting=false"},
		{config: "security.nesting=true", against: "containers.nesting"},
		{config: "security.nesting=true", project: "containers.nesting=allow"},
		{config: "security.privileged=true", project: "containers.privilege=isolated", against: "containers.privilege"},
		{config: "security.idmap.isolated=false", project: "containers.privilege=isolated", against: "containers.privilege"},
		{config: "linux.kernel_modules=openvswitch", against: "containers.lowlevel"},
		{config: "linux.kernel_modules=openvswitch", project: "containers.lowlevel=allow"},
		{config: "raw.qemu=-S", project: "containers.lowlevel=allow", against: "virtual-machines.lowlevel"},
		{config: "security.syscalls.intercept.mknod=true", against: "containers.interception"},
		{config: "security.syscalls.intercept.mount.allowed=ext4", project: "containers.interception=allow", against: "containers.lowlevel"},
		{config: "raw.idmap=both 1000 0", project: "idmap.uid=5,900-1100;idmap.gid=1000"},
		{config: "raw.idmap=both 1000 0", project: "idmap.uid=1000", against: "containers.lowlevel"},
		{device: "type=unix-char;path=/dev/kvm", against: "devices.unix-char"},
		{device: "type=gpu", project: "devices.gpu=allow"},
		{device: "type=nic;network=br0"},
		{device: "type=nic;parent=eth0", against: "devices.nic"},
		{device: "type=nic;network=br0", project: "networks.access=br1, br2", against: "networks.access"},
		{device: "type=disk;path=/;pool=p", project: "devices.disk=block"},
		{device: "type=disk;path=/a;source=/srv", against: "devices.disk"},
		{device: "type=disk;path=/a;source=/srv/a", project: "devices.disk=allow;devices.disk.paths=/srv"},
		{device: "type=disk;path=/a;source=/srv2", project: "devices.disk=allow;devices.disk.paths=/srv", against: "devices.disk.paths"},
	} {
		p := profiles.Profile{Name: "p", Config: pairs("", c.config), Devices: map[string]profiles.Device{"d": pairs("", c.device)}}
		err := p.CheckAllowed([]inventory.Restrictions{{Project: "team", Settings: pairs("restricted.", c.project)}})
		if (err == nil) != (c.against == "") || err != nil && !strings.HasSuffix(err.Error(), "restricted."+c.against) {
			t.Errorf("%+v: got %v", c, err)
		}
		if err := p.CheckAllowed(nil); err != nil {
			t.Errorf("%+v, in an unrestricted project: got %v", c, err)
		}
	}
}
