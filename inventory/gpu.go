package inventory

import "slices"

// displayOnlyDevices are the PCI vendors, or vendor:device pairs, of display adapters that are not GPUs.
var displayOnlyDevices = []string{
	// Management controllers: ASPEED, Matrox, XGI, Huawei, Silicon Motion, and ATI's ES1000 and Rage XL.
	"1a03", "102b", "18ca", "19e5", "126f", "1002:515e", "1002:4752",
	// Emulated: Cirrus, virtio, Bochs, QXL, VMware, VirtualBox, Hyper-V, S3, Amazon, Google, Parallels, Xen, bhyve.
	"1013", "1af4", "1234", "1b36", "15ad", "80ee", "1414", "5333", "1d0f", "1ae0", "1ab8", "5853", "fb5d",
}

// DisplayOnly reports whether some PCI ids are those of a management controller or an emulated display.
func DisplayOnly(vendor, device string) bool {
	return slices.Contains(displayOnlyDevices, vendor) || slices.Contains(displayOnlyDevices, vendor+":"+device)
}

var gpuVendors = map[string]string{"10de": "NVIDIA", "1002": "AMD", "8086": "Intel"}

// GPUVendorName is the usual name of a maker whose entry in the PCI database is long, or "" for any other.
func GPUVendorName(vendor string) string { return gpuVendors[vendor] }

// KnowsGPUs tells a machine that has no GPU from one in which nothing has looked. An empty list is not stored, but the
// probe, which sets MemSource, always looks, and so does a source's inspection.
func (m *Machine) KnowsGPUs() bool {
	return m.GPUs != nil || m.MemSource != "" || m.Inspection() != ""
}
