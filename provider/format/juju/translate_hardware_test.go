package juju

import (
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

func TestHardwareAndPoolTagsAreLeftOut(t *testing.T) {
	model := &provider.Model{Applications: []provider.Application{{
		Name: "osd", Kept: provider.Kept{"charm": []byte(`"ceph-osd"`)},
		Constraints: constraints.MustParse("mem=8G disks=2:ssd gpus=1 sriov=8"),
		Storage:     map[string]provider.Storage{"data": {Pool: "fast", Count: 2, Tags: "ssd"}},
	}}}
	text, notices, err := Bundle(model, nil)
	if err != nil || !strings.Contains(string(text), "constraints: mem=8G\n") || !strings.Contains(string(text), "data: fast,2\n") {
		t.Errorf("got %v and\n%s", err, text)
	}
	if !strings.Contains(strings.Join(notices, "\n"), "juju create-storage-pool fast maas tags=ssd") {
		t.Errorf("the notices are %q", notices)
	}
	if model.Applications[0].Storage["data"].Tags == "" {
		t.Error("the model has lost its tags")
	}
}
