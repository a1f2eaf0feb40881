package maintenance_test

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/maintenance"
)

// world is a small cloud, with a slow judge of its own. A set of physical machines is a bit mask.
type world struct {
	maintenance.Cloud
	physical []string
	on       map[*provider.Unit]int // its physical machine
	hostOf   map[*provider.Unit]provider.Host
}

func newWorld(r *rand.Rand) *world {
	w := &world{on: map[*provider.Unit]int{}, hostOf: map[*provider.Unit]provider.Host{}}
	var machines []*inventory.Machine
	for i := range 3 + r.IntN(6) {
		m := &inventory.Machine{Name: fmt.Sprint("m", i), Zone: fmt.Sprint("az", r.IntN(3))}
		if r.IntN(5) > 0 {
			m.Domains = inventory.Domains{"rack": fmt.Sprint("r", r.IntN(2)), "power": fmt.Sprint("p", r.IntN(2))}
		}
		machines, w.physical = append(machines, m), append(w.physical, m.Name)
	}
	w.Nesting = inventory.NewNesting(slices.Values(machines))
	allowances := []provider.Allowance{"", "", "", "0", "2", "3", "34%", "50%", "zone", "rack", "power", "machine", "all"}
	losesUnits := r.IntN(3) == 0
	for _, name := range []string{"a", "b"} {
		model := &provider.Model{Name: name, Relations: []provider.Relation{{"osd0:mon", "mon"}, {"mon:osd", "osd1"}}}
		var physicalOf []int
		for i, m := range machines {
			for guest := range 1 + r.IntN(2) {
				h := provider.Host{ID: strconv.Itoa(len(model.Hosts)), Machine: fmt.Sprint(name, i, guest), Zone: m.Zone, Domains: m.Domains, Guest: &provider.Guest{Member: m.Name}}
				w.Nesting.Add(h.Machine, m.Name)
				model.Hosts, physicalOf = append(model.Hosts, h), append(physicalOf, i)
			}
		}
		for _, app := range []string{"osd0", "osd1", "w", "x", "y", "z"}[r.IntN(2)*2:] {
			charm := `"` + strings.Replace(strings.TrimRight(app, "01"), "osd", "ceph-osd", 1) + `"`
			model.Applications = append(model.Applications, provider.Application{
				Name: app, MaxUnavailable: allowances[r.IntN(len(allowances))], Kept: provider.Kept{"charm": []byte(charm)},
			})
			for n := range 1 + r.IntN(4) {
				u := provider.Unit{Name: fmt.Sprint(app, "/", n), Host: strconv.Itoa(r.IntN(len(model.Hosts)))}
				if losesUnits && r.IntN(20) == 0 {
					u.Down = "lost"
				}
				model.Units = append(model.Units, u)
			}
		}
		for i := range model.Units {
			host, _ := strconv.Atoi(model.Units[i].Host)
			w.on[&model.Units[i]], w.hostOf[&model.Units[i]] = physicalOf[host], model.Hosts[host]
		}
		w.Models = append(w.Models, model)
	}
	return w
}

func (w *world) names(set uint) (names []string) {
	for i, name := range w.physical {
		if set>>i&1 == 1 {
			names = append(names, name)
		}
	}
	return names
}

func isOSD(app string) bool { return strings.HasPrefix(app, "osd") }

// size counts units, or an OSD's machines.
func size(units []*provider.Unit, osd bool) int {
	seen := map[string]bool{}
	for _, u := range units {
		seen[map[bool]string{true: u.Host, false: u.Name}[osd]] = true
	}
	return len(seen)
}

func (w *world) within(app provider.Application, own, down []*provider.Unit) bool {
	total, count, text := size(own, isOSD(app.Name)), size(down, isOSD(app.Name)), string(app.MaxUnavailable)
	number, notNumber := strconv.Atoi(strings.TrimSuffix(text, "%"))
	switch {
	case text == "all":
		return true
	case text == "":
		return count <= 1 && 2*count < total
	case strings.HasSuffix(text, "%"):
		return 100*count <= number*total
	case notNumber == nil:
		return count <= number
	}
	places := map[string]bool{}
	for _, u := range down {
		h := w.hostOf[u]
		place := map[string]string{"zone": h.Zone, "rack": h.Zone + h.Domains["rack"], "power": h.Domains["power"]}[text]
		if text == "machine" || text != "zone" && h.Domains == nil {
			place = h.Guest.Member
		}
		places[place] = true
	}
	return len(places) <= 1
}

// breaks names the applications that a set takes past their allowance, and those of them that no interruption excuses.
func (w *world) breaks(set uint) (all, unexcused []string) {
	for _, model := range w.Models {
		unitsOf := map[string][]*provider.Unit{}
		for i := range model.Units {
			unitsOf[model.Units[i].Application()] = append(unitsOf[model.Units[i].Application()], &model.Units[i])
		}
		for _, app := range model.Applications {
			peers := slices.DeleteFunc(slices.Clone(model.Applications), func(peer provider.Application) bool {
				return peer.Name != app.Name && (!isOSD(peer.Name) || !isOSD(app.Name))
			})
			var down []*provider.Unit
			var takers uint
			hasLost, losesOwn := false, false
			for _, peer := range peers {
				for _, u := range unitsOf[peer.Name] {
					if u.Down != "" {
						down, hasLost = append(down, u), true
					} else if set>>w.on[u]&1 == 1 {
						down, takers, losesOwn = append(down, u), takers|1<<w.on[u], losesOwn || peer.Name == app.Name
					}
				}
			}
			if losesOwn && slices.ContainsFunc(peers, func(peer provider.Application) bool { return !w.within(peer, unitsOf[peer.Name], down) }) {
				all = append(all, model.Name+":"+app.Name)
				if hasLost || bits.OnesCount(takers) > 1 {
					unexcused = append(unexcused, model.Name+":"+app.Name)
				}
			}
		}
	}
	return all, unexcused
}

func (w *world) whatIf(t *testing.T, machines, interrupt []string) (names []string) {
	impact, err := w.Select(machines).WhatIf(interrupt)
	if err != nil || impact.Safe != (len(impact.Breaks) == 0) {
		t.Fatalf("%+v, %v", impact, err)
	}
	for _, b := range impact.Breaks {
		names = append(names, b.Model+":"+b.Application)
	}
	slices.Sort(names)
	return names
}

func TestAgainstBruteForce(t *testing.T) {
	const impossible = 99
	blocked := 0
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(r)
		every := uint(1)<<len(w.physical) - 1
		fewest, allowed := make([]int, every+1), make([]bool, every+1)
		for set := uint(1); set <= every; set++ {
			all, unexcused := w.breaks(set)
			if r.IntN(8) == 0 {
				plain, lenient := w.whatIf(t, w.names(set), nil), w.whatIf(t, w.names(set), all)
				if !slices.Equal(plain, all) || !slices.Equal(lenient, unexcused) {
					t.Fatalf("seed %d: %v breaks %v, or with interruptions %v; want %v and %v", seed, w.names(set), plain, lenient, all, unexcused)
				}
			}
			allowed[set], fewest[set] = len(unexcused) == 0, impossible
			for wave := set; wave > 0; wave = (wave - 1) & set {
				if allowed[wave] {
					fewest[set] = min(fewest[set], 1+fewest[set&^wave])
				}
			}
		}
		schedule, err := w.Select(w.physical).Waves(t.Context(), 0)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if fewest[every] == impossible && len(schedule.Blocked) > 0 && len(schedule.Waves) == 0 {
			blocked++
			continue
		}
		if len(schedule.Waves) != fewest[every] || !schedule.Fewest || !slices.Equal(slices.Sorted(slices.Values(slices.Concat(schedule.Waves...))), w.physical) {
			t.Fatalf("seed %d: got %v (fewest: %v), want %d waves", seed, schedule.Waves, schedule.Fewest, fewest[every])
		}
		for _, wave := range schedule.Waves {
			if broken := w.whatIf(t, wave, schedule.Interrupted); len(broken) > 0 {
				t.Fatalf("seed %d: wave %v breaks %v", seed, wave, broken)
			}
		}
	}
	if blocked < 20 || blocked > 150 {
		t.Errorf("%d clouds were blocked, which tests one side too little", blocked)
	}
}
