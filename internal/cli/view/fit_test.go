package view

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
)

func fitted(screen command.Screen, draw func(*Printer)) string {
	var text strings.Builder
	Fit(&text, screen, false, draw)
	return text.String()
}

func manyMachines(n int) []inventory.Machine {
	return times(n, func(i int) inventory.Machine {
		return inventory.Machine{
			Name: fmt.Sprint("node", i), Zone: "az1", Arch: inventory.AMD64, Cores: 48, Mem: 256 * inventory.GiB, RootDisk: 953869, Tags: []string{"nvme", "ceph"},
		}
	})
}

func TestFitUsesTheScreenAndCountsTheRest(t *testing.T) {
	for _, screen := range []command.Screen{{Rows: 23, Columns: 80}, {Rows: 23, Columns: 40}, {Rows: 60}} {
		screen.Terminal = true
		for n := 1; n < 80; n++ {
			text := fitted(screen, func(p *Printer) { p.Machines(manyMachines(n)) })
			shown, more := strings.Count(text, " free\n"), 0
			if _, rest, isCut := strings.Cut(text, "... and "); isCut {
				_, _ = fmt.Sscan(rest, &more)
			}
			height := heightOf(text, screen.Columns)
			if shown+more != n || height > screen.Rows || more > 0 && (height < screen.Rows-2 || !strings.Contains(text, FullFlag)) {
				t.Fatalf("%d machines on %+v take %d rows:\n%s", n, screen, height, text)
			}
		}
	}
}

func TestColourAddsOnlyColour(t *testing.T) {
	machines := manyMachines(100)
	machines[70].Outage, machines[70].Unavailable = inventory.Stopped, "\x1b[2Jstopped\tby\nhand"
	draw := func(p *Printer) { p.Machines(machines) }
	plain := fitted(command.Screen{Terminal: true, Rows: 23, Columns: 100}, draw)
	coloured := fitted(command.Screen{Terminal: true, Rows: 23, Columns: 100, Colour: true}, draw)
	if strings.Contains(plain, "\x1b") || colourCodes().ReplaceAllString(coloured, "") != plain {
		t.Errorf("without colour:\n%q\nwith:\n%q", plain, coloured)
	}
	lines := strings.Split(coloured, "\n")
	if !strings.Contains(lines[0], "100 machines: 99 free, 1 down.") || !strings.HasPrefix(lines[2], "\x1b[31mnode70 ") || !strings.Contains(lines[2], "stopped by hand") {
		t.Errorf("the machine that is down does not come first, in red:\n%q", lines[:3])
	}
}

func TestACutProposalShowsEveryKindOfDestruction(t *testing.T) {
	changes := times(300, func(i int) provider.Change {
		return provider.Change{Action: provider.ReleaseMachine, Name: fmt.Sprint(i), Detail: "back to source dc1"}
	})
	changes = append(changes, provider.Change{Action: provider.ReleaseMachine, Name: "last", Detail: "deleted from source lab, with its data"})
	changes = append(changes, times(30, func(i int) provider.Change {
		return provider.Change{Action: provider.AbandonMachine, Name: fmt.Sprint(i)}
	})...)
	text := fitted(command.Screen{Rows: 20}, func(p *Printer) { p.Proposal("prod", changes) })
	for _, want := range []string{"with its data", "... and 297 more", "Would release 301 machines, and abandon 30 machines.", FullFlag} {
		if !strings.Contains(text, want) || strings.Count(text, "abandon-machine") != 30 {
			t.Fatalf("want %q, and every machine that is abandoned:\n%s", want, text)
		}
	}
}

func TestANarrowTerminalLosesOnlyOptionalColumns(t *testing.T) {
	text := fitted(command.Screen{Terminal: true, Rows: 23, Columns: 50}, func(p *Printer) { p.Machines(manyMachines(1)) })
	if want := "MACHINE  ZONE  ARCH   CORES  MEM   STATE\nnode0    az1   amd64  48     256G  free\n\nCut short"; !strings.HasPrefix(text, want) {
		t.Errorf("got\n%s\nwant\n%s", text, want)
	}
}

func TestALongTableLinesUp(t *testing.T) {
	machines := manyMachines(1000)
	machines[900].Zone = "a-löng\xff\f-zone"
	lines := strings.Split(strings.TrimSpace(printed(func(p *Printer) { p.Machines(machines) })), "\n")
	for _, line := range lines[1:] {
		if len(lines) != 1001 || len([]rune(line)) != len(lines[0])-len("STATE")+len("free") {
			t.Fatalf("of %d lines, these differ:\n%s\n%s", len(lines), lines[0], line)
		}
	}
}

func TestTheLogNamesAFewUnlessItIsFull(t *testing.T) {
	entries := []access.Entry{{What: []access.Write{{Kind: "machines", Names: strings.Fields("a b c d e"), More: 10}}}}
	for full, want := range map[bool]string{false: "wrote machines a,b,c and 12 more\n\nCut short", true: "wrote machines a,b,c,d,e and 10 more\n"} {
		var text strings.Builder
		cut := Fit(&text, command.Screen{Rows: 40}, full, func(p *Printer) { p.Log(entries) })
		if !strings.Contains(text.String(), want) || cut == full {
			t.Errorf("got %q, want %q", text.String(), want)
		}
	}
}

func TestSummarise(t *testing.T) {
	for actions, want := range map[string]string{
		"add-host change-model add-unit add-unit":       "Added 1 host and 2 units, and changed the model's settings.",
		"remove-model forget-machine release-machine":   "Removed the model; forgot 1 machine; and released 1 machine.",
		"put-profile attach-profiles attach-profiles":   "Put 1 profile, and attached profiles to 2 containers.",
		"cordon-machine move-host provision-host":       "Cordoned 1 machine; moved 1 host; and provisioned 1 host.",
		"delete-instance change-operations remove-unit": "Deleted 1 instance; stored the operations; and removed 1 unit.",
	} {
		var changes []provider.Change
		for action := range strings.FieldsSeq(actions) {
			changes = append(changes, provider.Change{Action: provider.Action(action)})
		}
		if got := Summarise(changes, Did); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func BenchmarkMachines(b *testing.B) {
	machines := manyMachines(100_000)
	for b.Loop() {
		printed(func(p *Printer) { p.Machines(machines) })
	}
}
