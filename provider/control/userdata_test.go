package control

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/internal/state"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/provider/store/storetest"
)

func (s site) advertise(addresses ...string) {
	_, err := s.control.Signer(s.Context(), nil)
	storetest.Check(s, err)
	server := store.Server{Addresses: addresses, Expires: time.Now().Add(time.Hour), Agents: map[inventory.Arch]string{inventory.AMD64: strings.Repeat("0", 64)}}
	storetest.Check(s, s.control.db.Update(s.Context(), func(tx *state.Tx) error { return store.Servers.Put(tx.Tx, "server", server) }))
}

func TestAMachineIsNotSentToLoopback(t *testing.T) {
	s := newSite(t)
	for _, address := range []string{"127.0.0.1:7441", "127.0.1.1:7441", "[::1]:7441", "0.0.0.0:7441", "localhost:7441"} {
		s.advertise(address)
		storetest.Says(t, s.control.CheckJoin(t.Context(), "node0", nil), "berth serve --listen :7441")
		storetest.Check(t, s.control.CheckJoin(t.Context(), "node0", []string{address}))
	}
	storetest.Says(t, s.control.CheckJoin(t.Context(), "node0", []string{"http://berth.example"}), "not a server's address")
}

func TestUserDataHoldsOnlyReachableAddresses(t *testing.T) {
	s := newSite(t)
	s.advertise("127.0.0.1:7441", "berth.example:7441")
	_, err := state.Write(t.Context(), s.control.db, func(tx *state.Tx) (struct{}, error) {
		return struct{}{}, tx.PutRecords([]inventory.Record{{Reports: []inventory.Machine{{Name: "node0"}}}})
	})
	storetest.Check(t, err)
	for want, asked := range map[string][]string{"berth.example:7441": nil, "nat.example:7441": {"nat.example"}} {
		data, err := s.control.JoinUserData(t.Context(), "node0", asked, "")
		storetest.Check(t, err)
		_, part, _ := strings.Cut(data.Reveal(), "base64")
		part, _, _ = strings.Cut(part, "--")
		decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(part))
		storetest.Check(t, err)
		script := string(decoded)
		if strings.Contains(script, "127.0.0.1") || !strings.Contains(script, want) {
			t.Errorf("the script should fetch from %s alone", want)
		}
		token, err := api.ParseToken(regexp.MustCompile(`berth1_[\w-]+`).FindString(script))
		storetest.Check(t, err)
		storetest.Equal(t, token.Servers, []string{want})
	}
}
