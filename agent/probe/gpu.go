package probe

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/berth-project/berth/inventory"
)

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
		failed := r.trackFailures()
		vendor := strings.TrimPrefix(r.text(dir+"/vendor"), "0x")
		device := strings.TrimPrefix(r.text(dir+"/device"), "0x")
		switch {
		case failed(), inventory.DisplayOnly(vendor, device):
		case isAccelerator && vendor != amd: // AMD's Instinct cards are the only GPUs in this class
		case contained && !hasDeviceNode(r, dir, address):
		case !contained && r.exists(dir+"/physfn"): // a slice of a card that is listed already
		default:
			found = append(found, inventory.GPU{Address: address, Vendor: vendor, Device: device})
		}
	}
	nameGPUs(r, found)
	return found
}

// nameGPUs looks each card up in udev's record, then in the PCI database, then in NVIDIA's driver, which knows newer cards.
func nameGPUs(r *reader, gpus []inventory.GPU) {
	database := sync.OnceValue(func() string { return r.optional().text("usr/share/misc/pci.ids", "usr/share/hwdata/pci.ids") })
	for i := range gpus {
		gpu := &gpus[i]
		udev := r.optional().text("run/udev/data/+pci:" + gpu.Address)
		vendor, model := field(udev, "E:ID_VENDOR_FROM_DATABASE", "="), field(udev, "E:ID_MODEL_FROM_DATABASE", "=")
		if model == "" && gpu.Vendor != "" {
			listedVendor, listedModel := pciNames(database(), gpu.Vendor, gpu.Device)
			vendor, model = cmp.Or(vendor, listedVendor), listedModel
		}
		if model == "" && r.snap == "" {
			model = field(r.optional().text(nvidiaInformation(gpu.Address)), "Model", ":")
		}
		gpu.VendorName = r.validName("a GPU's vendor", cmp.Or(inventory.GPUVendorName(gpu.Vendor), vendor))
		gpu.Model = r.validName("a GPU's model", model)
	}
}

// pciNames searches pci.ids, where a vendor's line is followed by a line for each of its devices, indented by one tab.
func pciNames(database, vendor, device string) (vendorName, model string) {
	_, section, _ := strings.Cut(database, "\n"+vendor+"  ")
	vendorName, section, _ = strings.Cut(section, "\n")
	for line := range strings.Lines(section) {
		if name, ok := strings.CutPrefix(line, "\t"+device+"  "); ok {
			return vendorName, strings.TrimSpace(name)
		}
		if !hasAnyPrefix(line, "\t", "#", "\n") {
			break
		}
	}
	return vendorName, ""
}

func nvidiaInformation(address string) string {
	return "proc/driver/nvidia/gpus/" + address + "/information"
}

func hasDeviceNode(r *reader, dir, address string) bool {
	minor := field(r.text(nvidiaInformation(address)), "Device Minor", ":")
	return minor != "" && r.exists("dev/nvidia"+minor) ||
		slices.ContainsFunc(r.list(dir+"/drm"), func(node string) bool { return r.exists("dev/dri/" + node) })
}
