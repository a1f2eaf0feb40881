package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-project/berth/document/spelling"
)

// DomainTags says which of a source's tags name domains: those that start with a kind's prefix, in any letter case.
// With the prefix rack- for rack, a machine tagged rack-r1 is in rack r1.
type DomainTags map[DomainKind]string

// Normalized spells the kinds as berth compares them, and refuses prefixes that could not tell the kinds apart.
func (t DomainTags) Normalized() (DomainTags, error) {
	for _, kind := range Domains(t).Kinds() {
		if strings.TrimSpace(t[kind]) == "" {
			return nil, fmt.Errorf("the tags of %.60q need a prefix, as in rack=rack-", kind)
		}
	}
	normal, err := Domains(t).Normalized()
	if err != nil {
		return nil, err
	}
	if len(normal) > MaxMachineDomains {
		return nil, fmt.Errorf("there are tags for over %d kinds of domain", MaxMachineDomains)
	}
	kindOf := map[string]DomainKind{}
	var failures []error
	for _, kind := range normal.Kinds() {
		prefix := strings.ToLower(normal[kind])
		if other, taken := kindOf[prefix]; taken {
			failures = append(failures, fmt.Errorf("the tags of %s and %s have the same prefix, %.60q", other, kind, prefix))
		}
		kindOf[prefix] = kind
		failures = append(failures, CheckDomainName(kind, prefix))
	}
	return DomainTags(normal), errors.Join(failures...)
}

// Apply gives a machine the domains that its tags name, of the kinds that it lacks. The notices say which it had to leave unknown.
func (t DomainTags) Apply(m *Machine) (notices []string) {
	for _, kind := range Domains(t).Kinds() {
		var names []string
		for _, tag := range m.Tags {
			if found, name := t.read(tag); found == kind && name != "" && !hasWord(names, name) {
				names = append(names, name)
			}
		}
		if len(names) == 0 || m.Domains[kind] != "" {
			continue
		}
		err := CheckDomainName(kind, names[0])
		if len(names) > 1 {
			slices.Sort(names)
			err = fmt.Errorf("its tags name %s", spelling.And(names))
		}
		if err != nil {
			notices = append(notices, fmt.Sprintf("machine %q: its %s is unknown, since %v", m.Name, kind, err))
		} else {
			m.Domains = m.Domains.Over(Domains{kind: names[0]})
		}
	}
	return notices
}

// read gives the domain that a tag names. Of two prefixes that fit, such as rack- and rack-pdu-, the longer counts.
func (t DomainTags) read(tag string) (found DomainKind, name string) {
	for kind, prefix := range t {
		if len(prefix) > len(t[found]) && len(tag) >= len(prefix) && strings.EqualFold(tag[:len(prefix)], prefix) {
			found, name = kind, strings.TrimSpace(tag[len(prefix):])
		}
	}
	return found, name
}
