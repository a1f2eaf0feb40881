package agent

import "testing"

func TestMarksTellACopy(t *testing.T) {
	metal := marks{Firmware: "f", MachineID: "m", MACs: []string{"a", "b"}}
	for name, c := range map[string]struct {
		now  marks
		want string
	}{
		"a reboot":                    {metal, ""},
		"all cards replaced":          {marks{"f", "m", []string{"c"}}, ""},
		"nothing readable":            {marks{}, ""},
		"no firmware, a card fewer":   {marks{"", "m", []string{"b"}}, ""},
		"a cloned VM":                 {marks{"g", "m", []string{"a"}}, "another firmware UUID"},
		"a container with its own id": {marks{"", "n", nil}, "another machine-id"},
		"a copied container":          {marks{"", "m", []string{"c"}}, "other network cards"},
	} {
		if got := metal.differ(c.now); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
