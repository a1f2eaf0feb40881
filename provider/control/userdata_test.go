package control

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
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

// bootScript is what model web would give node0 as it deploys it.
func (s site) bootScript(addresses []string) (string, api.Token) {
	data, err := s.control.JoinUserData(s.Context(), "web", "node0", addresses, "")
	storetest.Check(s, err)
	_, part, _ := strings.Cut(data.Reveal(), "base64")
	part, _, _ = strings.Cut(part, "--")
	script, err := base64.StdEncoding.DecodeString(strings.TrimSpace(part))
	storetest.Check(s, err)
	token, err := api.ParseToken(string(regexp.MustCompile(`berth1_[\w-]+`).Find(script)))
	storetest.Check(s, err)
	return string(script), token
}

func TestADeploymentsTokenEndsWithItsHoldOnTheMachine(t *testing.T) {
	for holder, admitted := range map[string]bool{"web": true, "db": false} {
		s := newSite(t)
		s.advertise("berth.example:7441")
		storetest.Check(t, s.control.db.Update(t.Context(), func(tx *state.Tx) error {
			if err := tx.PutRecords([]inventory.Record{{Reports: []inventory.Machine{{Name: "node0"}}}}); err != nil {
				return err
			}
			return tx.WriteModel(&provider.Model{Name: holder}, &provider.Model{Name: holder, Hosts: []provider.Host{{ID: "0", Machine: "node0"}}})
		}))
		_, token := s.bootScript(nil)
		request := s.request("key", host{name: "node0"}, access.Terms{})
		request.Secret = token.Secret
		results, err := s.control.Join(t.Context(), []JoinRequest{request})
		storetest.Check(t, err)
		storetest.Equal(t, results[0].Refusal == nil, admitted)
	}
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
		script, token := s.bootScript(asked)
		if strings.Contains(script, "127.0.0.1") || !strings.Contains(script, want) {
			t.Errorf("the script should fetch from %s alone", want)
		}
		storetest.Equal(t, token.Servers, []string{want})
	}
}
