package maas_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/source"
	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

const node = "id-node0"

// releaseAsEarlierBerth makes the two calls with which an earlier berth released a machine, and lets the release fail.
func releaseAsEarlierBerth(t *testing.T, fake *maastest.Server, owner string) {
	fake.Edit(node, func(m *maastest.Machine) {
		m.Annotations = map[string]string{"berth-owner": owner}
		m.FailsRelease = true
	})
	form := url.Values{"comment": {"released by berth"}}.Encode()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, fake.URL+"/api/2.0/machines/"+node+"/?op=release", strings.NewReader(form))
	storetest.Check(t, err)
	request.Header = http.Header{"Authorization": {signature()}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response, err := http.DefaultClient.Do(request)
	storetest.Check(t, err)
	storetest.Check(t, response.Body.Close())
	storetest.Equal(t, response.StatusCode, http.StatusOK)
	fake.Edit(node, (*maastest.Machine).Finish)
}

func signature() string {
	key := strings.Split(maastest.Key, ":")
	return fmt.Sprintf(`OAuth oauth_signature_method="PLAINTEXT", oauth_consumer_key="%s", oauth_token="%s", oauth_signature="%%26%s", `+
		`oauth_nonce="once", oauth_timestamp="%d"`, key[0], key[1], key[2], time.Now().Unix())
}

func TestWhatProvesAMachineOurs(t *testing.T) {
	for name, c := range map[string]struct {
		play func(*testing.T, *maastest.Server)
		want source.Status
	}{
		"its agent name":       {func(*testing.T, *maastest.Server) {}, source.Status{Phase: source.Running}},
		"its log, when broken": {func(_ *testing.T, s *maastest.Server) { s.MarkBroken(node) }, source.Status{Phase: source.Stuck}},
		"a long log": {func(_ *testing.T, s *maastest.Server) {
			s.MarkBroken(node)
			s.PadLog(node, 2500)
		}, source.Status{Phase: source.Stuck}},
		"its log, when repaired": {func(_ *testing.T, s *maastest.Server) {
			s.MarkBroken(node)
			s.MarkFixed(node)
		}, source.Status{Phase: source.Running}},
		"its log, when repaired and then rescued by its owner": {func(_ *testing.T, s *maastest.Server) {
			s.MarkBroken(node)
			s.MarkFixed(node)
			s.Rescue(node, "berth")
		}, source.Status{Phase: source.Stuck}},
		"not its log, once another user has rescued it": {func(_ *testing.T, s *maastest.Server) {
			s.MarkBroken(node)
			s.MarkFixed(node)
			s.Rescue(node, "admin")
			s.ExitRescue(node)
			s.Rescue(node, "berth")
		}, source.Status{Phase: source.Lost}},
		"an earlier berth's release": {func(t *testing.T, s *maastest.Server) {
			s.Reinstall(node, "berth", "mark")
			releaseAsEarlierBerth(t, s, "mark")
		}, source.Status{Phase: source.Failed}},
		"not an earlier berth's release for another model": {func(t *testing.T, s *maastest.Server) {
			s.Reinstall(node, "berth", "another")
			releaseAsEarlierBerth(t, s, "another")
		}, source.Status{Phase: source.Lost}},
		"not a stale annotation": {func(t *testing.T, s *maastest.Server) {
			releaseAsEarlierBerth(t, s, "mark")
			s.MarkBroken(node)
			s.MarkFixed(node)
			s.Deploy(node, "berth", "")
			storetest.Equal(t, s.Machine(node).Annotations["berth-owner"], "mark")
		}, source.Status{Phase: source.Lost}},
		"not an agent name without an owner": {func(t *testing.T, s *maastest.Server) {
			s.Set(maastest.Options{Version: "3.5.0"})
			s.Rescue(node, "admin")
			s.MarkBroken(node)
			storetest.Equal(t, s.Machine(node).Agent, "mark")
		}, source.Status{Phase: source.Lost}},
		"nothing, if it is hidden":  {func(_ *testing.T, s *maastest.Server) { s.Transfer(node, "other") }, source.Status{Phase: source.Lost, Hidden: true}},
		"nothing, if it is deleted": {func(_ *testing.T, s *maastest.Server) { s.Remove(node) }, source.Status{Phase: source.Lost, Gone: true}},
	} {
		t.Run(name, func(t *testing.T) {
			fake := maastest.New(t, maastest.Fleet(1)...)
			fake.Set(maastest.Options{Version: "3.6.1"})
			driver, r := open(t, fake.URL), request(node, "")
			_, err := driver.Acquire(t.Context(), r)
			storetest.Check(t, err)
			_, err = driver.Start(t.Context(), r)
			storetest.Check(t, err)
			fake.Edit(node, (*maastest.Machine).Finish)
			c.play(t, fake)
			r.Host.State, r.Host.Owned, r.ReadOnly = provider.Ready, true, true
			seen, err := driver.Observe(t.Context(), []source.Request{r})
			storetest.Check(t, err)
			storetest.Equal(t, source.Status{Phase: seen[0].Phase, Hidden: seen[0].Hidden, Gone: seen[0].Gone}, c.want)
		})
	}
}
