package health

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
)

var testKinds = []inventory.DomainKind{inventory.KindMachine, inventory.KindRack, "power", "switch"}

// withRandomDomains gives the hosts domains that nest or cross, in either letter case, and leaves some unknown.
func (c *cloud) withRandomDomains(r *rand.Rand) *cloud {
	for i := range c.plan.Hosts {
		domains := inventory.Domains{}
		for _, kind := range testKinds {
			if r.IntN(6) > 0 {
				domains[kind] = []string{"d", "D"}[r.IntN(2)] + strconv.Itoa(r.IntN(2))
			}
		}
		c.plan.Hosts[i].Domains = domains
	}
	return c
}

// hostsIn lists the hosts that fail with the subject of a risk.
func (c *cloud) hostsIn(place provider.Risk) (ids []string) {
	for _, h := range c.plan.Hosts {
		if h.ID == place.Host || h.Zone == place.Zone || place.Domain.Known() && h.Domain(place.Domain.Kind).Key() == place.Domain.Key() {
			ids = append(ids, h.ID)
		}
	}
	return ids
}

func TestDomainRisksAgreeWithFailingEachDomain(t *testing.T) {
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 1))
		c := randomCloud(r).withRandomDomains(r)
		Judge(&c.plan, c.reports)
		risks := RisksAhead(&c.plan)
		for _, app := range []string{"a", "b"} {
			now, _ := c.lossIf(app, func(provider.Unit) bool { return false })
			for _, h := range c.plan.Hosts {
				for _, kind := range testKinds {
					domain := h.Domain(kind)
					failing := c.hostsIn(provider.Risk{Domain: domain})
					loss, lost := c.lossIf(app, func(u provider.Unit) bool { return slices.Contains(failing, u.Host) })
					isIt := func(r provider.Risk) bool { return r.Application == app && r.Domain.Key() == domain.Key() }
					states := func(r provider.Risk) bool {
						outside := func(id string) bool { return !slices.Contains(failing, id) }
						return r.Application == app && r.Loses == loss && !slices.ContainsFunc(c.hostsIn(r), outside)
					}
					switch {
					case loss != now && !slices.ContainsFunc(risks, states):
						t.Fatalf("seed %d: %s takes %q of %s, and no risk says so: %+v", seed, domain, loss, app, risks)
					case slices.ContainsFunc(risks, func(r provider.Risk) bool { return isIt(r) && (loss == now || r.Loses != loss || r.Lost != lost) }):
						t.Fatalf("seed %d: the risk of %s to %s is false: %+v", seed, domain, app, risks)
					}
				}
			}
		}
		c.checkDomainCounts(t, seed)
	}
}

func (c *cloud) checkDomainCounts(t *testing.T, seed uint64) {
	for _, spread := range c.plan.DomainSpreads {
		want := map[inventory.Domain][2]int{}
		for _, u := range c.plan.Units {
			if u.Application() != spread.Application {
				continue
			}
			host, _ := strconv.Atoi(u.Host)
			domain := c.plan.Hosts[host].Domain(spread.Kind).Key()
			if !domain.Known() {
				domain.Zone = ""
			}
			count := want[domain]
			if c.lost[u.Name] {
				count[1]++
			} else {
				count[0]++
			}
			want[domain] = count
		}
		for _, got := range spread.Domains {
			key := inventory.Domain{Kind: spread.Kind, Name: got.Name, Zone: got.Zone}.Key()
			if len(want) != len(spread.Domains) || want[key] != [2]int{got.Units, got.Down} {
				t.Fatalf("seed %d: got %+v, want %v", seed, spread, want)
			}
		}
		isUnknown := slices.ContainsFunc(c.plan.Verdict.Unknown, func(u provider.UnknownDomains) bool { return u.Kind == spread.Kind })
		if want[inventory.Domain{Kind: spread.Kind}][0] > 0 && !isUnknown {
			t.Fatalf("seed %d: the verdict passes over the unknown domains of %+v", seed, spread)
		}
	}
}

// modelOn has a unit of db on each of some hosts, written as "ZONE KIND=NAME...". The kind member makes a host an LXD instance.
func modelOn(t *testing.T, hosts ...string) *provider.Plan {
	plan := &provider.Plan{Applications: []provider.Application{{Name: "db"}}}
	for i, text := range hosts {
		words := strings.Fields(text)
		domains, err := inventory.ParseDomains(words[1:]...)
		if err != nil {
			t.Fatal(err)
		}
		h := provider.Host{ID: strconv.Itoa(i), Machine: fmt.Sprint("node", i), Zone: words[0], Domains: domains.Without("member")}
		if member := domains["member"]; member != "" {
			h.Guest = &provider.Guest{Member: member}
		}
		plan.Hosts = append(plan.Hosts, h)
		plan.Units = append(plan.Units, provider.Unit{Name: "db/" + h.ID, Host: h.ID, Zone: h.Zone})
	}
	return plan
}

func TestARiskIsStatedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		hosts []string
		want  string
	}{
		"one name in three zones is three racks": {[]string{"a rack=r1", "b rack=r1", "c rack=r1"}, ""},
		"a feed crosses zones":                   {[]string{"a power=p", "b power=P", "c power=q"}, "power p"},
		"a rack says more than its zone":         {[]string{"a rack=r1", "a rack=r1", "b rack=r1"}, "a, rack r1 of a"},
		"a feed says no more than its zone":      {[]string{"a power=p", "a power=p", "b power=q"}, "a"},
		"a rack says no more than its member":    {[]string{"a rack=r1 member=m", "a rack=r1 member=m", "b rack=r1 member=n"}, "a, machine m"},
		"a wider domain takes more":              {[]string{"a rack=r1 member=m", "a rack=r1 member=m", "a rack=r1 member=n"}, "a, machine m, rack r1 of a"},
		"a member that is its zone":              {[]string{"m member=m", "m member=m", "a member=n"}, "m"},
		"two kinds with the same hosts":          {[]string{"a power=p row=1", "b power=p row=1", "c power=q row=2"}, "power p"},
		"the host of two VMs":                    {[]string{"a machine=kvm1", "b machine=kvm1", "c"}, "machine kvm1"},
		"a VM and its host":                      {[]string{"a", "b machine=node0", "c"}, "machine node0"},
		"a single unit":                          {[]string{"a rack=r1 power=p member=m"}, "a, 0"},
	} {
		plan := modelOn(t, c.hosts...)
		Conclude(plan)
		var got []string
		for _, r := range slices.Concat(plan.Risks, plan.DomainRisks) {
			got = append(got, r.Zone+r.Host+strings.TrimSpace(r.Domain.String()))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnUnmetPolicyFailsTheVerdict(t *testing.T) {
	plan := modelOn(t, "a rack=r1", "a rack=r1")
	plan.Unmet = []provider.Policy{
		{Application: "db", Spreads: map[inventory.DomainKind]provider.Spread{inventory.KindRack: provider.SpreadDistinct}},
		{Application: "db", ApartFrom: &provider.Separation{Kind: inventory.KindRack, Application: "web"}},
	}
	Conclude(plan)
	if plan.Verdict.OK || !slices.Equal(plan.Verdict.Unmet, []string{"db"}) {
		t.Errorf("the verdict is %+v", plan.Verdict)
	}
}
