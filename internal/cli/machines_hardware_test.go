package cli

import (
	"io"
	"reflect"
	"testing"

	"github.com/spf13/pflag"

	"github.com/berth-project/berth/inventory"
)

func TestHardwareFlags(t *testing.T) {
	parse := func(args ...string) (set inventory.HardwareOverrides, err error) {
		flags := pflag.NewFlagSet("set", pflag.ContinueOnError)
		flags.SetOutput(io.Discard)
		addHardwareFlags(flags, &set)
		err = flags.Parse(args)
		return set, err
	}
	got, err := parse("--disks=2x4T:hdd:bulk", "--gpus=0", "--nics=eno1:25G:64", "--huge-pages=16G:1G")
	disk := inventory.Disk{Size: 4 * inventory.TiB, Kind: inventory.HDD, Tags: []string{"bulk"}}
	want := inventory.HardwareOverrides{
		Disks: &[]inventory.Disk{disk, disk}, GPUs: &[]inventory.GPU{},
		NICs:      &[]inventory.NIC{{Name: "eno1", SpeedMbps: 25000, MaxVFs: 64}},
		HugePages: &[]inventory.HugePages{{PageKiB: 1 << 20, Total: 16 * inventory.GiB}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, arg := range []string{"--disks=2:ssd", "--nics=eno1", "--huge-pages=16G", "--cores=-1"} {
		if _, err := parse(arg); err == nil {
			t.Errorf("%s is accepted", arg)
		}
	}
}
