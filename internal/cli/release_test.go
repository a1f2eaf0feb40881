package cli_test

import "testing"

func TestAbandonTakesOnlyWhatIsNamed(t *testing.T) {
	s := newSite(t)
	s.run(2, "release --abandon dc1 --yes", "give --all")
	s.run(1, "release --abandon dc1", "this releases the whole model", "nothing was changed")
	s.run(0, "release --abandon a --yes", "abandon-machine")
	s.run(0, "status", "2 hosts")
	s.run(0, "release b --abandon b --yes", "abandon-machine")
	s.run(0, "status", "1 host,")
	s.run(0, "release --abandon dc1 --all --yes", "abandon-machine")
	if held := s.maas.Held("berth"); len(held) != 3 {
		t.Errorf("MAAS holds %v, want all three left as they were", held)
	}
}

func TestAbandoningAMachineThatBerthNeverTook(t *testing.T) {
	s := newSite(t)
	s.run(0, "machines add "+s.write("fleet.yaml", "machines: [{name: spare}]"))
	s.run(0, "add-machine spare")
	s.run(0, "release --abandon spare --yes", "remove-host")
	s.run(0, "status", "3 hosts")
}
