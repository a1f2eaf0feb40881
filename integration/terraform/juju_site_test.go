//go:build integration && linux

package terraform_test

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/integration/terraform/standin/world"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store/storetest"
)

const modelUUID = "0d2a7c1e-55b3-4f0a-8c47-9e61f3b8a2d4"

var standIns = []rig.TofuProvider{
	{Source: "juju/juju", Version: "2.2.1", Package: "./integration/terraform/standin/juju"},
	{Source: "canonical/maas", Version: "2.4.0", Package: "./integration/terraform/standin/maas"},
}

// jujuSite is a state of berth's, a stand-in for a Juju model, and a working directory for the two.
type jujuSite struct {
	*site
	tf        *rig.Tofu
	worldFile string
}

func (s *site) withJuju(w *world.World) *jujuSite {
	j := &jujuSite{s, rig.NewTofu(s, rig.TofuMirror(s, standIns...)), filepath.Join(s.TempDir(), "world.json")}
	j.tf.Env = append(j.tf.Env, "BERTH_STATE="+s.state, world.Variable+"="+j.worldFile,
		"GOGC=400", // which saves tofu much of its time
		"TF_VAR_model_uuid="+modelUUID, "TF_VAR_ssh_public_key_file=key.pub", "TF_VAR_ssh_private_key_file=key")
	w.UUID = modelUUID
	storetest.Check(s, w.Save(j.worldFile))
	return j
}

func (j *jujuSite) world() *world.World {
	w, err := world.Load(j.worldFile)
	storetest.Check(j, err)
	return w
}

// exportInit is the one tofu init that all exports share, since each needs only Juju's provider.
var exportInit struct {
	sync.Once
	data string
	lock []byte
}

// export writes a configuration into the working directory, checks its form, and returns the notices.
func (j *jujuSite) export(args ...string) string {
	j.Helper()
	got := rig.Run(j, "", "berth", append([]string{"--state", j.state, "export", "--as", "terraform", "--out", j.tf.Dir}, args...)...)
	if got.Code != 0 {
		j.Fatalf("berth export: %+v", got)
	}
	exportInit.Do(func() {
		exportInit.data = filepath.Join(rig.TofuMirror(j), "..", "export-init")
		j.tf.Env = append(j.tf.Env, "TF_DATA_DIR="+exportInit.data)
		j.tf.Must("init")
		exportInit.lock, _ = os.ReadFile(filepath.Join(j.tf.Dir, ".terraform.lock.hcl")) // without it, validate fails
	})
	j.tf.Env = append(j.tf.Env, "TF_DATA_DIR="+exportInit.data)
	j.tf.Write(".terraform.lock.hcl", string(exportInit.lock))
	j.tf.Must("fmt", "-check", "-diff")
	j.tf.Must("validate")
	return got.Stderr
}

// settle applies, and checks that the next plan is empty.
func (j *jujuSite) settle(flags ...string) {
	j.Helper()
	j.tf.Must(append([]string{"apply", "-auto-approve"}, flags...)...)
	planIsEmpty(j.tf, flags...)
}

// refused checks that a plan fails, with some words.
func (j *jujuSite) refused(flags []string, words ...string) {
	j.Helper()
	got := j.tf.Run(append([]string{"plan"}, flags...)...)
	if got.Code != 1 {
		j.Fatalf("the plan was not refused: %+v", got)
	}
	mentions(j, got.Stderr, words...)
}

// stockMAAS adds Ready MAAS machines that have some more keys, and returns them as Juju's cloud has them.
func (s *site) stockMAAS(count int, zones []string, keys string) map[string]world.Hardware {
	hardware := map[string]world.Hardware{}
	fleet := "machines:\n"
	for i := range count {
		id := fmt.Sprintf("sys%03d", i)
		hardware[id] = world.Hardware{Arch: "amd64"}
		fleet += fmt.Sprintf("- {name: node%02d, source: maas, instance-id: %s, arch: amd64, cores: 128, mem: 1T, root-disk: 4T, zone: %s, %s}\n", i, id, zones[i%len(zones)], keys)
	}
	s.berth(fleet, "machines", "add", "-")
	return hardware
}

func (s *site) needs(args ...string) (needs provider.Plan) {
	s.Helper()
	storetest.Check(s, json.Unmarshal([]byte(s.berth("", append([]string{"needs", "--format=json"}, args...)...)), &needs))
	return needs
}

// placesIn describes where units are in terms that berth and Juju share: for each machine and container, the
// machine's instance and the applications there. Numbers are left out, since Juju gives its own.
func placesIn(units map[string]string, instanceOf func(host string) string) (places []string) {
	applications := map[string][]string{}
	for unit, machine := range units {
		applications[machine] = append(applications[machine], path.Dir(unit))
	}
	for machine, names := range applications {
		host, _, inContainer := strings.Cut(machine, "/")
		slices.Sort(names)
		places = append(places, fmt.Sprint(instanceOf(host), map[bool]string{true: "/container"}[inContainer], names))
	}
	slices.Sort(places)
	return places
}

// runsAsPlanned checks Juju's own record of the units against berth's, apart from those that skip accepts.
func (j *jujuSite) runsAsPlanned(model *provider.Model, skip func(provider.Unit) bool) {
	j.Helper()
	w := j.world()
	planned, running, instances := map[string]string{}, map[string]string{}, map[string]string{}
	for _, h := range model.Hosts {
		instances[h.ID] = h.InstanceID + h.Address
	}
	for _, u := range model.Units {
		if skip == nil || !skip(u) {
			planned[u.Name] = max(u.Host, u.Container)
		}
	}
	for _, app := range w.Applications {
		maps.Copy(running, app.Units)
	}
	got := placesIn(running, func(host string) string {
		if m := w.Machines[host]; m != nil {
			return m.Instance
		}
		return ""
	})
	storetest.Equal(j, got, placesIn(planned, func(host string) string { return instances[host] }))
	storetest.Equal(j, len(w.Machines), len(model.Hosts)+len(model.Containers))
}
