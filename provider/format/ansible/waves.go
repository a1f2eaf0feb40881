package ansible

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	"github.com/berth-project/berth/inventory"
)

// WriteWaves writes a YAML inventory with a group for each wave. The groups' names sort in their order: wave_01 to wave_12.
// machines has the addresses and users.
func WriteWaves(w io.Writer, waves [][]string, machines []inventory.Machine) error {
	byName := make(map[string]inventory.Machine, len(machines))
	for _, m := range machines {
		byName[m.Name] = m
	}
	all := &group{Children: map[string]*group{}}
	names := nameSet{byKey: map[string]string{}, taken: map[string]bool{"all": true, "ungrouped": true}}
	groupNames := make([]string, len(waves))
	for i := range waves {
		groupNames[i] = fmt.Sprintf("wave_%0*d", len(strconv.Itoa(len(waves))), i+1)
		names.taken[groupNames[i]] = true
	}
	for i, wave := range waves {
		hosts := map[string]map[string]any{}
		for _, name := range wave {
			m := byName[name]
			vars := map[string]any{"ansible_host": literal(cmp.Or(m.Address, name)), "berth_machine": literal(name), "berth_wave": i + 1}
			if m.SSHUser != "" {
				vars["ansible_user"] = literal(m.SSHUser)
			}
			if host := m.Domain(inventory.KindMachine).Name; host != m.Name {
				vars["berth_runs_on"] = literal(host)
			}
			hosts[names.assign(name, invalidInHost().ReplaceAllString(name, "-"))] = vars
		}
		all.Children[groupNames[i]] = &group{Hosts: hosts}
	}
	return writeInventory(w, all)
}
