package snapconfig

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/agent/api"
)

// host is snapd and an agent, and notes what is asked of either.
type host struct {
	options  string
	refusal  error
	settings agent.Settings
	calls    []string
}

func (h *host) snapctl(_ context.Context, args ...string) ([]byte, error) {
	switch {
	case args[0] != "get":
		h.calls = append(h.calls, strings.Join(args, " "))
	case h.options != "":
		return []byte(`{"": ` + h.options + `}`), nil
	}
	return []byte("{}"), nil
}

func (h *host) Join(_ context.Context, token api.Token, change func(*agent.Settings)) (string, error) {
	h.calls = append(h.calls, "join "+token.Servers[0])
	change(&h.settings)
	return "node1", h.refusal
}

func (h *host) Configure(change func(*agent.Settings)) error {
	change(&h.settings)
	return nil
}

func TestOptionsBecomeSettings(t *testing.T) {
	for options, want := range map[string]agent.Settings{
		``: {},
		`{"zone": " az1 ", "name": "db", "tags": "a, b,"}`: {Name: "db", Zone: "az1", Tags: []string{"a", "b"}},
		`{"zone": 1.10, "tags": ["a", 25, "b,c"]}`:         {Zone: "1.10", Tags: []string{"a", "25", "b", "c"}},
	} {
		h := &host{options: options, settings: agent.Settings{Zone: "old", Tags: []string{"old"}}}
		if err := Apply(t.Context(), h.snapctl, h); err != nil || !reflect.DeepEqual(h.settings, want) || h.calls != nil {
			t.Errorf("%s: settings = %+v, calls = %q, error = %v; want %+v", options, h.settings, h.calls, err, want)
		}
	}
}

func TestBadOptionsChangeNothing(t *testing.T) {
	for options, want := range map[string]string{
		`{"zone": "az1", "tokne": "secret"}`: "tokne: no such option",
		`{"zone": "az1", "token": "secret"}`: "this is not a token",
		`{"zone": "az1", "token": ""}`:       "the token is empty",
		`{"zone": {"a": "secret"}}`:          "zone: give one value",
		`{"tags": [["secret"]]}`:             "tags: give words",
		`{"token": "secret`:                  "cannot understand",
	} {
		h := &host{options: options}
		err := Apply(t.Context(), h.snapctl, h)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") || h.calls != nil || h.settings.Zone != "" {
			t.Errorf("%s: error = %v, calls = %q, zone = %q; want only %q", options, err, h.calls, h.settings.Zone, want)
		}
	}
}

func TestATokenJoinsAndIsDropped(t *testing.T) {
	token, err := api.Token{Servers: []string{"berth.example:7441"}, Pin: "pin", Secret: "secret"}.Text()
	if err != nil {
		t.Fatal(err)
	}
	for _, refusal := range []error{nil, errors.New("the token has expired")} {
		h := &host{options: `{"zone": "az1", "token": "` + string(token) + `"}`, refusal: refusal}
		err := Apply(t.Context(), h.snapctl, h)
		if !errors.Is(err, refusal) || h.settings.Zone != "az1" || !reflect.DeepEqual(h.calls, []string{"unset token", "join berth.example:7441"}) {
			t.Errorf("error = %v, zone = %q, calls = %q; want error %v", err, h.settings.Zone, h.calls, refusal)
		}
	}
}

func TestSettingsBecomeOptions(t *testing.T) {
	h := new(host)
	err := Record(t.Context(), h.snapctl, agent.Settings{Zone: "1", Tags: []string{"a", "b"}})
	if want := []string{"set -s name! zone=1 tags=a,b"}; err != nil || !reflect.DeepEqual(h.calls, want) {
		t.Errorf("calls = %q, error = %v; want %q", h.calls, err, want)
	}
}

func TestOptionsKeepTheSettingsOfANewerAgent(t *testing.T) {
	const newer = `{"rack":"r1"}`
	h := &host{options: `{"zone": "az1"}`, settings: agent.Settings{Unknown: []byte(newer)}}
	if err := Apply(t.Context(), h.snapctl, h); err != nil || h.settings.Zone != "az1" || string(h.settings.Unknown) != newer {
		t.Errorf("settings = %+v, error = %v", h.settings, err)
	}
}
