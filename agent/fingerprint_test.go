package agent

import "testing"

func TestAFingerprintTellsAClone(t *testing.T) {
	of := func(firmware, machineID string, macs ...string) fingerprint {
		return fingerprint{Firmware: firmware, MachineID: machineID, MACs: macs}
	}
	metal := of("f", "m", "a", "b")
	for name, c := range map[string]struct {
		current fingerprint
		want    string
	}{
		"a reboot":                    {metal, ""},
		"all cards replaced":          {of("f", "m", "c"), ""},
		"nothing readable":            {of("", ""), ""},
		"no firmware, a card fewer":   {of("", "m", "b"), ""},
		"a cloned VM":                 {of("g", "m", "a"), "another firmware UUID"},
		"a container with its own id": {of("", "n"), "another machine-id"},
		"a copied container":          {of("", "m", "c"), "other network cards"},
	} {
		if got := metal.mismatch(c.current); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
