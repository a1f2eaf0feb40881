package probe

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"
)

func total(sizeMiB uint64) files {
	return files{"proc/meminfo": fmt.Sprintf("MemTotal: %d kB\n", sizeMiB*1024)}
}

// dimms makes an SMBIOS table of modules; sizes are in MiB.
func dimms(sizes ...uint32) files {
	var table []byte
	for _, size := range sizes {
		record := make([]byte, 0x22)
		record[0], record[1] = smbiosModule, byte(len(record))
		binary.LittleEndian.PutUint16(record[0x0C:], uint16(size))
		if size >= 0x7FFF && size != 0xFFFF {
			binary.LittleEndian.PutUint16(record[0x0C:], 0x7FFF)
			binary.LittleEndian.PutUint32(record[0x1C:], size)
		}
		table = append(append(table, record...), "DIMM\x00\x00"...)
	}
	return files{"sys/firmware/dmi/tables/DMI": string(table)}
}

func blocks(count int, size uint64) files {
	f := files{"sys/devices/system/memory/block_size_bytes": fmt.Sprintf("%x\n", size), "sys/devices/system/memory/memory9999/state": "offline\n"}
	for i := range count {
		f[fmt.Sprintf("sys/devices/system/memory/memory%d/state", i)] = "online\n"
	}
	return f
}

func e820(start, end uint64, kind string) files {
	dir := fmt.Sprintf("sys/firmware/memmap/%d/", start)
	return files{dir + "start": fmt.Sprintf("%#x\n", start), dir + "end": fmt.Sprintf("%#x\n", end-1), dir + "type": kind + "\n"}
}

// present makes a zoneinfo of so many bytes, beside persistent memory that does not count.
func present(size, pageSize uint64) files {
	return files{"proc/zoneinfo": fmt.Sprintf("Node 0, zone      DMA\n  pages free 1\n        present  1000\n"+
		"Node 0, zone   Normal\n        present  %d\nNode 0, zone   Device\n        present  9000\n", size/pageSize-1000)}
}

func words(values ...uint32) string {
	data, _ := binary.Append(nil, binary.BigEndian, values)
	return string(data)
}

func TestInstalledMemory(t *testing.T) {
	low := e820(0, 0x9fc00, "System RAM")
	seaBIOS := func(top uint64) files {
		return low.with(e820(mib, top-0x21000, "System RAM"), e820(top-0x21000, top, "Reserved"), e820(0xb0000000, 0xc0000000, "Reserved"))
	}
	const tree = "proc/device-tree/"
	const dynamic = tree + "ibm,dynamic-reconfiguration-memory/"
	partition := files{
		"proc/sys/kernel/arch": "ppc64le\n", tree + "memory@0/reg": words(0, 0, 0, 1<<30), dynamic + "ibm,lmb-size": words(0, 256<<20),
	}
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"large modules":          {server.with(total(128500), dimms(65536, 65536)), "128G smbios"},
		"a module of no size":    {server.with(dimms(8192, 0xFFFF)), "8G estimate"},
		"modules below MemTotal": {server.with(dimms(4096), blocks(64, 128*mib)), "8G memory-blocks"},
		"modules denied":         {server.with(files{"sys/firmware/dmi/tables/DMI": denied}, blocks(63, 128*mib)), "8G memory-blocks"},
		"a guest's ceiling":      {guest.with(total(1950), dimms(16384), seaBIOS(2*gib)), "2G memmap"},
		"a guest's odd size":     {guest.with(total(1900), seaBIOS(2000*mib), blocks(16, 128*mib)), "2000M memmap"},
		"a guest's reserved top": {guest.with(total(7700), low, e820(mib, 3*gib, "System RAM"),
			e820(4*gib, 9*gib-200*mib, "System RAM"), e820(9*gib-200*mib, 9*gib, "Reserved")), "8G memmap"},
		"hot-added":           {guest.with(total(3990), seaBIOS(2*gib), blocks(32, 128*mib)), "4G memory-blocks"},
		"metal's firmware":    {server.with(total(257000), low, e820(mib, 1700*mib, "System RAM"), e820(4*gib, 257*gib, "System RAM")), "256G memmap"},
		"a missing module":    {server.with(total(241000), low, e820(mib, 1700*mib, "System RAM"), e820(4*gib, 242*gib, "System RAM")), "240G memmap"},
		"partly filled block": {server.with(total(96400), blocks(49, 2*gib)), "96G memory-blocks"},
		"a block denied":      {guest.with(blocks(80, 128*mib), files{"sys/devices/system/memory/memory3/state": denied}), "7851M meminfo"},
		"MemTotal of 2G":      {server.with(total(1850)), "2G estimate"},
		"MemTotal of 7.5G":    {server.with(total(7450)), "7680M estimate"},
		"MemTotal of 15G":     {server.with(total(15000)), "15G estimate"},
		"MemTotal of 1000G":   {server.with(total(1000 << 10)), "1008G estimate"},
		"no MemTotal":         {server.with(dimms(8192), files{"proc/meminfo": denied}), "0M "},

		"ballooned":              {guest.with(total(3700), dimms(16384), seaBIOS(3*gib), e820(4*gib, 17*gib, "System RAM"), blocks(128, 128*mib), present(16*gib, 4*kib)), "3700M meminfo"},
		"half mapped out":        {server.with(total(128500), dimms(131072, 131072), blocks(65, 2*gib)), "128G memory-blocks"},
		"one of 16 mapped out":   {server.with(total(241000), dimms(131072, 131072)), "240G estimate"},
		"1008G in the map":       {server.with(total(992<<10), low, e820(mib, 2000*mib, "System RAM"), e820(4*gib, 1010*gib, "System RAM")), "1008G memmap"},
		"1008G in blocks":        {server.with(total(992<<10), blocks(505, 2*gib)), "1008G memory-blocks"},
		"a guest of 8000M":       {guest.with(total(7790)), "7790M meminfo"},
		"an unknown platform":    {total(7790), "7790M meminfo"},
		"8100M in blocks":        {guest.with(total(7890), blocks(64, 128*mib)), "8064M memory-blocks"},
		"8100M in zones":         {guest.with(total(7890), blocks(64, 128*mib), present(8100*mib, 4*kib)), "8100M zoneinfo"},
		"8G in zones":            {guest.with(total(7890), blocks(64, 128*mib), present(8*gib-392*kib, 4*kib)), "8G zoneinfo"},
		"8G in 64K pages":        {guest.with(total(8100), present(8*gib, 64*kib)), "8G zoneinfo"},
		"hot-added to 2000M":     {guest.with(total(3900), seaBIOS(2000*mib), blocks(32, 128*mib)), "4048M memory-blocks"},
		"8G with graphics":       {server.with(total(7300), dimms(8192)), "8G smbios"},
		"8G with kdump":          {server.with(total(7000), dimms(8192), files{"sys/kernel/kexec_crash_size": "536870912\n"}), "8G smbios"},
		"8G with kdump's option": {server.with(total(7000), dimms(8192), files{"proc/cmdline": "ro crashkernel=2G-4G:128M,4G-32G:512M,32G-:4G\n"}), "8G smbios"},
		"half for kdump":         {guest.with(total(3900), dimms(8192), files{"proc/cmdline": "crashkernel=4G,high\n"}), "3900M meminfo"},

		"board": {total(3790).with(files{
			"proc/sys/kernel/arch": "aarch64\n", tree + "compatible": "acme,board\x00", tree + "#size-cells": words(1),
			tree + "memory@0/reg": words(0, 0, 948<<20, 0, 1<<30, 3008<<20),
		}), "4G device-tree"},
		"pSeries, runs": {partition.with(total(3900), files{
			dynamic + "ibm,dynamic-memory-v2": words(2, 16, 0, 0, 0, 0, 0x08, 100, 1, 0, 0, 0, 0),
		}), "4G device-tree"},
		"pSeries, blocks": {partition.with(total(1100), files{
			dynamic + "ibm,dynamic-memory": words(2, 0, 1<<30, 0, 0, 0, 0x08, 1, 0, 0, 0, 0, 0x88),
		}), "1280M device-tree"},
	} {
		m := c.files.probe()
		equal(t, name, m.Mem.String()+" "+m.MemSource, c.want)
	}
}

func TestMemoryThatIsNotCountedLeavesAWarning(t *testing.T) {
	warns(t, guest.with(total(3700), dimms(16384)).probe(), "lists 16G of memory, but its kernel has only 3700M")
	warns(t, server.with(dimms(8192, 8192), blocks(64, 128*mib)).probe(), "lists 16G of memory")
	equal(t, "a guest's ceiling", guest.with(dimms(16384), present(8*gib, 4*kib)).probe().Warnings, nil)
}

func TestMemoryStaysNearTheUsable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		listed := uint64(512) << random.IntN(12)
		usable := listed/8 + random.Uint64N(listed*7/8)
		machine := []files{server, guest}[random.IntN(2)].with(total(usable))
		for _, source := range []files{
			dimms(uint32(listed)), e820(0, listed*mib, "System RAM"), present(listed*mib, 4*kib), blocks(4, listed*mib/4),
		} {
			if random.IntN(2) == 0 {
				machine = machine.with(source)
			}
		}
		if m := machine.probe(); uint64(m.Mem) < usable || uint64(m.Mem) > usable+min(usable/4, usable/24+641) {
			t.Fatalf("%d MiB listed and %d usable gave %s from %s", listed, usable, m.Mem, m.MemSource)
		}
	}
}
