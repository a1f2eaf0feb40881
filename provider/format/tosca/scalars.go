package tosca

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/constraints"
)

const mebibyte = 1 << 20

// sizeUnits are in lower case, since the standard makes units case-insensitive.
var sizeUnits = map[string]int64{
	"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "pb": 1e15,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40, "pib": 1 << 50,
}

var (
	sizePattern  = lazy.Regexp(`^(\d+\.?\d*|\.\d+)[\s\p{Zs}]*([A-Za-z]+)$`)
	countPattern = lazy.Regexp(`^\+?(\d{1,9})(\.0*)?$`)
)

// parseSize reads a scalar-unit.size as bytes. It is exact, so that a strict bound stays strict.
func parseSize(text string) (uint64, error) {
	parts := sizePattern().FindStringSubmatch(text)
	const longest = 40
	if parts == nil || len(parts[1]) > longest || sizeUnits[strings.ToLower(parts[2])] == 0 {
		return 0, fmt.Errorf("%q is not a size: write a number and one of B, kB, MB, GB, TB, KiB, MiB, GiB and TiB", text)
	}
	size, _ := new(big.Rat).SetString(parts[1])
	size.Mul(size, big.NewRat(sizeUnits[strings.ToLower(parts[2])], 1))
	bytes, err := strconv.ParseUint(size.FloatString(0), 10, 64)
	if err != nil || bytes > uint64(inventory.MaxSize)*mebibyte {
		return 0, fmt.Errorf("size %q is over the limit of %s", text, inventory.MaxSize)
	}
	return bytes, nil
}

func parseCount(text string) (uint64, error) {
	parts := countPattern().FindStringSubmatch(text)
	if parts == nil {
		return 0, fmt.Errorf("%q is not a whole number of up to 9 digits", text)
	}
	return strconv.ParseUint(parts[1], 10, 64)
}

// order compares two values of one type.
type order func(a, b string) (int, error)

func orderBy[T cmp.Ordered](parse func(string) (T, error)) order {
	return func(a, b string) (int, error) {
		x, errA := parse(a)
		y, errB := parse(b)
		return cmp.Compare(x, y), cmp.Or(errA, errB)
	}
}

func orderOf(typeName string) order {
	switch typeName {
	case "scalar-unit.size":
		return orderBy(parseSize)
	case "integer", "float":
		return orderBy(func(text string) (float64, error) {
			n, err := strconv.ParseFloat(text, 64)
			if err != nil {
				return 0, fmt.Errorf("%q is not a number", text)
			}
			return n, nil
		})
	case "version":
		return func(a, b string) (int, error) { return constraints.CompareVersions(a, b), nil }
	}
	return func(a, b string) (int, error) { return strings.Compare(a, b), nil }
}

// The operators of a constraint clause.
const (
	equal          = "equal"
	greaterThan    = "greater_than"
	greaterOrEqual = "greater_or_equal"
	lessThan       = "less_than"
	lessOrEqual    = "less_or_equal"
	inRange        = "in_range"
	validValues    = "valid_values"
)

// lengthOperators maps each operator on a string's length to the one on numbers.
var lengthOperators = map[string]string{"length": equal, "min_length": greaterOrEqual, "max_length": lessOrEqual}

var operators = []string{
	equal, greaterThan, greaterOrEqual, lessThan, lessOrEqual, inRange, validValues, "length", "min_length", "max_length", "pattern",
}

// comparison is a constraint clause. An in_range is read as the two that it stands for.
type comparison struct {
	operator string
	values   []string // one, except for valid_values
	at       document.Position
}

func (c comparison) String() string { return c.operator + ": " + strings.Join(c.values, ", ") }

// comparisons reads a clause or a list of them. A bare value means equal.
func (r *reader) comparisons(n *document.Node, self *node, owner string) []comparison {
	if n.IsNull() {
		return nil
	}
	var all []comparison
	add := func(operator string, at document.Position, items ...*document.Node) {
		c := comparison{operator: operator, at: at}
		for _, item := range items {
			value := r.evaluate(item, self)
			if value == nil {
				return
			}
			c.values = append(c.values, r.Text(value, owner+": the value of "+operator))
		}
		all = append(all, c)
	}
	if isCall(n) || n.Kind != document.List && n.Kind != document.Map {
		add(equal, n.At, n)
		return all
	}
	for _, f := range r.entries(n, owner) {
		if !slices.Contains(operators, f.Key) {
			r.Add(f.At, "%s: %s is not an operator%s", owner, f.Key, spelling.Hint(f.Key, operators))
			continue
		}
		if f.Key != inRange && f.Key != validValues {
			add(f.Key, f.At, f.Value)
			continue
		}
		switch list := r.evaluate(f.Value, self); {
		case list == nil:
		case f.Key == validValues && len(list.Items) > 0:
			add(validValues, f.At, list.Items...)
		case f.Key == validValues || len(list.Items) != 2:
			r.Add(f.At, "%s: valid_values takes a list of values, and in_range a list of two", owner)
		default:
			add(greaterOrEqual, f.At, list.Items[0])
			if list.Items[1].Text != "UNBOUNDED" {
				add(lessOrEqual, f.At, list.Items[1])
			}
		}
	}
	return all
}

// holds reports whether a value satisfies the comparison.
func (c comparison) holds(value string, compare order) (bool, error) {
	operator := c.operator
	if onLength := lengthOperators[operator]; onLength != "" {
		operator = onLength
		value = strconv.Itoa(utf8.RuneCountInString(value))
		compare = orderOf("integer")
	}
	if operator == "pattern" {
		return regexp.MatchString("^(?:"+c.values[0]+")$", value)
	}
	for _, other := range c.values {
		sign, err := compare(value, other)
		switch {
		case err != nil:
			return false, err
		case sign == 0 && operator != greaterThan && operator != lessThan,
			sign > 0 && (operator == greaterThan || operator == greaterOrEqual),
			sign < 0 && (operator == lessThan || operator == lessOrEqual):
			return true, nil
		}
	}
	return false, nil
}
