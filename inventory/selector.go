package inventory

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/spelling"
)

// ErrNoMatch is the error of a selector that matches no machine.
var ErrNoMatch = errors.New("no machine matches")

// Selection is what some selectors come to.
type Selection struct {
	// Names are those of the machines that match, in order and each once.
	Names []string
	// Unsure names, by kind of domain, the other machines that a selector might match if their domain were known.
	Unsure map[DomainKind][]string
}

// Select finds the machines that match any of some selectors. A selector is NAME, KIND=NAME, rack=ZONE/NAME,
// pool=NAME or tags=NAME, where a name may be a shell pattern, or a list with commas. Letter case does not count.
// It stops at the first that is malformed or ambiguous, or that matches nothing, which is an ErrNoMatch.
func Select(machines iter.Seq[*Machine], selectors []string) (Selection, error) {
	s := selection{byName: map[string]*Machine{}, chosen: map[string]bool{}, unsure: map[DomainKind]map[string]bool{}}
	for m := range machines {
		s.machines = append(s.machines, m)
		s.byName[NameKey(m.Name)] = m
	}
	for _, text := range selectors {
		if err := s.add(strings.TrimSpace(text)); err != nil {
			return Selection{}, err
		}
	}
	result := Selection{Names: slices.Sorted(maps.Keys(s.chosen)), Unsure: map[DomainKind][]string{}}
	for kind, names := range s.unsure {
		maps.DeleteFunc(names, func(name string, _ bool) bool { return s.chosen[name] })
		result.Unsure[kind] = slices.Sorted(maps.Keys(names))
	}
	return result, nil
}

// The keys of selectors that are not kinds of domain.
const (
	poolKey = "pool"
	tagsKey = "tags"
)

type selection struct {
	machines []*Machine
	byName   map[string]*Machine
	chosen   map[string]bool
	unsure   map[DomainKind]map[string]bool
}

func (s *selection) add(text string) error {
	if m := s.byName[NameKey(text)]; m != nil {
		s.chosen[m.Name] = true
		return nil
	}
	key, list, hasKey := strings.Cut(text, "=")
	if !hasKey {
		list = strings.Join(strings.Fields(text), ",")
	}
	key = strings.ToLower(strings.TrimSpace(key))
	names := strings.FieldsFunc(list, func(c rune) bool { return c == ',' })
	isTags := hasKey && (key == tagsKey || key == "tag")
	switch {
	case len(names) == 0 || key == "":
		return fmt.Errorf("selector %.80q lacks a name: write NAME, KIND=NAME, pool=NAME or tags=NAME", text)
	case strings.Contains(list, "="):
		return fmt.Errorf("selector %.80q has two kinds: give each as an argument of its own, and they add up", text)
	case isTags && len(names) > 1:
		// In constraints the same words mean all of the tags, and here a list would mean any.
		return fmt.Errorf("selector %.80q has several tags: give tags=NAME for each, and they add up", text)
	}
	for _, name := range names {
		name = strings.TrimSpace(name)
		_, err := path.Match(name, "")
		switch {
		case err != nil:
			err = fmt.Errorf("selector %.80q is not a valid pattern", text)
		case !hasKey:
			err = s.addNamed(name)
		case isTags:
			err = s.addWhere(tagsKey+"="+name, name, func(m *Machine) []string { return m.Tags })
		case key == poolKey:
			err = s.addWhere(poolKey+"="+name, name, func(m *Machine) []string { return []string{m.PoolName()} })
		default:
			err = s.addDomain(key, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

func matchesName(pattern, name string) bool {
	matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name))
	return name != "" && (matched || strings.EqualFold(pattern, name))
}

// addWhere adds the machines of which a pattern matches any name.
func (s *selection) addWhere(selector, pattern string, namesOf func(*Machine) []string) error {
	found := false
	for _, m := range s.machines {
		if slices.ContainsFunc(namesOf(m), func(name string) bool { return matchesName(pattern, name) }) {
			s.chosen[m.Name], found = true, true
		}
	}
	if found {
		return nil
	}
	known := map[string]bool{}
	for _, m := range s.machines {
		for _, name := range namesOf(m) {
			known[name] = true
		}
	}
	delete(known, "")
	return fmt.Errorf("%w %.80q%s", ErrNoMatch, selector, spelling.Hint(pattern, slices.Sorted(maps.Keys(known))))
}

func (s *selection) addNamed(name string) error {
	if m := s.byName[NameKey(name)]; m != nil {
		s.chosen[m.Name] = true
		return nil
	}
	err := s.addWhere(name, name, func(m *Machine) []string { return []string{m.Name} })
	if err == nil {
		return nil
	}
	for _, kind := range s.kinds() {
		if slices.ContainsFunc(s.machines, func(m *Machine) bool { return strings.EqualFold(m.Domain(kind).Name, name) }) {
			return fmt.Errorf("%w %q (did you mean %s=%[2]s?)", ErrNoMatch, name, kind)
		}
	}
	if slices.ContainsFunc(s.machines, func(m *Machine) bool { return strings.EqualFold(m.Pool, name) }) {
		return fmt.Errorf("%w %q (did you mean %s=%[2]s?)", ErrNoMatch, name, poolKey)
	}
	return err
}

// kinds lists the kinds of domain that the machines have.
func (s *selection) kinds() []DomainKind {
	kinds := map[DomainKind]bool{KindZone: true, KindMachine: true}
	for _, m := range s.machines {
		for kind := range m.Domains {
			kinds[kind] = true
		}
	}
	return slices.SortedFunc(maps.Keys(kinds), CompareKinds)
}

func (s *selection) addDomain(key, name string) error {
	selector := key + "=" + name
	kind, err := ParseDomainKind(key)
	if kinds := s.kinds(); err != nil || !slices.Contains(kinds, kind) {
		var keys []string
		for _, known := range kinds {
			keys = append(keys, string(known))
		}
		return fmt.Errorf("%w %.80q: the keys are %s", ErrNoMatch, selector, spelling.And(append(keys, poolKey, tagsKey)))
	}
	namesOf := func(m *Machine) []string {
		domain := m.Domain(kind)
		switch {
		case kind == KindRack && domain.Known():
			return []string{domain.Name, domain.Zone + "/" + domain.Name}
		case kind == KindMachine:
			return []string{domain.Name, m.Name}
		}
		return []string{domain.Name}
	}
	zones := map[string]bool{} // of the domains that match; only racks have one
	for _, m := range s.machines {
		if slices.ContainsFunc(namesOf(m), func(own string) bool { return matchesName(name, own) }) {
			zones[m.Domain(kind).Key().Zone] = true
		}
	}
	if len(zones) > 1 && !isPattern(name) {
		names := slices.Sorted(maps.Keys(zones))
		return fmt.Errorf("%s each have a rack %s: write rack=%s/%[2]s, or 'rack=*/%[2]s' for all of them", spelling.And(names), name, names[0])
	}
	if s.unsure[kind] == nil {
		s.unsure[kind] = map[string]bool{}
	}
	for _, m := range s.machines {
		if domain := m.Domain(kind); !domain.Known() && zones[domain.Key().Zone] {
			s.unsure[kind][m.Name] = true
		}
	}
	return s.addWhere(selector, name, namesOf)
}
