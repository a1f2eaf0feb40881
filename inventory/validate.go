package inventory

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/berth-project/berth/document"
)

// The limits of a fleet and of one machine.
const (
	MaxMachines   = 250_000
	MaxZones      = 10_000
	MaxCores      = 65_536 // also of physical cores and sockets
	MaxMem        = PiB
	MaxListLength = 4096 // of disks, tags, spaces, features, NICs, GPUs and warnings
	MaxNameLength = 255  // in bytes: of a name, zone, tag, address and the like
	MaxNoteLength = 4096 // in bytes: of a warning or a reason
)

// ErrTooManyMachines is for readers that stop as soon as a fleet passes MaxMachines.
var ErrTooManyMachines = fmt.Errorf("the fleet is over the limit of %d machines", MaxMachines)

// NameKey is equal for two names of the same machine: host names have no letter case.
func NameKey(name string) string { return strings.ToLower(name) }

// Normalize rewrites the machine's architecture, base and platform the way berth
// compares them. The error names each one that it could not read and left as it was.
func (m *Machine) Normalize() error {
	return errors.Join(respell(&m.Arch, ParseArch), respell(&m.Base, parseBaseQuickly), respell(&m.Platform, ParsePlatform))
}

func respell[T ~string](field *T, parse func(string) (T, error)) error {
	if *field == "" {
		return nil
	}
	value, err := parse(string(*field))
	if err == nil {
		*field = value
	}
	return err
}

var knownBases = func() map[Base]bool {
	known := make(map[Base]bool, len(seriesBases))
	for _, base := range seriesBases {
		known[base] = true
	}
	return known
}()

// parseBaseQuickly spares a large fleet one pattern match per machine.
func parseBaseQuickly(text string) (Base, error) {
	if knownBases[Base(text)] {
		return Base(text), nil
	}
	return ParseBase(text)
}

// Validate checks what every machine must satisfy, whichever way it arrives.
// Its error is a document.Mistakes.
func Validate(machines []Machine) error {
	return ValidateAt(machines, func(int) document.Position { return document.Position{} }).Err()
}

// ValidateAt is Validate for machines that came from a file. It calls at,
// with a machine's index, only when it has a mistake to place.
func ValidateAt(machines []Machine, at func(int) document.Position) document.Mistakes {
	var mistakes document.Mistakes
	if len(machines) > MaxMachines {
		mistakes.Add(at(MaxMachines), "%v", ErrTooManyMachines)
		return mistakes
	}
	seen, zones := make(map[string]int, len(machines)), map[string]bool{}
	for i := range machines {
		m := &machines[i]
		faults := m.faults()
		if zones[m.Zone] = true; len(zones) > MaxZones {
			mistakes.Add(at(i), "the fleet is over the limit of %d zones", MaxZones)
			return mistakes
		}
		key := NameKey(m.Name)
		if first, taken := seen[key]; !taken {
			seen[key] = i
		} else if key != "" {
			faults.add("the name is also that of %s", describeEntry(first, at(first)))
		}
		for _, fault := range faults {
			mistakes.Add(at(i), "%s: %s", m.Label(i), fault)
		}
	}
	return mistakes
}

// Label names the machine in a message, by its index in a list if it has no name.
func (m *Machine) Label(index int) string {
	if m.Name == "" {
		return "machine number " + strconv.Itoa(index+1)
	}
	return fmt.Sprintf("machine %.*q", MaxNameLength, m.Name)
}

func describeEntry(index int, at document.Position) string {
	entry := "machine number " + strconv.Itoa(index+1)
	if at.Line > 0 {
		entry += ", on line " + strconv.Itoa(at.Line)
	}
	return entry
}

func (m *Machine) faults() faults {
	var f faults
	if strings.TrimSpace(m.Name) == "" {
		f.add("it has no name")
	}
	f.name("name", m.Name)
	f.name("arch", string(m.Arch))
	f.name("zone", m.Zone)
	// No list of zones could name it. A space is no fault: MAAS allows them.
	if strings.Contains(m.Zone, ",") {
		f.add("zone %.*q has a comma, but a machine is in one zone", MaxNameLength, m.Zone)
	}
	f.name("pool", m.Pool)
	f.name("base", string(m.Base))
	f.name("platform", string(m.Platform))
	f.name("hypervisor", m.Hypervisor)
	f.name("mem-source", m.MemSource)
	f.name("source", m.Source)
	f.name("instance-id", m.InstanceID)
	f.name("model", m.Model)
	m.LXD.check(&f)
	f.argument("address", m.Address)
	f.argument("ssh-user", m.SSHUser)
	f.text("in-use", m.InUse, MaxNoteLength)
	f.text("unavailable", m.Unavailable, MaxNoteLength)

	f.count("cores", m.Cores, MaxCores)
	f.count("physical-cores", m.PhysicalCores, MaxCores)
	f.count("sockets", m.Sockets, MaxCores)
	f.size("mem", m.Mem, MaxMem)
	f.size("mem-usable-kib", Size(m.MemUsableKiB/1024), MaxMem)
	f.size("root-disk", m.RootDisk, MaxSize)

	f.words("tags", m.Tags)
	f.words("spaces", m.Spaces)
	f.words("features", m.Features)
	for _, disk := range limited(&f, "disks", m.Disks) {
		f.size("disks", disk, MaxSize)
	}
	for _, warning := range limited(&f, "warnings", m.Warnings) {
		f.text("warnings", warning, MaxNoteLength)
	}
	for _, nic := range limited(&f, "nics", m.NICs) {
		f.name("a NIC's name", nic.Name)
		f.name("a NIC's mac", nic.MAC)
		f.count("a NIC's speed-mbps", nic.SpeedMbps, maxSpeedMbps)
	}
	for _, gpu := range limited(&f, "gpus", m.GPUs) {
		f.name("a GPU's address", gpu.Address)
		f.name("a GPU's vendor", gpu.Vendor)
		f.name("a GPU's device", gpu.Device)
	}
	return f
}

const maxSpeedMbps = 100_000_000

// faults are the things wrong with one machine.
type faults []string

func (f *faults) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

func (f *faults) text(key, text string, limit int) {
	switch {
	case len(text) > limit:
		f.add("%s is over the limit of %d bytes", key, limit)
	case strings.ContainsFunc(text, unprintable):
		f.add("%s %q has a control character, or is not UTF-8", key, text)
	}
}

// unprintable characters could rewrite a terminal, a log or a script that shows them.
func unprintable(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r)
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func (f *faults) name(key, text string) { f.text(key, text, MaxNameLength) }

// argument checks text that deploy tools hand to ssh, which would take a leading dash for an option.
func (f *faults) argument(key, text string) {
	f.name(key, text)
	if strings.HasPrefix(text, "-") || strings.Contains(text, " ") {
		f.add("%s %.*q may not start with a dash or hold a space", key, MaxNameLength, text)
	}
}

func (f *faults) words(key string, words []string) {
	for _, word := range limited(f, key, words) {
		if word == "" {
			f.add("%s has an empty entry", key)
		}
		f.name(key, word)
	}
}

func (f *faults) count(key string, n, limit int) {
	if n < 0 || n > limit {
		f.add("%s is %d, and must be 0 (unknown) to %d", key, n, limit)
	}
}

func (f *faults) size(key string, size, limit Size) {
	if size > limit {
		f.add("%s is %s, over the limit of %s; a bare number counts MiB, not bytes", key, size, limit)
	}
}

// limited returns the list, or nothing if it is too long to look into.
func limited[T any](f *faults, key string, list []T) []T {
	if len(list) > MaxListLength {
		f.add("%s has %d entries, over the limit of %d", key, len(list), MaxListLength)
		return nil
	}
	return list
}
