package provider

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth-project/berth/inventory"
)

// MaxDisks is the most volumes that one storage directive may ask for.
const MaxDisks = 1024

// Storage is a Juju storage directive: what each unit gets under one name.
type Storage struct {
	Pool  string         `json:"pool,omitzero"`
	Count int            `json:"count"`
	Size  inventory.Size `json:"size,omitzero"`
}

// disklessPools make volumes from files, memory or a cloud's own service.
var disklessPools = []string{
	"loop", "rootfs", "tmpfs", "kubernetes", "lxd", "lxd-zfs", "lxd-btrfs",
	"cinder", "ebs", "ebs-ssd", "gce", "azure", "azure-premium", "oci", "iscsi",
}

// ParseStorage reads a pool, a count and a size, each optional, in any order.
func ParseStorage(text string) (Storage, error) {
	s := Storage{Count: 1}
	var seen []string
	for _, field := range SplitList(text) {
		kind := "size"
		count, err := strconv.Atoi(field)
		switch {
		case err == nil && (count < 0 || count > MaxDisks):
			err = fmt.Errorf("the count must be 0 to %d; a size needs M, G, T or P", MaxDisks)
		case err == nil:
			kind, s.Count = "count", count
		case unicode.IsLetter(rune(field[0])):
			kind, s.Pool, err = "pool", field, nil
		default:
			s.Size, err = inventory.ParseSize(field)
		}
		if err == nil && slices.Contains(seen, kind) {
			err = fmt.Errorf("the %s is given twice", kind)
		}
		if err != nil {
			return Storage{}, fmt.Errorf("storage %q: %w", text, err)
		}
		seen = append(seen, kind)
	}
	return s, nil
}

// NeedsDisks reports whether each volume takes one of the machine's spare disks.
func (s Storage) NeedsDisks() bool { return !slices.Contains(disklessPools, strings.ToLower(s.Pool)) }

func (s Storage) String() string {
	text := strconv.Itoa(s.Count)
	if s.Pool != "" {
		text = s.Pool + "," + text
	}
	if s.Size != 0 {
		text += "," + s.Size.String()
	}
	return text
}
