package view

import (
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

func printed(render func(*Printer)) string {
	var text strings.Builder
	render(NewPrinter(&text))
	return text.String()
}

func TestPrinter(t *testing.T) {
	cases := map[string]struct {
		render func(*Printer)
		want   string
	}{
		"a table counts characters, drops empty columns and ends no line with a space": {
			func(p *Printer) {
				p.Table([]string{"A", "EMPTY", "B", "C"}, [][]string{{"zürich", "", "", "x"}, {"a", "", "b", ""}})
			},
			"A       B  C\nzürich     x\na       b\n",
		},
		"escapes stay text": {
			func(p *Printer) {
				p.Line("%s", "\x1b[2J\r\u009b\u202e")
				p.Table([]string{"A"}, [][]string{{"\x1b]0;x\a"}})
			},
			"\ufffd[2J\ufffd\ufffd\ufffd\nA\n\ufffd]0;x\ufffd\n",
		},
		"unknown sizes are blank, and every reason not to be free is given": {
			func(p *Printer) {
				p.Machines([]inventory.Machine{{Name: "a", Mem: 1536}, {Name: "b", Model: "prod", Cordoned: true, InUse: "Juju"}})
			},
			"MACHINE  MEM   STATE\na        1.5G  free\nb              held by model prod; cordoned; in use: Juju\n",
		},
		"a plan goes zone by zone, and marks what is new": {
			func(p *Printer) {
				p.Plan(&provider.Plan{
					Name:    "prod",
					Hosts:   []provider.Host{{ID: "0", Machine: "a", Zone: "az10"}, {ID: "1", Machine: "b", Zone: "az2"}},
					Units:   []provider.Unit{{Name: "web/0", Host: "0"}, {Name: "web/1", Host: "1"}},
					Changes: []provider.Change{{Action: provider.AddHost, Name: "1"}, {Action: provider.AddUnit, Name: "web/1"}},
				})
			},
			"Would add 1 host and 1 unit.\n\nModel prod: 2 hosts, 0 containers, 2 units.\n\n" +
				"ZONE  HOST  MACHINE  UNIT   CHANGE\naz2   1     b        web/1  new\naz10  0     a        web/0\n",
		},
	}
	for name, c := range cases {
		if got := printed(c.render); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, c.want)
		}
	}
}
