package inventory

import (
	"encoding/json/jsontext"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/lazy"
)

// Size is an amount of memory or disk in MiB. On a machine, zero means unknown.
type Size uint64

// The steps between sizes are binary, as Juju's are.
const (
	MiB Size = 1
	GiB      = 1024 * MiB
	TiB      = 1024 * GiB
	PiB      = 1024 * TiB

	// MaxSize is far above any machine, and keeps sums of sizes from overflowing.
	MaxSize = 1024 * PiB
)

const sizeSuffixes = "MGTP"

var sizePattern = lazy.Regexp(`^(\d+\.?\d*|\.\d+) *(?:([MGTP])(?:I?B|I)?)?$`)

// ParseSize reads a number of MiB, or a number with M, G, T or P. 4g, 4GB and
// 4GiB all mean 4G, and fractions of a MiB round up.
func ParseSize(text string) (Size, error) {
	if n, err := strconv.ParseUint(text, 10, 64); err == nil && Size(n) <= MaxSize {
		return Size(n), nil
	}
	parts := sizePattern().FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if parts == nil {
		return 0, fmt.Errorf("%q is not a size: write MiB, or a number with M, G, T or P, such as 1.5G", text)
	}
	n, err := strconv.ParseFloat(parts[1], 64)
	n = math.Ceil(math.Ldexp(n, 10*strings.Index(sizeSuffixes, parts[2])))
	if err != nil || n > float64(MaxSize) {
		return 0, fmt.Errorf("size %q is over the limit of %s", text, MaxSize)
	}
	return Size(n), nil
}

// String gives the exact size in the largest unit that divides it.
func (s Size) String() string {
	step := 0
	for s != 0 && s%1024 == 0 && step < len(sizeSuffixes)-1 {
		s /= 1024
		step++
	}
	return strconv.FormatUint(uint64(s), 10) + sizeSuffixes[step:step+1]
}

// UnmarshalJSONFrom accepts a number of MiB or a string that ParseSize reads.
func (s *Size) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	token, err := dec.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	*s, err = ParseSize(token.String())
	return err
}
