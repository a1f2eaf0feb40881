package probe

import (
	"slices"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// mereDisplays are the PCI vendors, or vendor:device pairs, of displays that compute nothing.
var mereDisplays = []string{
	// Management controllers: ASPEED, Matrox, XGI, Huawei, Silicon Motion, and ATI's ES1000 and Rage XL.
	"1a03", "102b", "18ca", "19e5", "126f", "1002:515e", "1002:4752",
	// Emulated: Cirrus, virtio, Bochs, QXL, VMware, VirtualBox, Hyper-V, S3, Amazon, Google, Parallels, Xen, bhyve.
	"1013", "1af4", "1234", "1b36", "15ad", "80ee", "1414", "5333", "1d0f", "1ae0", "1ab8", "5853", "fb5d",
}

// gpus lists the graphics and compute cards. A container sees all its host's, so there only those that it was given count.
func gpus(r *reader, contained bool) []inventory.GPU {
	const (
		bus = "sys/bus/pci/devices"
		amd = "1002"
	)
	var found []inventory.GPU
	for _, address := range r.list(bus) {
		dir := bus + "/" + address
		class := r.text(dir + "/class")
		isDisplay, isAccelerator := strings.HasPrefix(class, "0x03"), strings.HasPrefix(class, "0x12")
		if !isDisplay && !isAccelerator {
			continue
		}
		failed := r.watch()
		vendor := strings.TrimPrefix(r.text(dir+"/vendor"), "0x")
		device := strings.TrimPrefix(r.text(dir+"/device"), "0x")
		switch {
		case failed(), slices.Contains(mereDisplays, vendor), slices.Contains(mereDisplays, vendor+":"+device):
		case isAccelerator && vendor != amd: // AMD's Instinct cards are the only GPUs in this class
		case contained && !hasDeviceNode(r, dir, address):
		case !contained && r.exists(dir+"/physfn"): // a slice of a card that is listed already
		default:
			found = append(found, inventory.GPU{Address: address, Vendor: vendor, Device: device})
		}
	}
	return found
}

func hasDeviceNode(r *reader, dir, address string) bool {
	minor := field(r.text("proc/driver/nvidia/gpus/"+address+"/information"), "Device Minor", ":")
	return minor != "" && r.exists("dev/nvidia"+minor) ||
		slices.ContainsFunc(r.list(dir+"/drm"), func(node string) bool { return r.exists("dev/dri/" + node) })
}
