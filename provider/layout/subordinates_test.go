package layout_test

import (
	"encoding/json/jsontext"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/layout"
)

func TestSubordinatesGetNoMachine(t *testing.T) {
	request := func(name, charm string, units int, wants string) provider.Request {
		kept := provider.Kept{"charm": jsontext.Value(strconv.Quote(charm))}
		return provider.Request{Applications: []provider.ApplicationRequest{{Name: name, Kept: kept, Units: units, Constraints: constraints.MustParse(wants)}}}
	}
	draft, err := layout.Expand(&provider.Model{}, request("time", "ubuntu", 1, ""), nil)
	if err != nil {
		t.Fatal(err)
	}
	for i, c := range []struct {
		model   *provider.Model
		request provider.Request
		want    string
	}{
		{&provider.Model{}, request("time", "cs:ntp-41", 1, ""), "Juju refuses units"},
		{&provider.Model{}, request("time", "ntp", 0, "mem=1G"), "Juju refuses constraints"},
		{&provider.Model{}, request("time", "ntp", 0, "arch=arm64"), "<nil>"},
		{&provider.Model{}, request("ntp", "ubuntu", 1, ""), "<nil>"},
		{draft.Model, request("time", "ntp", 1, ""), "<nil>"},
		{draft.Model, request("time", "ntp", 2, ""), "Juju refuses units"},
	} {
		if _, err := layout.Expand(c.model, c.request, nil); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("case %d: got %v, want %q", i, err, c.want)
		}
	}
}
