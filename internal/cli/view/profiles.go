package view

import (
	"strings"

	"github.com/berth-project/berth/profiles"
)

// ProfileSummary is a line in a list of profiles.
type ProfileSummary struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitzero"`
	Builtin     bool     `json:"built-in"`
	Features    []string `json:"features,omitempty"`
	Unchecked   []string `json:"unchecked-modules,omitempty"`
	Privileges  []string `json:"privileges,omitempty"`
	SuitsVMs    bool     `json:"suits-vms"`
}

// SummariseProfiles says what each profile needs and grants.
func SummariseProfiles(all []profiles.Profile) []ProfileSummary {
	list := make([]ProfileSummary, len(all))
	for i, p := range all {
		list[i] = ProfileSummary{
			Name: p.Name, Description: p.Description, Builtin: profiles.IsBuiltin(p.Name), Features: p.Features(),
			Unchecked: p.UncheckedModules(), Privileges: p.Privileges(), SuitsVMs: len(p.ContainerOnly()) == 0,
		}
	}
	return list
}

// Profiles writes a table of profiles.
func (p *Printer) Profiles(list []ProfileSummary) {
	answer := map[bool]string{true: "yes", false: "no"}
	var rows [][]string
	for _, s := range list {
		description, _, _ := strings.Cut(s.Description, "\n")
		rows = append(rows, []string{s.Name, answer[s.Builtin], answer[len(s.Privileges) > 0], answer[s.SuitsVMs], strings.Join(s.Features, ","), description})
	}
	p.Table([]string{"PROFILE", "BUILT-IN", "PRIVILEGED", "VMS", "NEEDS", "DESCRIPTION"}, rows)
}
