package builds

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
)

func program(machine elf.Machine, data elf.Data) []byte {
	header := elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(data), 1}, Machine: uint16(machine), Version: 1}
	text, _ := binary.Append(nil, map[elf.Data]binary.ByteOrder{elf.ELFDATA2LSB: binary.LittleEndian, elf.ELFDATA2MSB: binary.BigEndian}[data], header)
	return text
}

func TestAgentsAreKnownByWhatTheyAre(t *testing.T) {
	t.Chdir(t.TempDir())
	files := map[string][]byte{
		"berth-agent":                  program(elf.EM_AARCH64, elf.ELFDATA2LSB),
		"berth-agent-linux-s390x":      program(elf.EM_S390, elf.ELFDATA2MSB),
		"berth-agent-linux-ppc64le":    program(elf.EM_PPC64, elf.ELFDATA2MSB),
		"berth-agent-linux-amd64":      []byte("#!/bin/sh\n"),
		"berth-agent_1.2_ppc64le.snap": []byte("snap"),
	}
	if err := os.Mkdir("dist", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join("dist", name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	finder, err := At("")
	if err != nil {
		t.Fatal(err)
	}
	defer finder.Close()
	found := finder.Binaries()
	if len(found) != 2 {
		t.Fatalf("got %v", found)
	}
	found[inventory.PPC64EL], _ = finder.Snap(inventory.PPC64EL)
	for arch, name := range map[inventory.Arch]string{inventory.ARM64: "berth-agent", inventory.S390X: "berth-agent-linux-s390x", inventory.PPC64EL: "berth-agent_1.2_ppc64le.snap"} {
		if got, err := io.ReadAll(found[arch].Reader()); err != nil || !bytes.Equal(got, files[name]) {
			t.Errorf("%s: got %q, %v", arch, got, err)
		}
	}
	if _, err := finder.Binary(inventory.PPC64EL); err == nil || !strings.Contains(err.Error(), "berth-agent-linux-ppc64le is not a Linux program for ppc64el") {
		t.Errorf("got %v", err)
	}
	if snap, err := finder.Snap(inventory.AMD64); snap != nil || err != nil {
		t.Errorf("got %v, %v", snap, err)
	}
}
