package provider

import (
	"encoding/json/v2"
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestSecretIsNeverShown(t *testing.T) {
	request := ApplyRequest{UserData: "hunter2"}
	var shown strings.Builder
	fmt.Fprintf(&shown, "%v %+v %#v %s %q %d", request, request, request, request.UserData, request.UserData, request.UserData)
	slog.New(slog.NewTextHandler(&shown, nil)).Info("text", "secret", request.UserData, "source", Source{Key: "hunter2"})
	slog.New(slog.NewJSONHandler(&shown, nil)).Info("json", "secret", request.UserData)
	if err := json.MarshalWrite(&shown, request); err != nil {
		t.Fatal(err)
	}
	if text := shown.String(); strings.Contains(text, "hunter2") || !strings.Contains(text, Redacted) || request.UserData.Reveal() != "hunter2" {
		t.Errorf("got %s", text)
	}
}
