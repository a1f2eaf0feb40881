package models

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/berth-project/berth/document/spelling"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
	"github.com/berth-project/berth/provider/layout/jujumodel"
	"github.com/berth-project/berth/provider/placement"
)

// absences finds the tags and the spaces that a refusal asks for, and that no machine has.
func absences(fleet *placement.Fleet, request provider.Request, refusal *provider.Refusal) (found []provider.Absence) {
	asked := map[string]bool{}
	for _, s := range refusal.Shortages {
		for _, r := range s.Remedies {
			asked[r.Constraints] = true
		}
	}
	for _, u := range refusal.Unfit {
		for _, miss := range u.Misses {
			asked[miss.Constraint] = true
		}
	}
	// What a container asks of a host that is yet to be chosen is in no shortage.
	if c := refusal.Conflict; c != nil && slices.ContainsFunc(c.Policies, func(p provider.Policy) bool { return p.ContainersOn != "" }) {
		for space := range spacesOf(request) {
			asked[string(constraints.Spaces)+"="+cmp.Or(request.MapSpaces[space], space)] = true
		}
	}
	tags := absence(fleet, constraints.Tags, asked, func(m *inventory.Machine) []string { return m.Tags })
	if len(tags.Wanted) > 0 {
		found = append(found, tags)
	}
	// A fleet that lists no spaces does not lack any: they are unknown.
	spaces := absence(fleet, constraints.Spaces, asked, func(m *inventory.Machine) []string { return m.Spaces })
	if len(spaces.Wanted) > 0 && len(spaces.Fleet) > 0 {
		found = append(found, spaces)
	}
	return found
}

func absence(fleet *placement.Fleet, key constraints.Key, asked map[string]bool, namesOf func(*inventory.Machine) []string) provider.Absence {
	wanted := map[string]string{} // by lower case
	for _, text := range layout.SortedKeys(asked) {
		for term := range strings.FieldsSeq(text) {
			list, isKey := strings.CutPrefix(term, string(key)+"=")
			for name := range strings.SplitSeq(list, ",") {
				if isKey && !strings.HasPrefix(name, "^") {
					wanted[strings.ToLower(name)] = name
				}
			}
		}
	}
	has := map[string]bool{}
	for m := range fleet.All() {
		if len(wanted) == 0 {
			return provider.Absence{}
		}
		for _, name := range namesOf(m) {
			if !has[name] {
				has[name] = true
				delete(wanted, strings.ToLower(name))
			}
		}
	}
	return provider.Absence{Key: key, Wanted: slices.SortedFunc(maps.Values(wanted), layout.CompareIDs), Fleet: layout.SortedKeys(has)}
}

// guessSpaces returns the request's MapSpaces with an entry for each of its spaces that the fleet lacks, or nil
// if it has none. complete is set if each has a guess.
func guessSpaces(request provider.Request, absent []provider.Absence) (mapping map[string]string, complete bool) {
	at := slices.IndexFunc(absent, func(a provider.Absence) bool { return a.Key == constraints.Spaces })
	if at < 0 {
		return nil, false
	}
	inFleet := map[string]bool{}
	for _, space := range absent[at].Fleet {
		inFleet[strings.ToLower(space)] = true
	}
	guesses := map[string]string{}
	for space := range spacesOf(request) {
		if mapped := cmp.Or(request.MapSpaces[space], space); !inFleet[strings.ToLower(mapped)] {
			guesses[space] = likeliestSpace(mapped, absent[at].Fleet)
		}
	}
	if len(guesses) == 0 {
		return nil, false
	}
	return layout.Overlay(request.MapSpaces, guesses), !slices.Contains(slices.Collect(maps.Values(guesses)), "")
}

// spacesOf gives the spaces that a request asks for, and that MapSpaces can rename.
func spacesOf(request provider.Request) map[string]bool {
	spaces := map[string]bool{}
	add := func(v constraints.Value) {
		for _, space := range v.Words(constraints.Spaces) {
			spaces[space] = true
		}
	}
	for i := range request.Hosts {
		add(request.Hosts[i].Constraints)
	}
	for i := range request.Applications {
		add(request.Applications[i].Constraints)
		for _, space := range request.Applications[i].Bindings {
			spaces[space] = true
		}
	}
	// Neither a forbidden space nor Juju's default one need be in the fleet.
	maps.DeleteFunc(spaces, func(space string, _ bool) bool {
		return space == "" || strings.HasPrefix(space, "^") || strings.EqualFold(space, jujumodel.DefaultSpace)
	})
	return spaces
}

// likeliestSpace finds the fleet's one space whose name has the same stem, or nearly. It is "" if there is none.
func likeliestSpace(space string, fleet []string) string {
	if len(fleet) == 1 {
		return fleet[0]
	}
	byStem := map[string][]string{}
	for _, name := range fleet {
		byStem[stem(name)] = append(byStem[stem(name)], name)
	}
	nearest, found := spelling.Nearest(stem(space), layout.SortedKeys(byStem))
	// Names that differ in a number, such as vlan10 and vlan20, are no slips.
	isNumbered := strings.ContainsFunc(nearest, unicode.IsDigit)
	if !found || len(byStem[nearest]) > 1 || isNumbered && nearest != stem(space) {
		return ""
	}
	return byStem[nearest][0]
}

// stem drops from a space's name its case, its separators and the words that only say that it is one.
func stem(space string) string {
	words := strings.FieldsFunc(strings.ToLower(space), func(c rune) bool { return c == '-' || c == '_' || c == '.' })
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "space" || word == "net" || word == "network" }), "")
}
