package layout_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/layout"
)

func TestALongCycleIsTruncated(t *testing.T) {
	var request provider.Request
	for i := range 50 {
		request.Applications = append(request.Applications, provider.ApplicationRequest{
			Name: "a" + strconv.Itoa(i), Units: 1, To: []provider.Target{{Name: "a" + strconv.Itoa((i+1)%50)}},
		})
	}
	_, err := layout.Expand(&provider.Model{}, request, isMachine)
	if err == nil || !strings.HasSuffix(err.Error(), "a6 to a7 to ... to a49 to a0") {
		t.Errorf("the error is %v", err)
	}
}
