// Package agenttest provides fake hosts for agents to run on in tests.
package agenttest

import (
	"fmt"
	"hash/crc32"
	"testing/fstest"
)

// MemFile is the file of a host that holds its memory, and MemInfo that file's text.
const MemFile = "proc/meminfo"

// MemInfo is what the kernel says of a machine with so many GiB.
func MemInfo(gib int) []byte { return fmt.Appendf(nil, "MemTotal: %d kB\n", gib<<20) }

// MAC is the address of one card of the hardware with this serial.
func MAC(serial string, card int) string {
	sum := crc32.ChecksumIEEE([]byte(serial))
	return fmt.Sprintf("02:%02x:%02x:%02x:%02x:%02x", byte(sum>>24), byte(sum>>16), byte(sum>>8), byte(sum), card)
}

// Host gives the files of a machine with 4 CPUs, 64 GiB and two network cards. Its UUID and MAC addresses derive from the serial.
func Host(name, serial string) fstest.MapFS {
	files := fstest.MapFS{MemFile: {Data: MemInfo(64)}}
	for path, text := range map[string]string{
		"proc/sys/kernel/hostname":      name,
		"proc/sys/kernel/arch":          "x86_64",
		"proc/cpuinfo":                  "processor\t: 0\nflags\t\t: fpu lm",
		"etc/os-release":                "ID=ubuntu\nVERSION_ID=24.04",
		"etc/machine-id":                "5b1c0a6e8f7d4c3b9a2e1d0c7b6a5f4e",
		"sys/class/dmi/id/product_uuid": "uuid-" + serial,
		"sys/devices/system/cpu/online": "0-3",
		"sys/class/net/eth0/address":    MAC(serial, 0),
		"sys/class/net/eth0/device":     "",
		"sys/class/net/eth1/address":    MAC(serial, 1),
		"sys/class/net/eth1/device":     "",
	} {
		files[path] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return files
}
