//go:build integration

package html_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// lookalikes has names of which one is the start of another. Host N is on machine nN, with unit osd/N.
func lookalikes(t *testing.T) (bundle, fleet, mapping string) {
	fleet, bundle = "machines:\n", "machines:\n"
	var hosts, pairs []string
	for i := range 15 {
		fleet += fmt.Sprintf("- {name: n%d, zone: %s, rack: %s, cores: %d, mem: 64G, arch: amd64, address: 10.0.0.%[1]d, tags: [in-az1]}\n",
			i, []string{"az1", "AZ10", "az2"}[i/5], []string{"r1", "r10"}[min(i%5, 1)], []int{4, 64}[min(i, 1)])
		bundle += fmt.Sprintf("  %d: {}\n", i)
		hosts, pairs = append(hosts, fmt.Sprint(i)), append(pairs, fmt.Sprintf("%d=n%[1]d", i))
	}
	bundle += "applications:\n  osd: {num_units: 15, to: [" + strings.Join(hosts, ", ") + "]}\n" +
		`  osd-proxy: {num_units: 3, to: ["lxd:14", "lxd:14", "lxd:4"]}` + "\n" + `  web: {num_units: 1, to: ["lxd:14"]}`
	return file(t, bundle), file(t, fleet), "--map-machines=" + strings.Join(pairs, ",")
}

func TestSearchByName(t *testing.T) {
	bundle, fleet, mapping := lookalikes(t)
	b := newBrowser(t)
	b.open(draw(t, "plan", bundle, "--fleet", fleet, mapping), "")
	for query, want := range map[string]string{
		"host 4": "n4", "HOST=4": "n4", "4": "n4", "machine 4": "n4", "host 1": "n1", "host=1,2": "n1 n2", "host 99": "", "4/lxd/0": "n4",
		"osd/1": "n1", "unit=osd/1": "n1", "unit osd/1": "n1", "osd-proxy/2": "n4", "proxy/2": "n4", "sd/1": "n1", "osd/1*": "n1 n10 n11 n12 n13 n14",
		"n1": "n1", "machine=N1": "n1", "machine=n1*4": "n14", "10.0.0.1": "n1", "4 cores": "n0",
		"az1": "n0 n1 n2 n3 n4", "az10": "n5 n6 n7 n8 n9", "zone az10": "n5 n6 n7 n8 n9", "zone=az10": "n5 n6 n7 n8 n9", "zone=az": "",
		"rack r1": "n0 n10 n5", "rack=r1": "n0 n10 n5", "rack=az2/r1": "n10", "az2/r1": "n10", "rack az2/r1": "n10",
		"app=osd-proxy": "n14 n4", "prox": "n14 n4", "prox az1": "n4", "host 4 mem=64G": "n4", "host 4 mem=65G": "",
	} {
		if got := b.find(query); got != want {
			t.Errorf("%s finds %q, want %q", query, got, want)
		}
	}

	b.find("n1")
	b.want("#hint, .zone header p", "Only exact matches for n1 are shown. Show 5 more with a partial match|1 of 5 machines · 1 unit")
	b.click("#hint button")
	b.want("#shown", "6 of 15 machines")

	// What was asked for comes first on its card.
	b.find("web/0")
	b.want(".found, .container code", "web/0|14/lxd/2|14/lxd/0|14/lxd/1")
}

func TestAShortNameIsNotTakenForALongerOne(t *testing.T) {
	bundle, fleet, mapping := lookalikes(t)
	state := "--state=" + t.TempDir()
	berth(t, 0, state, "machines", "add", fleet)
	berth(t, 0, state, "reserve", bundle, mapping)
	b := newBrowser(t)
	b.open(drawHere(t, state, "machines", "--constraints=zones=az2"), "")
	for _, query := range []string{"osd/1", "host 1", "10.0.0.1", "4 cores", "4/lxd/0"} {
		if got := b.find(query); got != "" {
			t.Errorf("%s is not on the page, but finds %s", query, got)
		}
	}

	// With two models, a link may leave out the model of an application that only one has.
	berth(t, 0, state, "machines", "add", file(t, "machines: [{name: other}]"))
	berth(t, 0, state, "reserve", "--model=test", file(t, "applications: {db: {num_units: 1}}"))
	b.open(drawHere(t, state, "machines"), "#app=db")
	b.want("#chosen strong, .about", "test:db|model test")
	b.follow("#find=host+0+model+test")
	b.want(".card h3", "other")

	b.open(drawHere(t, state, "waves", "n*"), "")
	if got := b.find("wave 1"); got == "" || strings.Contains(got, " ") {
		t.Errorf("each of 15 waves has one machine, but wave 1 finds %q", got)
	}
}

// variedFleet has few enough machines for all to be drawn. Any fact may be unknown.
func variedFleet(r *rand.Rand) (fleet []inventory.Machine) {
	words := func() []string { return pick(r, nil, []string{}, []string{"a"}, []string{"A", "b"}, []string{"ab"}) }
	size := func() inventory.Size {
		return pick(r, 0, 103, 1536, 64*inventory.GiB-1, 64*inventory.GiB, 2*inventory.TiB)
	}
	for i := range 24 {
		fleet = append(fleet, inventory.Machine{
			Name: fmt.Sprint("Node", i), Zone: pick(r, "", "az1", "AZ10", "west 1"), Cores: pick(r, 0, 2, 4, 64), Mem: size(), RootDisk: size(),
			Arch: pick(r, "", inventory.AMD64, inventory.ARM64, inventory.PPC64EL, inventory.PPC64, inventory.I386, inventory.ARMHF),
			Tags: words(), Spaces: words(), Features: words(), Pool: pick(r, "", "default", "Lab"), Platform: pick(r, "", inventory.Metal, inventory.VM),
			Disks: pick(r, nil, []inventory.Size{}, []inventory.Size{1024}, []inventory.Size{1024, 2048}),
			GPUs:  pick(r, nil, []inventory.GPU{{Vendor: "10de"}}),
		})
	}
	return fleet
}

// constraintWords has, for each key that the page answers, values on and beside each boundary, and some that are mistakes.
func constraintWords() (words []string) {
	const (
		sizes  = "|0|0.1G|104|1.5g|65535|64G|64GB|64GiB|64gi|65537M|2T|.5T|1P|64K|-1|1e3|G"
		counts = "|0|1|2|2.5|4|4.|5|64|x|-1|0x4"
		lists  = "|,|a|A|b|a,b|a, b|^a|a,^b|^a,^ab|^|a^b|a,mem=1"
	)
	for keys, values := range map[string]string{
		"mem MEM root-disk root_disk max-mem max-root-disk": sizes,
		"mem-in root-disk-in":                               sizes + "|64G,2T|1536,x",
		"cores cpu cpu-cores max-cores":                     counts,
		"cores-in":                                          counts + "|2,64",
		"disks gpus":                                        "|0|1|2|3",
		"tags maas-tags spaces features":                    lists,
		"arch arch-in":                                      "|amd64|X86_64|x86-64|x64|amd64/generic|aarch64|ppc64|ppc64le|i686|arm|armv7l|s390x|riscv64|sparc|amd64,arm64|^amd64",
		"zones ec2-zone":                                    `|az1|az10|AZ1,default|west\ 1|az|^az1|'az1'`,
		"pool":                                              "|default|lab|la|lab,default",
		"platform":                                          "|metal|VM|lpar|cloud",
		"maas-name":                                         "|node1|Node|node1,node2",
	} {
		for key := range strings.FieldsSeq(keys) {
			for value := range strings.SplitSeq(values, "|") {
				words = append(words, key+"="+value)
			}
		}
	}
	slices.Sort(words)
	return words
}

func TestConstraintsMeanWhatTheyDoToBerth(t *testing.T) {
	r, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	p, b := openState(t, dir), newBrowser(t)
	_, err := p.AddMachines(t.Context(), variedFleet(r))
	must(t, err)
	b.open(drawHere(t, "--state="+dir, "machines"), "")

	queries := append(constraintWords(), "mem=1536 max-mem=64G", "tags=a, b cores=2", "zones=az1,az10 arch-in=amd64,arm64 spaces=^b")
	// One call asks them all, since a frame for each would take most of the package's time.
	answers := strings.Split(b.eval(b.quote(strings.Join(queries, "\n"))+`.split("\n").map((query) => {
		const box = document.querySelector("#find");
		box.value = query;
		box.dispatchEvent(new Event("input"));
		return box.ariaInvalid === "true" ? "refused" : [...document.querySelectorAll(".card h3")].map((name) => name.textContent).sort().join(" ");
	}).join("|")`), "|")
	partial := 0
	for i, query := range queries {
		want := "refused"
		if value, err := constraints.Parse(query); err == nil {
			list, err := p.Machines(t.Context(), provider.MachineQuery{Constraints: value})
			must(t, err)
			var names []string
			for _, m := range list.Machines {
				names = append(names, m.Name)
			}
			slices.Sort(names)
			want = strings.Join(names, " ")
			if len(names) > 0 && len(names) < 24 {
				partial++
			}
		}
		if answers[i] != want {
			t.Errorf("%s finds %q on the page, and %q in berth", query, answers[i], want)
		}
	}
	if partial < len(queries)/3 {
		t.Errorf("only %d of %d queries match some machines and not all, which is too few to tell", partial, len(queries))
	}

	for _, query := range []string{"gpus=1:a100", "disks=2x4t", "nic-speed=25g", "os=ubuntu", "virt-type=kvm", "memory=4g"} {
		b.find(query + " cores=2")
		b.want("#hint, .card, .empty", "This page cannot answer "+query+". If it is a constraint, run: berth machines --constraints '"+query+"'")
	}
	for _, query := range []string{"mem>=4G", "mem>4G", "mem = 4G"} {
		b.find(query)
		b.want("#hint, .card", "Write key=value, with no spaces. mem=64G means at least 64G, and max-mem=64G at most.")
	}

	b.open(drawHere(t, "machines", "--fleet", file(t, "machines: [{name: a, mem: 8G}, {name: b}, {name: c, tags: [x]}]")), "#find=mem=8G+tags=^x")
	b.want("#hint, .card h3", "Left out: 1 machine whose mem berth does not know.|a")
}
