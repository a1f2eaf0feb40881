package state

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/provider/placement"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openDB(t *testing.T, dir string) *DB {
	db := new(DB)
	must(t, db.Configure(dir, nil))
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func anyOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

const linkedMachines = 30

// someName is in upper case for some machines, which the table of links must then find.
func someName(random *rand.Rand) string {
	n := random.IntN(linkedMachines)
	return fmt.Sprint([]string{"n", "n", "N"}[n%3], n)
}

// linkedRecord is a machine that is linked to others in any of the ways that there are.
func linkedRecord(random *rand.Rand, name string) inventory.Record {
	m := inventory.Machine{
		Name: name, Zone: anyOf(random, "az1", "az2", ""), Source: anyOf(random, "a", "a", "b"), InstanceID: "id-" + name,
		Features: anyOf(random, nil, []string{"kvm"}), Tags: anyOf(random, nil, []string{"ssd"}),
		Outage:  anyOf(random, "", "", "", inventory.Unreachable),
		Domains: inventory.Domains{inventory.KindRack: anyOf(random, "r1", "r2")},
		NICs:    []inventory.NIC{{Name: "eth0", MAC: fmt.Sprintf("00:00:00:00:00:%02d", 1+random.IntN(9))}},
	}
	daemon := &inventory.LXD{ID: fmt.Sprint("d", random.IntN(3))}
	switch random.IntN(7) {
	case 0:
		m.Domains[inventory.KindMachine] = inventory.NameKey(someName(random))
	case 1:
		m.Domains[inventory.KindMachine], m.VMHostID = "pod", "id-"+someName(random)
	case 2:
		daemon.Member = anyOf(random, "", "first", "second")
		m.Capacity, m.LXD = &inventory.Capacity{Cores: 8}, daemon
	case 3:
		m.Member, m.Domains = anyOf(random, "first", "second", someName(random), someName(random)), nil
	case 4:
		m.LXD = daemon
	}
	return inventory.Record{Reports: []inventory.Machine{m}}
}

func randomWrite(random *rand.Rand, tx *Tx) error {
	name := someName(random)
	switch random.IntN(8) {
	case 0:
		if err := tx.DeleteMachines([]string{name}); !errors.Is(err, provider.ErrHeld) {
			return err
		}
	case 1, 2:
		before, _, err := tx.Model(anyOf(random, "red", "blue"))
		if err != nil {
			return err
		}
		after := &provider.Model{Name: before.Name, Hosts: []provider.Host{{ID: "0", Machine: name}}}
		if len(before.Hosts) > 0 && random.IntN(3) == 0 {
			after.Hosts, after.Dying = nil, true
		}
		if err := tx.WriteModel(before, after); !errors.Is(err, provider.ErrHeld) {
			return err
		}
	case 3:
		tx.NoteNewAgent(name)
		return tx.PutAgents([]access.Agent{{ID: "agent-" + name, Machine: name}})
	default:
		return tx.PutRecords([]inventory.Record{linkedRecord(random, name)})
	}
	return nil
}

func listing(fleet *placement.Fleet, names ...string) []inventory.Machine {
	machines, _ := fleet.Match(provider.MachineQuery{Names: names})
	return machines
}

// checkAgainstFresh compares what the cache gives, and what is derived in the store, with a reading of everything.
func checkAgainstFresh(tx *Tx) error {
	directory, err := tx.Directory()
	fresh, freshErr := readVersion(tx.Tx)
	hasAgent, agentsErr := tx.MachinesWithAgents()
	census, censusErr := tx.Census()
	unlinked, unlinkedErr := tx.Machines()
	if err := errors.Join(err, freshErr, agentsErr, censusErr, unlinkedErr); err != nil {
		return err
	}
	want := listing(fresh.fleet)
	if got := listing(directory.Fleet); !reflect.DeepEqual(got, want) {
		return fmt.Errorf("the cache has\n%+v\nwant\n%+v", got, want)
	}
	for _, m := range unlinked {
		census.Add(m.Traits(), -1)
	}
	if len(census) > 0 {
		return fmt.Errorf("the census is off by %v", census)
	}
	for _, m := range want {
		if directory.HasAgent(m.Name) != hasAgent[m.Name] {
			return fmt.Errorf("the cache is wrong about the agent of %s", m.Name)
		}
		card, sharers := m.CardClues()[0], 0
		for _, other := range want {
			if slices.Contains(other.Clues(), card) {
				sharers++
			}
		}
		if found := slices.Collect(directory.WithClue(card, func(string) bool { return true })); len(found) != sharers {
			return fmt.Errorf("%d machines were found with the card of %s, want %d", len(found), m.Name, sharers)
		}
	}
	return nil
}

var errGivenUp = errors.New("given up")

func TestTheCacheFollowsEveryProcessAndForgetsWhatFailed(t *testing.T) {
	seeds := uint64(6)
	if testing.Short() {
		seeds = 1
	}
	for seed := range seeds {
		random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		processes := []*DB{openDB(t, dir), openDB(t, dir)}
		for step := range 120 {
			err := anyOf(random, processes...).Update(t.Context(), func(tx *Tx) (err error) {
				for range 1 + random.IntN(3) {
					err = errors.Join(err, randomWrite(random, tx))
					if random.IntN(3) == 0 {
						err = errors.Join(err, checkAgainstFresh(tx))
					}
				}
				if err == nil && random.IntN(4) == 0 {
					return errGivenUp
				}
				return err
			})
			if err == nil || errors.Is(err, errGivenUp) {
				err = anyOf(random, processes...).View(t.Context(), checkAgainstFresh)
			}
			if err != nil {
				t.Fatalf("seed %d, step %d: %v", seed, step, err)
			}
		}
	}
}

func TestTheCacheFollowsAHeldMachineThatComesBackInAnotherCase(t *testing.T) {
	dir := t.TempDir()
	server, other := openDB(t, dir), openDB(t, dir)
	random, names := rand.New(rand.NewPCG(1, 0)), []string{"node", "NODE"}
	// The order of a map decided the outcome, so one round would show little.
	for round := range 30 {
		was, now := names[round%2], names[1-round%2]
		must(t, other.Update(t.Context(), func(tx *Tx) error {
			model := &provider.Model{Name: "red", Hosts: []provider.Host{{ID: "0", Machine: now}}}
			before, _, err := tx.Model(model.Name)
			return errors.Join(err, tx.PutRecords([]inventory.Record{linkedRecord(random, now)}), tx.WriteModel(before, model), tx.DeleteMachines([]string{was}))
		}))
		must(t, server.View(t.Context(), checkAgainstFresh))
	}
}

func fill(t *testing.T, db *DB, random *rand.Rand) {
	var records []inventory.Record
	for i := range 200 {
		records = append(records, inventory.Record{Reports: []inventory.Machine{{Name: fmt.Sprint("plain", i)}}})
		records = append(records, linkedRecord(random, someName(random)))
	}
	must(t, db.Update(t.Context(), func(tx *Tx) error { return tx.PutRecords(records) }))
}

func TestAPartHasItsMachinesAsTheWholeDoes(t *testing.T) {
	for seed := range uint64(10) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		db := openDB(t, dir)
		fill(t, db, random)
		must(t, db.View(t.Context(), func(tx *Tx) error {
			whole, err := readVersion(tx.Tx)
			must(t, err)
			for n := range linkedMachines {
				name := fmt.Sprint("n", n)
				part, err := tx.FleetWith([]string{name}, 0)
				must(t, err)
				if got, want := listing(part, name), listing(whole.fleet, name); !part.IsPart() || !reflect.DeepEqual(got, want) {
					t.Fatalf("seed %d: a part (%v) has\n%+v\nwant\n%+v", seed, part.IsPart(), got, want)
				}
			}
			return nil
		}))
	}
}

// A machine that is not read again keeps its place in memory.
func TestAChangeReadsOnlyItsOwnMachines(t *testing.T) {
	dir := t.TempDir()
	server, other := openDB(t, dir), openDB(t, dir)
	fill(t, other, rand.New(rand.NewPCG(1, 0)))
	places := func(tx *Tx) map[*inventory.Machine]bool {
		fleet, err := tx.Inventory()
		must(t, err)
		set := map[*inventory.Machine]bool{}
		for m := range fleet.All() {
			set[m] = true
		}
		return set
	}
	readAgain := func(tx *Tx, before map[*inventory.Machine]bool) (count int) {
		for m := range places(tx) {
			if !before[m] {
				count++
			}
		}
		return count
	}
	must(t, server.View(t.Context(), func(old *Tx) error {
		before := places(old)
		must(t, other.Update(t.Context(), func(tx *Tx) error {
			return tx.PutRecords([]inventory.Record{{Reports: []inventory.Machine{{Name: "plain7", Cores: 4}}}})
		}))
		must(t, server.View(t.Context(), func(tx *Tx) error {
			if count := readAgain(tx, before); count != 1 {
				t.Errorf("%d machines were read again, want 1", count)
			}
			return nil
		}))
		if count := readAgain(old, before); count != 0 {
			t.Errorf("a reader of the older snapshot read %d machines again", count)
		}
		return nil
	}))
}
