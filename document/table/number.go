package table

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/lazy"
)

var (
	// grouped matches a number with separators between its thousands. Its parts are the whole number and the fraction.
	grouped = lazy.Regexp(`^(?:([1-9]\d{0,2}(?:,\d{3})+)(?:\.(\d+))?|([1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d+))?|([1-9]\d{0,2}(?:[ '’\x{a0}\x{202f}]\d{3})+)(?:[.,](\d+))?)$`)
	// ambiguous matches a number whose one point or comma may mark either thousands or a fraction.
	ambiguous = lazy.Regexp(`^[1-9]\d{0,2}[.,]\d{3}$`)
	decimal   = lazy.Regexp(`^(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?$`)
	nonDigit  = lazy.Regexp(`\D`)
)

// Number reads a number of 0 or more, with a decimal point or comma, and perhaps separators between its thousands.
// It refuses 1,024 and 1.024, which mean different things in different countries.
func Number(text string) (float64, error) {
	if n, err := strconv.ParseUint(text, 10, 53); err == nil {
		return float64(n), nil
	}
	if ambiguous().MatchString(text) {
		return 0, fmt.Errorf("%q is ambiguous: write %s, or %s0 for a fraction", text, nonDigit().ReplaceAllString(text, ""), text)
	}
	plain := strings.Replace(text, ",", ".", 1)
	if parts := grouped().FindStringSubmatch(text); parts != nil {
		plain = nonDigit().ReplaceAllString(parts[1]+parts[3]+parts[5], "") + "." + parts[2] + parts[4] + parts[6]
	}
	n, err := strconv.ParseFloat(plain, 64)
	if err != nil || !decimal().MatchString(plain) {
		return 0, fmt.Errorf("%.60q is not a number of 0 or more", text)
	}
	return n, nil
}
