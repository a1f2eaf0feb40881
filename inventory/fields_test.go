package inventory

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestAFieldNeedsItsTags(t *testing.T) {
	for tag, want := range map[reflect.StructTag]string{
		`from:"self" check:"name"`:              "json tag",
		`json:"rack" check:"name"`:              `from:"self", from:"source" or`,
		`json:"rack" from:"agent" check:"name"`: `from:"self", from:"source" or`,
		`json:"rack" from:"self"`:               `check tag is ""`,
		`json:"rack" from:"self" check:"rack"`:  `check tag is "rack"`,
		`json:"rack" from:"self" check:"cpus"`:  "does not fit a string",
	} {
		declared := reflect.StructField{Name: "Rack", Type: reflect.TypeFor[string](), Tag: tag, Index: []int{0}}
		if _, err := readField(declared, true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", tag, err, want)
		}
	}
}

func TestEveryTextIsValidated(t *testing.T) {
	for _, field := range machineFields {
		m := Machine{Name: "a"}
		value := reflect.ValueOf(&m).Elem().Field(field.Index)
		if value.Kind() != reflect.String {
			continue
		}
		value.SetString("x\x1b")
		if err := Validate([]Machine{m}); err == nil || !strings.Contains(err.Error(), field.Key+` "x\x1b" has a control character`) {
			t.Errorf("%s: got %v", field.Key, err)
		}
	}
}

func TestAMachineCannotReportWhatIsForOthersToSay(t *testing.T) {
	own := Machine{Name: "a", Cores: 4, Zone: "az1", Tags: []string{"nvme"}, InUse: "a Juju agent", LXD: &LXD{ID: "1"}}
	claimed := own
	claimed.Pool = "gold"
	claimed.Spaces = []string{"oam"}
	claimed.SSHUser = "root"
	claimed.Source = "maas"
	claimed.InstanceID = "abc123"
	claimed.Unavailable = "broken"
	claimed.Cordoned = true
	claimed.Model = "prod"
	claimed.Capacity = &Capacity{Cores: 1}
	claimed.Member = "node01"
	if got := claimed.SelfReported(); !reflect.DeepEqual(got, own) {
		t.Errorf("got %+v, want %+v", got, own)
	}
}

func TestPartsAreValidated(t *testing.T) {
	for want, m := range map[string]Machine{
		`lxd "\n" has a control`:           {LXD: &LXD{Pools: []string{"\n"}}},
		`lxd has over 4096 pools`:          {LXD: &LXD{Pools: slices.Repeat([]string{"\n"}, MaxListLength+1)}},
		`a GPU's vendor "\x7f" has a`:      {GPUs: []GPU{{Vendor: "\x7f"}}},
		`a NIC's speed-mbps is -1`:         {NICs: []NIC{{SpeedMbps: -1}}},
		`mem-usable-kib is 2P, over the l`: {MemUsableKiB: 2 << 40},
	} {
		m.Name = "a"
		if err := Validate([]Machine{m}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
