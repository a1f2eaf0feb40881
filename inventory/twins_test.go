package inventory

import (
	"fmt"
	"testing"
)

func TestFindTwins(t *testing.T) {
	const physical, virtual, bmc = "3c:ec:ef:00:00:01", "52:54:00:12:34:56", "be:3a:f2:b6:05:9f"
	m := func(name, address string, macs ...string) Machine {
		machine := Machine{Name: name, Address: address}
		for _, mac := range macs {
			machine.NICs = append(machine.NICs, NIC{MAC: mac})
		}
		return machine
	}
	from := func(source string, machine Machine) Machine {
		machine.Source = source
		return machine
	}
	var crowd []Machine
	for i := range MaxSharers + 1 {
		crowd = append(crowd, m(fmt.Sprint("n", i), "", physical))
	}
	for name, c := range map[string]struct {
		machines []Machine
		want     string
	}{
		"a physical card":           {[]Machine{m("a", "x", physical), m("b", "y", "3C-EC-EF-00-00-01", bmc)}, "network cards"},
		"virtual, at one address":   {[]Machine{m("a", "x", virtual), m("b", "X", virtual)}, "network cards and address"},
		"virtual, of one host name": {[]Machine{m("a.example", "", virtual), m("A", "", virtual)}, "network cards and host name"},
		"virtual, from two sources": {[]Machine{from("maas", m("a", "x", virtual)), from(ProbeSource, m("b", "", virtual))}, "network cards"},
		"no cards":                  {[]Machine{m("a", "a.example"), m("a.example", "")}, "host name and address"},
		"clones":                    {[]Machine{m("a", "", virtual), m("b", "", virtual)}, ""},
		"VirtualBox's clones":       {[]Machine{m("a", "x", "08:00:27:00:00:01"), m("b", "y", "08:00:27:00:00:01")}, ""},
		"NAT":                       {[]Machine{m("a", "x"), m("b", "x"), m("c", "x", physical), m("c.example", "x", virtual)}, ""},
		"one name in two domains":   {[]Machine{m("a", "x"), m("a.example", "y")}, ""},
		"a management controller":   {[]Machine{m("a", "x", physical, bmc), m("b", "x", "3c:ec:ef:00:00:02", bmc)}, ""},
		"an unset address":          {[]Machine{m("a", "x", "00:00:00:00:00:00"), m("b", "x", "00:00:00:00:00:00")}, ""},
		"a source's own":            {[]Machine{from("maas", m("a", "", physical)), from("maas", m("b", "", physical))}, ""},
		"a card that many have":     {crowd, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var want []Twin
			if c.want != "" {
				want = []Twin{{0, 1, c.want}}
			}
			equal(t, FindTwins(Pointers(c.machines)), want)
		})
	}
}
