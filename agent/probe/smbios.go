package probe

import (
	"bytes"
	"encoding/binary"
	"strings"
)

// The SMBIOS structures that describe memory.
const (
	smbiosArray  = 16
	smbiosModule = 17
)

// smbiosRecords returns the fixed part of the firmware's structures. Only root may read them.
func smbiosRecords(r *reader) [][]byte {
	const dir = "sys/firmware/dmi"
	failed := r.trackFailures()
	table := r.bytes(dir + "/tables/DMI")
	if table == nil && !failed() {
		for _, name := range r.list(dir + "/entries") {
			if !failed() && (strings.HasPrefix(name, "16-") || strings.HasPrefix(name, "17-")) {
				table = append(table, r.bytes(dir+"/entries/"+name+"/raw")...)
			}
		}
	}
	var records [][]byte
	for len(table) >= 4 && table[1] >= 4 && int(table[1]) <= len(table) {
		records = append(records, table[:table[1]])
		// Strings follow the fixed part, up to two NULs.
		_, table, _ = bytes.Cut(table[table[1]:], []byte{0, 0})
	}
	return records
}

// smbiosMemory adds up the modules of system memory. It returns 0 if the size of one is unknown.
func smbiosMemory(r *reader) uint64 {
	const (
		systemMemory = 3       // an array's use
		firstROM     = 0x08    // a module's types from ROM,
		lastROM      = 0x0C    // through flash, to EPROM
		nonVolatile  = 1 << 12 // in a module's type detail
		sizeInKiB    = 1 << 15
		sizeUnknown  = 0xFFFF
		sizeExtended = 0x7FFF
	)
	word := binary.LittleEndian.Uint16
	records := smbiosRecords(r)
	otherUse := map[uint16]bool{}
	for _, record := range records {
		if record[0] == smbiosArray && len(record) > 0x05 {
			otherUse[word(record[0x02:])] = record[0x05] > systemMemory
		}
	}
	var sum uint64
	for _, record := range records {
		if record[0] != smbiosModule || len(record) < 0x15 {
			continue
		}
		array, memoryType, typeDetail := word(record[0x04:]), record[0x12], word(record[0x13:])
		isROM := memoryType >= firstROM && memoryType <= lastROM
		if otherUse[array] || isROM || typeDetail&nonVolatile != 0 {
			continue
		}
		switch size := uint64(word(record[0x0C:])); {
		case size == sizeUnknown:
			return 0
		case size == sizeExtended && len(record) >= 0x20:
			sum += uint64(binary.LittleEndian.Uint32(record[0x1C:])&^(1<<31)) * mib
		case size&sizeInKiB != 0:
			sum += (size &^ sizeInKiB) * kib
		default:
			sum += size * mib
		}
	}
	return sum
}
