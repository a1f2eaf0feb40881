package hosts

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/spelling"
)

// matching returns the hosts that a pattern such as "web:db:&east:!web03" selects, in the inventory's order.
// Unlike Ansible, it refuses a term that matches nothing: a misspelt exclusion would select too much.
func (inv *Inventory) matching(pattern string) ([]*host, error) {
	var included map[*host]bool
	chosen := slices.Clone(inv.hosts)
	for _, term := range inv.terms(pattern) {
		matched, err := inv.match(strings.TrimLeft(term, "!&"))
		switch {
		case err != nil:
			return nil, err
		case term[0] == '!':
			chosen = slices.DeleteFunc(chosen, func(h *host) bool { return matched[h] })
		case term[0] == '&':
			chosen = slices.DeleteFunc(chosen, func(h *host) bool { return !matched[h] })
		case included == nil:
			included = matched
		default:
			for h := range matched {
				included[h] = true
			}
		}
	}
	if included != nil {
		chosen = slices.DeleteFunc(chosen, func(h *host) bool { return !included[h] })
	}
	return chosen, nil
}

// terms splits at commas or, if there are none, at colons, unless those are part of an IPv6 address.
func (inv *Inventory) terms(pattern string) (terms []string) {
	separator := ","
	if !strings.Contains(pattern, ",") && inv.hostsByName[pattern] == nil {
		separator = ":"
	}
	for term := range strings.SplitSeq(pattern, separator) {
		if term := strings.TrimSpace(term); term != "" {
			terms = append(terms, term)
		}
	}
	return terms
}

// match takes a group, a host, a pattern with * or ?, or a regular expression after ~.
func (inv *Inventory) match(term string) (map[*host]bool, error) {
	matches := func(name string) bool {
		matched, _ := path.Match(term, name) // a bad pattern matches nothing, which is refused below
		return matched
	}
	if expression, found := strings.CutPrefix(term, "~"); found {
		compiled, err := regexp.Compile("^(?:" + expression + ")")
		if err != nil {
			return nil, fmt.Errorf("cannot limit the hosts to %q: %w", term, err)
		}
		matches = compiled.MatchString
	} else if strings.Contains(term, "[") {
		return nil, fmt.Errorf("cannot limit the hosts to %q: berth takes no [ ] here, so name the hosts or use *", term)
	}
	matched, groups := map[*host]bool{}, map[*group]bool{}
	for _, g := range inv.groups {
		if matches(g.name) || slices.ContainsFunc(g.parents, func(parent *group) bool { return groups[parent] }) {
			groups[g] = true
			for _, h := range g.hosts {
				matched[h] = true
			}
		}
	}
	// As in Ansible, a plain word that names a group does not also name a host.
	if len(groups) == 0 || strings.ContainsAny(term, "~.?*") {
		for _, h := range inv.hosts {
			if matches(h.name) {
				matched[h] = true
			}
		}
	}
	if len(groups) == 0 && len(matched) == 0 {
		return nil, inv.noMatch(term)
	}
	return matched, nil
}

func (inv *Inventory) noMatch(term string) error {
	var names []string
	for _, g := range inv.groups {
		names = append(names, g.name)
	}
	hint := spelling.Hint(term, names)
	if hint == "" {
		hint = ": the groups are " + spelling.And(names)
	}
	return fmt.Errorf("no group or host of the inventory matches %q%s", term, hint)
}
