package provider

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// Allowance is the value of max-unavailable: how much of an application may be down at once. It is a count of units,
// a percentage of them, a kind of domain that all those down must share, or one of the words below. Empty is the default.
type Allowance string

// The allowances that are words.
const (
	AllowAll Allowance = "all"
	// AllowDefault, in a request, removes the annotation from the model's application.
	AllowDefault Allowance = "default"
)

// ParseAllowance reads the value of max-unavailable.
func ParseAllowance(text string) (Allowance, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	digits, isPercentage := strings.CutSuffix(word, "%")
	n, notNumber := strconv.Atoi(strings.TrimSpace(digits))
	kind, notKind := inventory.ParseDomainKind(word)
	switch {
	case word == string(AllowAll) || word == string(AllowDefault):
		return Allowance(word), nil
	case word == "none":
		return "", fmt.Errorf("max-unavailable %q could mean two things: write 0 if no unit may be down, or default to drop the annotation", text)
	case notNumber == nil && isPercentage && 0 <= n && n <= 100:
		return Allowance(strconv.Itoa(n) + "%"), nil
	case notNumber == nil && !isPercentage && 0 <= n && n <= MaxUnits:
		return Allowance(strconv.Itoa(n)), nil
	case notKind == nil && word[0] >= 'a' && word != "true" && word != "false":
		return Allowance(kind), nil
	}
	return "", fmt.Errorf("max-unavailable %.60q is not a count of units, a percentage from 0%% to 100%%, a kind of domain such as zone, or all", text)
}

// Kind is the kind of domain that the allowance names, or empty.
func (a Allowance) Kind() inventory.DomainKind {
	if a == "" || a == AllowAll || a == AllowDefault || a[0] <= '9' {
		return ""
	}
	return inventory.DomainKind(a)
}

// Count is how many of some units may be down. limited is false if the allowance is not one of numbers.
func (a Allowance) Count(units int) (count int, limited bool) {
	if a == "" || a == AllowDefault {
		// One unit, unless that is half of them or more.
		if units > 2 {
			return 1, true
		}
		return 0, true
	}
	digits, isPercentage := strings.CutSuffix(string(a), "%")
	count, err := strconv.Atoi(digits)
	if isPercentage {
		count = count * units / 100
	}
	return count, err == nil
}

// HasAllowances reports whether any of the model's applications has max-unavailable.
func (m *Model) HasAllowances() bool {
	return slices.ContainsFunc(m.Applications, func(a Application) bool { return a.MaxUnavailable != "" })
}

// Limit is what an allowance comes to for an application as it is now. With no field set, all its units may be down.
type Limit struct {
	// Units is how many may be down. Ceph's OSDs have Machines instead.
	Units    *int `json:"units,omitzero"`
	Machines *int `json:"machines,omitzero"`
	// Within lists the kinds of which all the units that are down must lie in one domain.
	Within []inventory.DomainKind `json:"within,omitempty"`
	// SharedBy names the applications whose units count together, if there are several.
	SharedBy []string `json:"shared-by,omitempty"`
	// Default is set if the number comes from an application that has no max-unavailable.
	Default bool `json:"default,omitzero"`
}

// String gives "1 unit", "2 machines" or "one zone".
func (l Limit) String() string {
	var parts []string
	count := func(n *int, noun string) {
		switch {
		case n == nil:
		case *n == 1:
			parts = append(parts, "1 "+noun)
		default:
			parts = append(parts, fmt.Sprintf("%d %ss", *n, noun))
		}
	}
	count(l.Units, "unit")
	count(l.Machines, "machine")
	for _, kind := range l.Within {
		parts = append(parts, "one "+string(kind))
	}
	if len(parts) == 0 {
		return "all units"
	}
	return strings.Join(parts, " in ")
}
