package inventory

// SelfReported keeps only what a machine may say of itself. Every other field is for sources and operators to say.
func (m Machine) SelfReported() Machine {
	return Machine{
		Name: m.Name, Zone: m.Zone, Tags: m.Tags, Address: m.Address, Base: m.Base, InUse: m.InUse, Warnings: m.Warnings,
		Arch: m.Arch, Platform: m.Platform, Hypervisor: m.Hypervisor, Features: m.Features,
		Cores: m.Cores, PhysicalCores: m.PhysicalCores, Sockets: m.Sockets,
		Mem: m.Mem, MemUsableKiB: m.MemUsableKiB, MemSource: m.MemSource,
		RootDisk: m.RootDisk, Disks: m.Disks, NICs: m.NICs, GPUs: m.GPUs, LXD: m.LXD,
	}
}
