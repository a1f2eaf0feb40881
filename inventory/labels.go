package inventory

import (
	"fmt"
	"slices"
	"strings"
)

// Labels are words for the lists of a machine that an operator can add to and remove from.
type Labels struct {
	Tags     []string `json:"tags,omitempty"`
	Spaces   []string `json:"spaces,omitempty"`
	Features []string `json:"features,omitempty"`
}

// labelKeys name the lists, in the order of Labels.lists.
var labelKeys = [...]string{"tags", "spaces", "features"}

func (l *Labels) lists() [len(labelKeys)]*[]string {
	return [...]*[]string{&l.Tags, &l.Spaces, &l.Features}
}

func (l *Labels) orZero() Labels {
	if l == nil {
		return Labels{}
	}
	return *l
}

// OrNil is nil if there are no words.
func (l Labels) OrNil() *Labels {
	if len(l.Tags)+len(l.Spaces)+len(l.Features) == 0 {
		return nil
	}
	return &l
}

// editLabels gives the additions and removals that follow an edit, and the keys of the lists whose own change.
// Setting or resetting a whole list ends the earlier ones for it.
func (o Overrides) editLabels(set Overrides, reset []string) (added, removed *Labels, changed []string, err error) {
	add, remove := o.Add.orZero(), o.Remove.orZero()
	newAdd, newRemove := set.Add.orZero(), set.Remove.orZero()
	for i, whole := range [...]*[]string{set.Tags, set.Spaces, set.Features} {
		adding, removing := *newAdd.lists()[i], *newRemove.lists()[i]
		if at := slices.IndexFunc(adding, func(word string) bool { return hasWord(removing, word) }); at >= 0 {
			return nil, nil, nil, fmt.Errorf("cannot both add and remove %q in %s", adding[at], labelKeys[i])
		}
		plus, minus := add.lists()[i], remove.lists()[i]
		wasPlus, wasMinus := *plus, *minus
		if whole != nil || slices.Contains(reset, labelKeys[i]) {
			*plus, *minus = nil, nil
		}
		*plus = amend(*plus, adding, removing)
		*minus = amend(*minus, removing, adding)
		if !slices.Equal(*plus, wasPlus) || !slices.Equal(*minus, wasMinus) {
			changed = append(changed, labelKeys[i])
		}
	}
	return add.OrNil(), remove.OrNil(), changed, nil
}

// amend returns a list with some words added and others removed. One that is unknown stays so unless it gains a word.
func amend(list, add, remove []string) []string {
	if len(add)+len(remove) == 0 {
		return list
	}
	list = slices.DeleteFunc(slices.Clone(list), func(word string) bool { return hasWord(remove, word) })
	for _, word := range add {
		if !hasWord(list, word) {
			list = append(list, word)
		}
	}
	return list
}

// hasWord ignores letter case, as constraints do.
func hasWord(list []string, word string) bool {
	return slices.ContainsFunc(list, func(other string) bool { return strings.EqualFold(other, word) })
}
