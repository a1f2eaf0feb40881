package page

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/layout"
)

// domain is a failure domain other than a zone.
type domain struct {
	// Key is its selector in lower case, such as rack=az1/r1.
	Key  string               `json:"key"`
	Kind inventory.DomainKind `json:"kind"`
	Noun string               `json:"noun"`
	Name string               `json:"name"`
	// Label stands by itself, and Short on a card or in a column.
	Label string `json:"label"`
	Short string `json:"short"`
	// Unknown is the key of the unknown domain whose machines could be in this one.
	Unknown string `json:"unknown"`

	of    inventory.Domain
	index int
}

func domainKey(d inventory.Domain) string { return strings.ToLower(string(d.Kind) + "=" + d.Path()) }

// addDomains puts a card in its machine's domains.
func (b *board) addDomains(c *card, m *inventory.Machine) {
	kinds := m.Domains.Without(inventory.KindMachine).Kinds()
	// An LXD member that has no failure domain is a zone of its own, and fails as that.
	if physical := m.Domain(inventory.KindMachine); physical.Name != m.Name && !strings.EqualFold(physical.Name, m.Zone) {
		kinds = slices.Insert(kinds, 0, inventory.KindMachine)
	} else if m.Member != "" {
		c.annotate("", "an instance on "+m.Member)
	}
	for _, kind := range kinds {
		d := b.domain(m.Domain(kind))
		c.domains = append(c.domains, d)
		if kind == inventory.KindRack {
			c.rack = d
		}
	}
}

// domain returns one, and adds it if it is missing.
func (b *board) domain(of inventory.Domain) *domain {
	if d := b.domainByKey[of.Key()]; d != nil {
		return d
	}
	d := &domain{
		Key: domainKey(of), Kind: of.Kind, Noun: view.KindNoun(of.Kind), Name: of.Name,
		Label: of.String(), Short: string(of.Kind) + " " + of.Name,
		Unknown: domainKey(inventory.Domain{Kind: of.Kind, Zone: of.Zone}), of: of,
	}
	if of.Kind == inventory.KindMachine {
		d.Short = "on " + of.Name
	}
	if b.domainByKey == nil {
		b.domainByKey = map[inventory.Domain]*domain{}
	}
	b.domainByKey[of.Key()] = d
	return d
}

// arrangeDomains numbers the domains, and groups the cards by rack.
func (b *board) arrangeDomains() {
	if len(b.domainByKey) == 0 {
		return
	}
	b.Domains = slices.SortedFunc(maps.Values(b.domainByKey), func(x, y *domain) int {
		return cmp.Or(inventory.CompareKinds(x.Kind, y.Kind), layout.CompareIDs(x.of.Zone, y.of.Zone), layout.CompareIDs(x.of.Name, y.of.Name))
	})
	for i, d := range b.Domains {
		d.index = i
	}
	for _, z := range b.Zones {
		for _, c := range z.Cards {
			for _, d := range c.domains {
				c.Domains = append(c.Domains, d.index)
			}
		}
		groupByRack(z.Cards)
	}
}

// groupByRack keeps the order within each rack. Racks come in the order of their most urgent cards, and then of their names.
func groupByRack(cards []*card) {
	first := map[*domain]*card{}
	for _, c := range slices.Backward(cards) {
		if c.Mark != markShort {
			first[c.rack] = c
		}
	}
	position := func(c *card) int {
		if c.rack == nil {
			return math.MaxInt
		}
		return c.rack.index
	}
	slices.SortStableFunc(cards, func(x, y *card) int {
		if x.Mark == markShort || y.Mark == markShort {
			return x.Mark.compare(y.Mark)
		}
		return cmp.Or(compareUrgency(first[x.rack], first[y.rack]), cmp.Compare(position(x), position(y)))
	})
}
