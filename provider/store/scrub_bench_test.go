package store

import (
	"fmt"
	"testing"

	"github.com/berth-project/berth/provider"
)

// BenchmarkScrub times what follows a removed secret, beside a model of 10,000 hosts, and the commit that removes it.
func BenchmarkScrub(b *testing.B) {
	s, err := Open(b.Context(), b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	model := &provider.Model{Name: "large"}
	for i := range 10_000 {
		model.Hosts = append(model.Hosts, provider.Host{ID: fmt.Sprint(i), Machine: fmt.Sprint("machine", i)})
		model.Units = append(model.Units, provider.Unit{Name: fmt.Sprint("app/", i)})
	}
	if err := s.Update(b.Context(), func(tx *Tx) error { return tx.PutModel(model) }); err != nil {
		b.Fatal(err)
	}
	serial := 0
	replaceKey := func() error {
		serial++
		return s.Update(b.Context(), func(tx *Tx) error {
			return tx.PutSource(provider.Source{Name: "maas", Key: provider.Secret(fmt.Sprint(serial))})
		})
	}
	for name, work := range map[string]func() error{"commit": replaceKey, "scrub": s.scrubber.scrub} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := work(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
