package api_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/berth-project/berth/agent/api"
)

func TestTokens(t *testing.T) {
	want := api.Token{Servers: []string{"a:1", "[::1]:2"}, Pin: "ab12", Secret: "s3cret"}
	secret, err := want.Text()
	if err != nil {
		t.Fatal(err)
	}
	text := string(secret)
	for _, saved := range []string{text, "\ufeff" + text + "\r\n", " " + text[:40] + "\r\n  " + text[40:]} {
		if got, err := api.ParseToken(saved); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %v, %v", saved, got, err)
		}
	}
	for bad, says := range map[string]string{"\n": "empty", text[1:]: "not a token", text[:len(text)-4]: "cut short", "berth1_e30": "damaged"} {
		if _, err := api.ParseToken(bad); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q gives %v, want an error that says %q", bad, err, says)
		}
	}
	if shown := fmt.Sprintf("%v %+v %#v %s", want, want, want, secret); strings.Contains(shown, "s3cret") || strings.Contains(shown, text) {
		t.Errorf("the secret shows in %s", shown)
	}
}
