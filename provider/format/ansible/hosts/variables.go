package hosts

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/inventory"
)

// The limits on {{ NAME }}.
const (
	maxSubstitutions = 32  // in one value
	maxVariableNames = 100 // that are looked up in groups, with berth's own
)

// definition is a group's value for a variable. The one with the highest precedence wins.
type definition struct {
	value      *document.Node
	precedence int
}

// resolver finds the variables of hosts. It works out what each group inherits once, and only for the variables that are asked for.
type resolver struct {
	groups    []*group
	inherited map[string][]definition // by variable and then by the group's rank; nil if no group has it
}

// lookup returns nil if the host has no such variable.
func (r *resolver) lookup(h *host, name string) *document.Node {
	for _, vars := range slices.Backward(h.variables) {
		if value, found := vars[name]; found {
			return value
		}
	}
	var best definition
	if byRank := r.definitions(name); byRank != nil {
		for _, g := range h.groups {
			if byRank[g.rank].precedence > best.precedence {
				best = byRank[g.rank]
			}
		}
	}
	return best.value
}

func (r *resolver) definitions(name string) []definition {
	byRank, done := r.inherited[name]
	if done {
		return byRank
	}
	byRank = make([]definition, len(r.groups))
	for rank, g := range r.groups {
		best := &byRank[rank]
		if value, found := g.filed[name]; found {
			*best = definition{value, 1 + len(r.groups) + rank}
		} else if value, found := g.own[name]; found {
			*best = definition{value, 1 + rank}
		}
		for _, parent := range g.parents {
			if byRank[parent.rank].precedence > best.precedence {
				*best = byRank[parent.rank]
			}
		}
	}
	if !slices.ContainsFunc(byRank, func(d definition) bool { return d.value != nil }) {
		byRank = nil
	}
	r.inherited[name] = byRank
	return byRank
}

var (
	plainReference = lazy.Regexp(`\{\{\s*([A-Za-z_]\w*)\s*\}\}`)

	errTemplate = errors.New("it needs Ansible's templates, of which berth knows only {{ NAME }}")
)

// text gives a single value, with each {{ NAME }} filled in. Its errors do not quote the value.
func (r *resolver) text(h *host, value *document.Node) (string, error) {
	text, err := scalarText(value)
	for count := 0; err == nil && (strings.Contains(text, "{{") || strings.Contains(text, "{%")); count++ {
		at := plainReference().FindStringSubmatchIndex(text)
		if at == nil {
			return "", errTemplate
		}
		if count == maxSubstitutions {
			return "", fmt.Errorf("it refers to itself, or is over the limit of %d variables", maxSubstitutions)
		}
		if len(text) > inventory.MaxNameLength {
			return "", fmt.Errorf("its template is over the limit of %d bytes", inventory.MaxNameLength)
		}
		var filling string
		filling, err = r.reference(h, text[at[2]:at[3]])
		text = text[:at[0]] + filling + text[at[1]:]
	}
	return text, err
}

func (r *resolver) reference(h *host, name string) (string, error) {
	if _, done := r.inherited[name]; !done && len(r.inherited) >= maxVariableNames {
		return "", fmt.Errorf("the inventory's templates are over the limit of %d variables", maxVariableNames)
	}
	switch value := r.lookup(h, name); {
	case name == "inventory_hostname":
		return h.name, nil
	case name == "inventory_hostname_short":
		short, _, _ := strings.Cut(h.name, ".")
		return short, nil
	case value == nil:
		return "", fmt.Errorf("it needs the variable %.60s, which the inventory does not give this host", name)
	default:
		return scalarText(value)
	}
}

func scalarText(value *document.Node) (string, error) {
	switch {
	case value.IsNull():
		return "", nil
	case value.Kind == document.List || value.Kind == document.Map:
		return "", fmt.Errorf("it must be a single value, not %s", value.Describe())
	case strings.HasPrefix(value.Text, vaultPrefix):
		return "", errors.New("it is encrypted")
	case len(value.Text) > inventory.MaxNoteLength:
		return "", fmt.Errorf("it is over the limit of %d bytes", inventory.MaxNoteLength)
	}
	return strings.TrimSpace(value.Text), nil
}
