package provider

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
)

// MaxDisks is the most volumes that one storage directive may ask for.
const MaxDisks = 1024

// Storage is a Juju storage directive: what each unit gets under one name.
type Storage struct {
	Pool  string         `json:"pool,omitzero"`
	Count int            `json:"count"`
	Size  inventory.Size `json:"size,omitzero"`
	// Tags are those that the pool's disks must have, separated by colons. Juju keeps them in the pool, not in the directive.
	Tags string `json:"tags,omitzero"`
}

var (
	// localPools make volumes from the machine's own files or memory.
	localPools = []string{"loop", "rootfs", "tmpfs"}
	// cloudPools are those that Juju has on a cloud other than MAAS.
	cloudPools = []string{"kubernetes", "lxd", "lxd-zfs", "lxd-btrfs", "cinder", "ebs", "ebs-ssd", "gce", "azure", "azure-premium", "oci", "iscsi"}
)

var diskTagsPattern = lazy.Regexp(`^[\w.-]+(:[\w.-]+)*$`)

// ParseStorage reads a pool, a count and a size, each optional, in any order. Tags may follow the pool, as in fast:ssd.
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
			kind = "pool"
			var tagged bool
			s.Pool, s.Tags, tagged = strings.Cut(field, ":")
			err = nil
			if tagged {
				err = s.validateTags()
			}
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

// Validate checks a directive that ParseStorage did not make.
func (s Storage) Validate() error {
	if s.Count < 0 || s.Count > MaxDisks {
		return fmt.Errorf("must have a count of 0 to %d", MaxDisks)
	}
	if s.Tags != "" && s.validateTags() != nil {
		return fmt.Errorf("cannot have the tags %q: %w", s.Tags, s.validateTags())
	}
	return nil
}

func (s Storage) validateTags() error {
	switch {
	case s.Pool == "" || !diskTagsPattern().MatchString(s.Tags):
		return errors.New("tags follow a pool, each after a colon, as in fast:ssd")
	case !s.NeedsDisks():
		return fmt.Errorf("the pool %s takes no disks, so it has no tags", s.Pool)
	}
	return nil
}

// NeedsDisks reports whether each volume takes one of the machine's spare disks.
func (s Storage) NeedsDisks() bool {
	return !slices.Contains(localPools, strings.ToLower(s.Pool)) && !s.FromCloud()
}

// FromCloud reports whether the volumes come from the service of a cloud other than MAAS.
func (s Storage) FromCloud() bool { return slices.Contains(cloudPools, strings.ToLower(s.Pool)) }

// FromMAAS reports whether the pool is known to be MAAS's: only those have tags.
func (s Storage) FromMAAS() bool { return strings.EqualFold(s.Pool, "maas") || s.Tags != "" }

// DiskTags lists the Tags, in order of name.
func (s Storage) DiskTags() []string {
	return slices.Sorted(strings.FieldsFuncSeq(s.Tags, func(r rune) bool { return r == ':' }))
}

func (s Storage) String() string {
	text := strconv.Itoa(s.Count)
	if s.Pool != "" {
		text = strings.TrimSuffix(s.Pool+":"+s.Tags, ":") + "," + text
	}
	if s.Size != 0 {
		text += "," + s.Size.String()
	}
	return text
}
