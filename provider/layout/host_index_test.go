package layout

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/berth-project/berth/provider"
)

func TestHostIndexFindsWhatASearchDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		model := new(provider.Model)
		index := IndexHosts(model)
		for range 60 {
			id := strconv.Itoa(r.IntN(30))
			want := slices.IndexFunc(model.Hosts, func(h provider.Host) bool { return h.ID == id })
			if at, found := index.Find(id); found != (want >= 0) || found && at != want {
				t.Fatalf("host %s is at %d, and Find gives %d, %v", id, want, at, found)
			}
			if want < 0 {
				model.Hosts = append(model.Hosts, provider.Host{ID: id})
			}
		}
	}
}
