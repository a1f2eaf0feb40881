package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
)

var (
	// An IPv6 address needs brackets to have a port. In a name, a colon may only be inside a range.
	bracketedWithPort = regexp.MustCompile(`^\[(.+)\]:(\d+)$`)
	nameWithPort      = regexp.MustCompile(`^((?:[^:\[\]]|\[[^\]]*\])+):(\d+)$`)
	hostRange         = regexp.MustCompile(`^(\w*):(\w+)(?::(\d{1,9}))?$`)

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
	for _, form := range []*regexp.Regexp{bracketedWithPort, nameWithPort} {
		if parts := form.FindStringSubmatch(pattern); parts != nil {
			pattern, port = parts[1], parts[2]
			break
		}
	}
	names = []string{""}
	for {
		before, rest, found := strings.Cut(pattern, "[")
		values := []string{""}
		if found {
			bounds, after, closed := strings.Cut(rest, "]")
			values, err = rangeValues(bounds, MaxHosts/len(names))
			if !closed || err != nil {
				return nil, "", cmp.Or(err, errRange)
			}
			pattern = after
		}
		longer := make([]string, 0, len(names)*len(values))
		for _, name := range names {
			for _, value := range values {
				longer = append(longer, name+before+value)
			}
		}
		names = longer
		if !found {
			return names, port, nil
		}
	}
}

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// rangeValues lists the values of BEGIN:END or BEGIN:END:STEP, if there are at most limit.
func rangeValues(bounds string, limit int) (values []string, err error) {
	parts := hostRange.FindStringSubmatch(bounds)
	if parts == nil {
		return nil, errRange
	}
	begin, end := cmp.Or(parts[1], "0"), parts[2]
	step, _ := strconv.Atoi(cmp.Or(parts[3], "1"))
	width := 0
	if len(begin) > 1 && begin[0] == '0' {
		width = len(begin)
		if len(end) != width {
			return nil, errors.New("a range with leading zeros needs as many digits at both ends, as in [001:100]")
		}
	}
	first, last := strings.Index(letters, begin), strings.Index(letters, end)
	format := func(i int) string { return letters[i : i+1] }
	if first < 0 || last < 0 || len(begin) > 1 || len(end) > 1 {
		low, lowErr := strconv.ParseUint(begin, 10, 30)
		high, highErr := strconv.ParseUint(end, 10, 30)
		if lowErr != nil || highErr != nil {
			return nil, errRange
		}
		first, last = int(low), int(high)
		format = func(i int) string { return fmt.Sprintf("%0*d", width, i) }
	}
	switch {
	case first > last || step == 0:
		return nil, errRange
	case (last-first)/step >= limit:
		return nil, fmt.Errorf("that is over the limit of %d hosts", MaxHosts)
	}
	for i := first; i <= last; i += step {
		values = append(values, format(i))
	}
	return values, nil
}
