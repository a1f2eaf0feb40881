package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
)

var (
	// An IPv6 address needs brackets to have a port. In a name, a colon may only be inside a range.
	bracketedWithPort = lazy.Regexp(`^\[(.+)\]:(\d+)$`)
	nameWithPort      = lazy.Regexp(`^((?:[^:\[\]]|\[[^\]]*\])+):(\d+)$`)
	rangeBounds       = lazy.Regexp(`^(\w*):(\w+)(?::(\d{1,9}))?$`)

	errRange = errors.New("write a range as [01:20], [a:f] or [0:20:2], from the lower end to the higher")
)

// expand lists the names of a pattern such as rack[a:c]-node[01:20]:2222, and gives its port.
func expand(pattern string) (names []string, port string, err error) {
	if pattern == "" || len(pattern) > inventory.MaxNameLength {
		return nil, "", fmt.Errorf("a host's name has 1 to %d bytes", inventory.MaxNameLength)
	}
	if !strings.ContainsAny(pattern, "[:") {
		return []string{pattern}, "", nil
	}
	for _, form := range []*regexp.Regexp{bracketedWithPort(), nameWithPort()} {
		if parts := form.FindStringSubmatch(pattern); parts != nil {
			pattern, port = parts[1], parts[2]
			break
		}
	}
	var ranges []hostRange
	count := 1
	for strings.Contains(pattern, "[") {
		before, rest, _ := strings.Cut(pattern, "[")
		bounds, after, closed := strings.Cut(rest, "]")
		r, err := parseRange(bounds)
		if !closed || err != nil {
			return nil, "", cmp.Or(err, errRange)
		}
		if r.count > MaxHosts/count {
			return nil, "", fmt.Errorf("that is over the limit of %d hosts", MaxHosts)
		}
		r.before, pattern = before, after
		ranges = append(ranges, r)
		count *= r.count
	}
	names = make([]string, count)
	for i := range names {
		// The index is a number with one digit for each range.
		var name strings.Builder
		weight := count
		for _, r := range ranges {
			weight /= r.count
			name.WriteString(r.before)
			name.WriteString(r.format(r.first + i/weight%r.count*r.step))
		}
		names[i] = name.String() + pattern
	}
	return names, port, nil
}

// hostRange is a part of a pattern in brackets, with the text before it.
type hostRange struct {
	before             string
	first, step, count int
	format             func(int) string
}

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// parseRange reads BEGIN:END or BEGIN:END:STEP.
func parseRange(bounds string) (hostRange, error) {
	parts := rangeBounds().FindStringSubmatch(bounds)
	if parts == nil {
		return hostRange{}, errRange
	}
	begin, end := cmp.Or(parts[1], "0"), parts[2]
	step, _ := strconv.Atoi(cmp.Or(parts[3], "1"))
	width := 0
	if len(begin) > 1 && begin[0] == '0' {
		width = len(begin)
		if len(end) != width {
			return hostRange{}, errors.New("a range with leading zeros needs as many digits at both ends, as in [001:100]")
		}
	}
	first, last := strings.Index(letters, begin), strings.Index(letters, end)
	format := func(i int) string { return letters[i : i+1] }
	if first < 0 || last < 0 || len(begin) > 1 || len(end) > 1 {
		low, lowErr := strconv.ParseUint(begin, 10, 30)
		high, highErr := strconv.ParseUint(end, 10, 30)
		if lowErr != nil || highErr != nil {
			return hostRange{}, errRange
		}
		first, last = int(low), int(high)
		format = func(i int) string { return fmt.Sprintf("%0*d", width, i) }
	}
	if first > last || step == 0 {
		return hostRange{}, errRange
	}
	return hostRange{first: first, step: step, count: (last-first)/step + 1, format: format}, nil
}
