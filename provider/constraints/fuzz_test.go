package constraints_test

import (
	"testing"

	"github.com/berth-project/berth/internal/fuzztest"
	"github.com/berth-project/berth/provider/constraints"
)

func FuzzConstraints(f *testing.F) {
	fuzztest.RoundTrip(f, constraints.Parse, constraints.Value.String,
		"arch=x86_64 cpu-cores=4 mem=1.5G root_disk=", `tags=a, ^b spaces=^x,y zones=rack\ 1,az2`, "cpu=1.0 cpu-power=50 features=kvm pool=p",
		"virt-type=virtual-machine container=lxd allocate-public-ip=true os-scheduler-hints=a=b,c=d platform=lpar maas-name=n")
}
