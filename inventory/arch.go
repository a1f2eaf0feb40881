package inventory

import (
	"fmt"
	"strings"
)

// Arch is a processor architecture under its Debian name. Empty means unknown.
type Arch string

// The architectures that berth knows. Juju deploys to the first five.
const (
	AMD64   Arch = "amd64"
	ARM64   Arch = "arm64"
	PPC64EL Arch = "ppc64el"
	S390X   Arch = "s390x"
	RISCV64 Arch = "riscv64"
	PPC64   Arch = "ppc64"
	I386    Arch = "i386"
	ARMHF   Arch = "armhf"
)

var archSpellings = map[string]Arch{
	"amd64": AMD64, "x86_64": AMD64, "x86-64": AMD64, "x64": AMD64,
	"arm64": ARM64, "aarch64": ARM64,
	"ppc64el": PPC64EL, "ppc64le": PPC64EL,
	"s390x": S390X, "riscv64": RISCV64, "ppc64": PPC64,
	"i386": I386, "i486": I386, "i586": I386, "i686": I386,
	"armhf": ARMHF, "armv7l": ARMHF, "arm": ARMHF,
}

// ParseArch reads an architecture as Debian, uname or MAAS (amd64/generic) spells it.
func ParseArch(text string) (Arch, error) {
	// Nearly every machine of a large fleet takes this fast path.
	if arch, ok := archSpellings[text]; ok {
		return arch, nil
	}
	name, _, _ := strings.Cut(strings.TrimSpace(text), "/")
	if arch, ok := archSpellings[strings.ToLower(name)]; ok {
		return arch, nil
	}
	return "", fmt.Errorf("%q is not an architecture: use amd64, arm64, ppc64el, s390x or riscv64", text)
}
