package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// MAC is the 48-bit address of a network card.
type MAC uint64

// MaxSharers is how many entries may list one MAC address before it says nothing of any of them.
// Some management controllers and hypervisors give every machine the same one.
const MaxSharers = 4

// hypervisorPrefixes are VMware's, VirtualBox's, Hyper-V's, Xen's (which LXD uses too) and Parallels'.
var hypervisorPrefixes = []MAC{0x005056, 0x000c29, 0x000569, 0x080027, 0x00155d, 0x00163e, 0x001c42}

// burnedIn reports whether a card's maker assigned the address, so that no copy of a machine has it too.
func (a MAC) burnedIn() bool {
	const locallyAdministered = 0x02 << 40
	return a&locallyAdministered == 0 && !slices.Contains(hypervisorPrefixes, a>>24)
}

// parseMAC gives 0 for what is no address. Of Infiniband's longer one it keeps the end, which is the port's own.
func parseMAC(text string) (mac MAC) {
	for i := range len(text) {
		switch c := text[i]; {
		case '0' <= c && c <= '9':
			mac = mac<<4 | MAC(c-'0')
		case 'a' <= c|0x20 && c|0x20 <= 'f': // in either case
			mac = mac<<4 | MAC((c|0x20)-'a'+10)
		case c != ':' && c != '-' && c != '.':
			return 0
		}
	}
	return mac & (1<<48 - 1)
}

// MACs lists the known addresses of the machine's network cards, in order and once each.
func (m *Machine) MACs() []MAC { return m.MACsIn(nil) }

// MACsIn is MACs for a loop over a fleet: it overwrites a buffer.
func (m *Machine) MACsIn(buffer []MAC) []MAC {
	macs := buffer[:0]
	for _, nic := range m.NICs {
		if mac := parseMAC(nic.MAC); mac != 0 {
			macs = append(macs, mac)
		}
	}
	slices.Sort(macs)
	return slices.Compact(macs)
}

// CardMatch is what their network cards say of two entries.
type CardMatch int

// The matches, from the weakest evidence that the two are one machine to the strongest.
const (
	OtherCards   CardMatch = iota
	UnknownCards           // one of them lists none
	SameVirtual            // a clone could have the same
	SamePhysical           // no other machine has them
)

// CompareCards asks for most of the shorter list to be shared, since any one address may be common to many machines.
func CompareCards(a, b *Machine) CardMatch {
	ours, theirs := a.MACs(), b.MACs()
	shorter := min(len(ours), len(theirs))
	shared := slices.DeleteFunc(ours, func(mac MAC) bool {
		_, found := slices.BinarySearch(theirs, mac)
		return !found
	})
	switch {
	case shorter == 0:
		return UnknownCards
	case 2*len(shared) <= shorter:
		return OtherCards
	case a.virtual() || b.virtual() || !slices.ContainsFunc(shared, MAC.burnedIn):
		return SameVirtual
	}
	return SamePhysical
}

func (m *Machine) virtual() bool { return m.Platform == VM || m.Platform == Container }

// HostLabel gives the first part of a name like node01.example.
func HostLabel(name string) (label string, qualified bool) {
	label, _, qualified = strings.Cut(name, ".")
	if !qualified {
		return name, false
	}
	if _, err := netip.ParseAddr(name); err == nil {
		return name, false
	}
	return label, true
}

// Twin is a pair of entries, by their indexes in a list, that are evidently one machine.
type Twin struct {
	Earlier, Later int
	// Evidence is what they share, in words.
	Evidence string
}

// FindTwins finds the entries that are one machine under two names, in the order of the later of each pair.
//
// Physical cards are proof. Virtual ones, which clones may share, and an address, which machines behind NAT do, each need a second sign.
func FindTwins(machines []*Machine) []Twin {
	var twins []Twin
	consider := func(i, j int, onlyThese bool) {
		if evidence := twinEvidence(machines[i], machines[j], onlyThese); evidence != "" {
			twins = append(twins, Twin{min(i, j), max(i, j), evidence})
		}
	}
	for _, sharers := range cardSharers(machines) {
		for at, i := range sharers {
			for _, j := range sharers[:at] {
				consider(i, j, len(sharers) == 2)
			}
		}
	}
	var byName map[string]int
	for i, m := range machines {
		label, qualified := HostLabel(m.Name)
		if !qualified {
			continue
		}
		if byName == nil {
			byName = make(map[string]int, len(machines))
			for j, other := range machines {
				byName[NameKey(other.Name)] = j
			}
		}
		if j, found := byName[NameKey(label)]; found {
			consider(i, j, false)
		}
	}
	order := func(a, b Twin) int { return cmp.Or(a.Later-b.Later, a.Earlier-b.Earlier) }
	slices.SortStableFunc(twins, order)
	return slices.CompactFunc(twins, func(a, b Twin) bool { return order(a, b) == 0 })
}

// cardSharers lists, for each MAC address that a few machines have, their indexes.
func cardSharers(machines []*Machine) (groups [][]int) {
	type card struct {
		mac     MAC
		machine int
	}
	var cards []card
	var macs []MAC
	for i, m := range machines {
		macs = m.MACsIn(macs)
		for _, mac := range macs {
			cards = append(cards, card{mac, i})
		}
	}
	slices.SortFunc(cards, func(a, b card) int { return cmp.Compare(a.mac, b.mac) })
	for start, end := 0, 0; start < len(cards); start = end {
		for end < len(cards) && cards[end].mac == cards[start].mac {
			end++
		}
		if count := end - start; count < 2 || count > MaxSharers {
			continue
		}
		var group []int
		for _, c := range cards[start:end] {
			group = append(group, c.machine)
		}
		groups = append(groups, group)
	}
	return groups
}

// twinEvidence is empty unless two entries are one machine. onlyThese says that they share a card that no other entry has.
func twinEvidence(a, b *Machine, onlyThese bool) string {
	// A source knows its machines apart by their ids, and an LXD member is linked to its host, not merged with it.
	if a.Controlled() && b.Controlled() || a.Capacity != nil || b.Capacity != nil || a.Arch != "" && b.Arch != "" && a.Arch != b.Arch {
		return ""
	}
	sameAddress := a.reachedAt(b.Address) || b.reachedAt(a.Address)
	sameHostName := isLabelOf(a.Name, b.Name) || isLabelOf(b.Name, a.Name)
	otherAddress := a.Address != "" && b.Address != "" && !sameAddress
	switch cards := CompareCards(a, b); {
	case cards == SamePhysical:
		return "network cards"
	case cards == SameVirtual && sameAddress:
		return "network cards and address"
	case cards == SameVirtual && sameHostName:
		return "network cards and host name"
	case cards == SameVirtual && onlyThese && !otherAddress && a.SourceName() != b.SourceName():
		return "network cards"
	case cards == UnknownCards && sameAddress && sameHostName:
		return "host name and address"
	}
	return ""
}

func (m *Machine) reachedAt(address string) bool {
	return address != "" && (strings.EqualFold(address, m.Address) || strings.EqualFold(address, m.Name))
}

func isLabelOf(short, long string) bool {
	label, qualified := HostLabel(long)
	return qualified && strings.EqualFold(label, short)
}

// Pointers lists the places of some machines, as FindTwins takes them.
func Pointers(machines []Machine) []*Machine {
	pointers := make([]*Machine, len(machines))
	for i := range machines {
		pointers[i] = &machines[i]
	}
	return pointers
}

// Mistake says that the twin's entries may not both be in one list.
func (t Twin) Mistake(machines []Machine) string {
	return machines[t.Later].Label(t.Later) + ": it has the " + t.Evidence + " of " + machines[t.Earlier].Label(t.Earlier) +
		", so they are one machine: keep one entry, or correct the other"
}
