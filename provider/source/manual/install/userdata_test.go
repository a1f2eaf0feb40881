package install

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
)

func packed(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestOwnUserDataComesFirstAndWhole(t *testing.T) {
	const config, message = "#cloud-config\n{}\n", "Content-Type: text/cloud-config\r\nMIME-Version: 1.0\r\n\r\n{}\r\n"
	encoded := base64.StdEncoding.EncodeToString([]byte(config))
	for own, want := range map[string]string{"": "", config: encoded, packed(config): encoded, message: message, packed(message): message} {
		data, err := UserData(provider.Secret(own), "token", []Download{{"server:7441", "digest"}})
		before, _, found := strings.Cut(data.Reveal(), "text/x-shellscript")
		if err != nil || !found || !strings.Contains(before, want) || own == "" && strings.Contains(before, "text/") {
			t.Errorf("%q: got %v and:\n%s", own, err, before)
		}
	}
	if _, err := UserData(provider.Secret(packed(strings.Repeat(" ", maxUnpacked+1))), "token", nil); err == nil {
		t.Error("data past the limit was unpacked")
	}
}
