package constraints

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
)

type rule struct {
	key     Key
	read    func(value string) (Term, error)
	chooses bool // berth can honour it when it chooses a machine
	juju    bool // today's Juju accepts it
}

// grammar holds every key, in the order in which they are written.
var grammar = []rule{
	{Arch, readArch, true, true},
	{ArchIn, anyOf(Arch, readArch), true, false},
	{Cores, readCount, true, true},
	{MaxCores, readWhole, true, false},
	{CoresIn, anyOf(Cores, readWhole), true, false},
	{CPUPower, readCount, false, true},
	{Mem, readSize, true, true},
	{MaxMem, readSize, true, false},
	{MemIn, anyOf(Mem, readSize), true, false},
	{RootDisk, readSize, true, true},
	{MaxRootDisk, readSize, true, false},
	{RootDiskIn, anyOf(RootDisk, readSize), true, false},
	{RootDiskSource, readName, false, true},
	{Tags, readList, true, true},
	{Spaces, readList, true, true},
	{Zones, readZones, true, true},
	{Features, readList, true, false},
	{Pool, readName, true, false},
	{Platform, readPlatform, true, false},
	{Disks, readDisks, true, false},
	{GPUs, readGPUs, true, false},
	{NICSpeed, readSpeed, true, false},
	{SRIOV, readFunctions, true, false},
	{NUMANodes, readWhole, true, false},
	{HugePages, readHugePages, true, false},
	{CPUModel, readChoices, true, false},
	{CPUFlags, readList, true, false},
	{Serial, readChoices, true, false},
	{OS, anyOf(OS, readDistribution), true, false},
	{OSVersion, anyOf(OSVersion, readVersions), true, false},
	{Name, readName, true, false},
	{Container, readLower, false, true},
	{VirtType, readLower, false, true},
	{InstanceType, readName, false, true},
	{InstanceRole, readName, false, true},
	{AllocatePublicIP, readBool, false, true},
	{ImageID, readName, false, true},
	{IPFamily, readLower, false, true},
	{SchedulerHints, readName, false, false},
}

// aliases are the older spellings that people still type.
var aliases = map[string]Key{"cpu-cores": Cores, "cpu": Cores, "maas-tags": Tags, "ec2-zone": Zones}

func position(key Key) int {
	return slices.IndexFunc(grammar, func(r rule) bool { return r.key == key })
}

// rule returns the key's grammar rule, or the zero rule for an unknown key.
func (k Key) rule() rule {
	if at := position(k); at >= 0 {
		return grammar[at]
	}
	return rule{}
}

// Chooses reports whether berth honours the key when it chooses a machine.
func (k Key) Chooses() bool { return k.rule().chooses }

// InJuju reports whether Juju accepts the key.
func (k Key) InJuju() bool { return k.rule().juju }

// maxCount is far above any machine's CPUs or cpu-power.
const maxCount = 1 << 30

var countPattern = lazy.Regexp(`^\d+(\.\d*)?$`)

// readCount rounds up, since the old cpu key took a fraction.
func readCount(value string) (Term, error) {
	n, err := strconv.ParseFloat(value, 64)
	if err != nil || !countPattern().MatchString(value) {
		return Term{}, fmt.Errorf("%q is not a number of zero or more", value)
	}
	if n > maxCount {
		return Term{}, fmt.Errorf("%s is over the limit of %d", value, maxCount)
	}
	return Term{Number: uint64(math.Ceil(n))}, nil
}

// readWhole reads a count that must be an integer, since rounding up would loosen a maximum or change a choice.
func readWhole(value string) (Term, error) {
	if _, err := strconv.ParseUint(value, 10, 64); err != nil {
		return Term{}, fmt.Errorf("%q is not a whole number", value)
	}
	return readCount(value)
}

func readSize(value string) (Term, error) {
	size, err := inventory.ParseSize(value)
	return Term{Number: uint64(size)}, err
}

func readArch(value string) (Term, error) {
	arch, err := inventory.ParseArch(value)
	if arch == inventory.PPC64 {
		// Juju's only POWER architecture is little-endian, and it reads ppc64 as that.
		arch = inventory.PPC64EL
	}
	return Term{Words: []string{string(arch)}}, err
}

func readPlatform(value string) (Term, error) {
	platform, err := inventory.ParsePlatform(value)
	return Term{Words: []string{string(platform)}}, err
}

func readName(value string) (Term, error) { return Term{Words: []string{value}}, nil }

func readLower(value string) (Term, error) { return readName(strings.ToLower(value)) }

func readBool(value string) (Term, error) {
	yes, err := strconv.ParseBool(strings.ToLower(value))
	if err != nil {
		return Term{}, fmt.Errorf("%q is not true or false", value)
	}
	return readName(strconv.FormatBool(yes))
}

func readList(value string) (Term, error) {
	var words []string
	for word := range strings.SplitSeq(value, ",") {
		word = strings.TrimSpace(word)
		name := strings.TrimPrefix(word, "^")
		switch {
		case word == "":
		case name == "" || strings.ContainsAny(name, `^=\`):
			return Term{}, fmt.Errorf("%q is not a name: separate constraints with spaces, and names with commas", word)
		case !slices.Contains(words, word):
			words = append(words, word)
		}
	}
	return Term{Words: words}, nil
}

func readZones(value string) (Term, error) {
	if strings.Contains(value, "^") {
		return Term{}, errors.New("a zone cannot be forbidden with ^: list the zones that will do")
	}
	return readList(value)
}
