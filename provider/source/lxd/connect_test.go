package lxd

import (
	"reflect"
	"strings"
	"testing"

	"github.com/berth-project/berth/profiles/daemon/lxdtest"
	"github.com/berth-project/berth/provider"
)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func errorHas(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func mustConnect(t *testing.T, config provider.Source) provider.Source {
	t.Helper()
	stored, err := connect(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return stored
}

func TestConnectToASocket(t *testing.T) {
	fake := lxdtest.New(t, lxdtest.Member{})
	equal(t, mustConnect(t, provider.Source{URL: fake.URL, Key: "unused"}),
		provider.Source{URL: fake.URL, Options: map[string]string{ProjectOption: "default", OvercommitOption: "16"}})
	_, err := connect(t.Context(), provider.Source{URL: fake.URL, Options: map[string]string{ProjectOption: "nosuch"}})
	errorHas(t, err, "cannot use LXD's project nosuch")
}

func TestTokenIsTradedForACertificate(t *testing.T) {
	fake := lxdtest.New(t, lxdtest.Member{})
	config := provider.Source{URL: fake.MemberURL("m1"), Key: provider.Secret("Client berth certificate add token:\n" + fake.Token())}
	stored := mustConnect(t, config)
	equal(t, stored.CA, fake.Certificate())
	equal(t, mustConnect(t, stored), stored)

	_, err := connect(t.Context(), config)
	errorHas(t, err, "LXD refused the token")
	fake.RevokeClients()
	_, err = open(t.Context(), stored)
	errorHas(t, err, "does not trust berth's certificate")
}

func TestServerCertificateIsPinned(t *testing.T) {
	fake, other := lxdtest.New(t, lxdtest.Member{}), lxdtest.New(t, lxdtest.Member{})
	token := provider.Secret(fake.Token())
	_, err := connect(t.Context(), provider.Source{URL: other.MemberURL("m1"), Key: token})
	errorHas(t, err, "it was not sent")
	equal(t, other.Writes(), nil)

	stored := mustConnect(t, provider.Source{URL: fake.MemberURL("m1"), Key: token})
	stored.URL = other.MemberURL("m1")
	_, err = open(t.Context(), stored)
	errorHas(t, err, "certificate")
	equal(t, other.Calls(), nil)
}

func TestAnotherMemberIsTried(t *testing.T) {
	fake := lxdtest.NewCluster(t, lxdtest.Member{}, lxdtest.Member{})
	stored := mustConnect(t, provider.Source{URL: fake.MemberURL("m2"), Key: provider.Secret(fake.Token())})
	fake.SetOffline("m2", true)
	machines, _ := list(t, mustOpen(t, stored))
	equal(t, machines["m1"].Unavailable, "")
	equal(t, machines["m2"].Unavailable, "LXD shows it as offline")

	fake.SetOffline("m1", true)
	_, err := open(t.Context(), stored)
	errorHas(t, err, "cannot reach LXD at "+stored.URL)
}

func TestFullURL(t *testing.T) {
	for text, want := range map[string]string{
		"lxd.example\r\n":             "https://lxd.example:8443",
		"HTTPS://lxd.example:443/1.0": "https://lxd.example:443",
		"[fd00::1]":                   "https://[fd00::1]:8443",
		"unix:///run/lxd.socket":      "unix:///run/lxd.socket",
		"UNIX:/run/lxd.socket":        "unix:///run/lxd.socket",
		"http://lxd.example":          "",
		"https://me:pw@lxd.example":   "",
		"/run/lxd.socket":             "",
	} {
		if got, err := fullURL(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

// Each of these is refused before anything is dialled.
func TestBadSettings(t *testing.T) {
	for want, config := range map[string]provider.Source{
		"has no option":          {Options: map[string]string{"projet": "x"}},
		"must be a number":       {Options: map[string]string{OvercommitOption: "NaN"}},
		"no resource pools":      {Pools: []string{"a"}},
		"takes a trust token":    {},
		"not an LXD trust token": {Key: "a:b:c"},
		"to pin":                 {Key: "-----BEGIN CERTIFICATE-----"},
	} {
		config.URL = "lxd.invalid"
		if _, err := connect(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
