package inventory

import (
	"errors"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/document"
)

func TestValidate(t *testing.T) {
	for want, machines := range map[string][]Machine{
		`machine number 2: it has no name`:                       {{Name: "a"}, {}},
		`machine "A": the name is also that of machine number 1`: {{Name: "a"}, {Name: "A"}},
		`zone "az\x1b[2J" has a control character`:               {{Name: "a", Zone: "az\x1b[2J"}},
		`tags "\xff" has a control character, or is not UTF-8`:   {{Name: "a", Tags: []string{"\xff"}}},
		`a NIC's name "e\n" has a control`:                       {{Name: "a", NICs: []NIC{{Name: "e\n"}}}},
		`zone "a b,c" has a comma`:                               {{Name: "a", Zone: "a b,c"}},
		`cores is -1`:                                            {{Name: "a", Cores: -1}},
		`mem is 64P, over the limit of 1P`:                       {{Name: "a", Mem: 64 << 30}},
		`disks has 4097 entries`:                                 {{Name: "a", Disks: make([]Size, MaxListLength+1)}},
		`spaces has an empty entry`:                              {{Name: "a", Spaces: []string{""}}},
		`name is over the limit of 255 bytes`:                    {{Name: strings.Repeat("n", 256)}},
		`address "-v" may not start with a dash`:                 {{Name: "a", Address: "-v"}},
		`over the limit of 250000 machines`:                      make([]Machine, MaxMachines+1),
	} {
		mistakes, _ := errors.AsType[document.Mistakes](Validate(machines))
		if len(mistakes) != 1 || !strings.Contains(mistakes.Error(), want) {
			t.Errorf("got %q, want one mistake with %q", mistakes, want)
		}
	}
	if err := Validate([]Machine{{Name: "nœud", Cores: 1, Mem: GiB, Address: "2001:db8::1"}}); err != nil {
		t.Error(err)
	}
}

func TestNormalize(t *testing.T) {
	m := Machine{Arch: "amd64/generic", Base: "Jammy", Platform: "VM"}
	if err := m.Normalize(); err != nil || !reflect.DeepEqual(m, Machine{Arch: AMD64, Base: "ubuntu@22.04", Platform: VM}) {
		t.Errorf("got %+v, %v", m, err)
	}
	m = Machine{Arch: "z80", Platform: "cloud"}
	if err := m.Normalize(); err == nil || !strings.Contains(err.Error(), "z80") || !strings.Contains(err.Error(), "cloud") {
		t.Errorf("got %v, want both values named", err)
	}
}

func BenchmarkValidate100k(b *testing.B) {
	machines := make([]Machine, 100_000)
	for i := range machines {
		machines[i] = Machine{Name: "node" + strconv.Itoa(i), Arch: AMD64, Base: "ubuntu@24.04", Zone: "az1", Tags: []string{"nvme", "gpu"}}
	}
	for b.Loop() {
		for i := range machines {
			if err := machines[i].Normalize(); err != nil {
				b.Fatal(err)
			}
		}
		if err := Validate(machines); err != nil {
			b.Fatal(err)
		}
	}
}
