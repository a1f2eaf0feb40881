package api_test

import (
	"testing"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/internal/fuzztest"
)

func FuzzToken(f *testing.F) {
	write := func(token api.Token) string {
		text, _ := token.Text() // if it fails, the text is not read back
		return string(text)
	}
	seed := write(api.Token{Servers: []string{"berth.example:7441"}, Pin: "0a1b", Secret: "secret"})
	fuzztest.RoundTrip(f, api.ParseToken, write, seed, "\ufeff"+seed[:20]+"\r\n "+seed[20:])
}
