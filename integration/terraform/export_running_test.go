//go:build integration && linux

package terraform_test

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/integration/terraform/standin/world"
	"github.com/berth-project/berth/provider/store/storetest"
)

// jujuStatus is read apart from berth, so that the stand-in has what Juju said and not what berth made of it.
type jujuStatus struct {
	Model        struct{ Type string }
	Machines     map[string]statusMachine
	Applications map[string]statusApplication
	Remotes      map[string]struct {
		URL       string
		Relations map[string][]any
	} `yaml:"application-endpoints"`
}

type statusBase struct {
	Series string
	Base   struct{ Name, Channel string }
}

func (b statusBase) String() string {
	if b.Base.Name != "" {
		return b.Base.Name + "@" + b.Base.Channel
	}
	return map[string]string{"bionic": "ubuntu@18.04", "focal": "ubuntu@20.04", "jammy": "ubuntu@22.04"}[b.Series]
}

type statusMachine struct {
	OS          statusBase `yaml:",inline"`
	Instance    string     `yaml:"instance-id"`
	Constraints string
	Containers  map[string]statusMachine
}

type statusApplication struct {
	OS            statusBase `yaml:",inline"`
	Charm         string
	Channel       string   `yaml:"charm-channel"`
	Revision      int64    `yaml:"charm-rev"`
	SubordinateTo []string `yaml:"subordinate-to"`
	Exposed       bool
	Bindings      map[string]string `yaml:"endpoint-bindings"`
	Units         map[string]struct{ Machine string }
	Relations     map[string][]any
}

// worldOf makes the model that a status shows. It adds options, constraints, trust and annotations, which a status hides.
func worldOf(t *testing.T, file string) *world.World {
	text, err := os.ReadFile(file)
	storetest.Check(t, err)
	var status jujuStatus
	storetest.Check(t, yaml.Unmarshal(text, &status))
	w := &world.World{
		Kubernetes: status.Model.Type == "caas", Machines: map[string]*world.Machine{}, Applications: map[string]*world.Application{},
		Remotes: map[string]string{}, Next: map[string]int{"": 1000},
	}
	var add func(map[string]statusMachine)
	add = func(machines map[string]statusMachine) {
		for id, m := range machines {
			w.Machines[id] = &world.Machine{Instance: m.Instance, Base: m.OS.String(), Constraints: m.Constraints, Annotations: map[string]string{"owner": "ops"}}
			add(m.Containers)
		}
	}
	add(status.Machines)
	relations := map[string]map[string][]any{}
	for name, a := range status.Applications {
		app := &world.Application{
			Charm: regexp.MustCompile(`-\d+$`).ReplaceAllString(path.Base(a.Charm[strings.Index(a.Charm, ":")+1:]), ""), Channel: a.Channel, Revision: a.Revision,
			Base: a.OS.String(), Bindings: a.Bindings, Trust: true, Config: map[string]string{"hidden": "kept"}, Units: map[string]string{},
		}
		for unit, u := range a.Units {
			app.Units[unit], app.Constraints = u.Machine, "arch=amd64 mem=2048M"
		}
		if a.Exposed {
			app.Exposure = &[3]string{"", "", "10.0.0.0/8"}
		}
		if len(a.SubordinateTo) > 0 {
			w.Subordinates = append(w.Subordinates, name)
		}
		w.Applications[name], relations[name], w.Next[name+"/"] = app, a.Relations, 1000
	}
	for name, remote := range status.Remotes {
		w.Remotes[name], relations[name] = remote.URL, remote.Relations
	}
	w.Relations = pairEnds(relations)
	return w
}

// pairEnds joins the ends that each application lists. A status does not say which is the provider, so a hash decides.
func pairEnds(listed map[string]map[string][]any) (relations [][2]string) {
	ends := map[[3]string][]string{} // by the two applications and the interface, the first one's endpoints
	for name, endpoints := range listed {
		for _, endpoint := range slices.Sorted(maps.Keys(endpoints)) {
			for _, other := range endpoints[endpoint] {
				key := [3]string{name, fmt.Sprint(other)}
				if fields, detailed := other.(map[string]any); detailed {
					key = [3]string{name, fmt.Sprint(fields["related-application"]), fmt.Sprint(fields["interface"])}
				}
				ends[key] = append(ends[key], name+":"+endpoint)
			}
		}
	}
	for key, ours := range ends {
		theirs := ends[[3]string{key[1], key[0], key[2]}]
		if key[0] >= key[1] || len(theirs) == 0 {
			continue
		}
		for i := range max(len(ours), len(theirs)) {
			r := [2]string{ours[i%len(ours)], theirs[i%len(theirs)]}
			if crc32.ChecksumIEEE([]byte(r[0]+r[1]))%2 == 0 {
				r = [2]string{r[1], r[0]}
			}
			relations = append(relations, r)
		}
	}
	slices.SortFunc(relations, func(a, b [2]string) int { return cmp.Compare(a[0]+" "+a[1], b[0]+" "+b[1]) })
	return relations
}

// relationsTable writes what juju status --relations prints, and returns its path.
func relationsTable(t *testing.T, w *world.World) string {
	table := "Model  Controller\nprod   maas\n\nIntegration provider  Requirer  Interface  Type  Message\nany:peers  any:peers  any  peer\n"
	for _, r := range w.Relations {
		table += r[0] + "  " + r[1] + "  any  regular\n"
	}
	return rig.File(t, table)
}

func TestExportOfRealStatuses(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(rig.Corpus(t, "juju/status"), "*-*"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found no status: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			j := localSite(t).withJuju(worldOf(t, file))
			before := j.world()
			j.berth("", "import", file)
			notices := j.export("--relations", relationsTable(t, before))
			counts := map[string]int{}
			for address, action := range planActions(t, j.tf) {
				counts[action+" "+strings.Split(address, ".")[0]]++
			}
			want := map[string]int{"import juju_machine": len(before.Machines), "import juju_integration": len(before.Relations)}
			for name := range before.Applications {
				if !namedAsLeftOut(notices, "the applications ", name) {
					want["import juju_application"]++
				}
			}
			maps.DeleteFunc(want, func(_ string, n int) bool { return n == 0 })
			storetest.Equal(t, counts, want)
			j.tf.Must("apply", "saved")
			planIsEmpty(j.tf)
			storetest.Equal(t, j.world(), before)
		})
	}
}

func TestExportOfARunningModelThatGrows(t *testing.T) {
	t.Parallel()
	file := rig.Corpus(t, "juju/status/lxd-kafka-3.1.json")
	s := localSite(t)
	w := worldOf(t, file)
	w.Hardware = s.stockMAAS(1, []string{"az1"}, "spaces: [alpha]")
	j := s.withJuju(w)
	s.berth("", "import", file)
	s.berth(fmt.Sprintf("applications: {kafka: {num_units: %d}}", len(w.Applications["kafka"].Units)+1), "reserve", "-")
	mentions(t, j.export(), "does not say which end that is", "--relations FILE")
	j.export("--relations", relationsTable(t, w))
	j.settle()
	after := j.world()
	storetest.Equal(t, after.Applications["kafka"].Units["kafka/1000"], "1000")
	storetest.Equal(t, after.Applications["kafka"].Config, w.Applications["kafka"].Config)
	storetest.Equal(t, len(after.Destroyed), 0)
}
