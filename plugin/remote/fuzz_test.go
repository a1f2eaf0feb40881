package remote_test

import (
	"strings"
	"testing"

	"github.com/berth-project/berth/internal/fuzztest"
	"github.com/berth-project/berth/plugin/remote"
	"github.com/berth-project/berth/trust"
)

func FuzzCredentials(f *testing.F) {
	identity, err := trust.NewAuthority()
	if err != nil {
		f.Fatal(err)
	}
	identity.Authority = identity.Certificate
	key := strings.Split(string(identity.Key), "\n")[1]
	fuzztest.Documents(f, []string{fuzztest.JSON(f, identity)}, func(t *testing.T, text string) {
		read, err := remote.ReadCredentials(fuzztest.File(t, text))
		if err == nil {
			_, err = read.ClientConfig("h2")
		}
		if err != nil && strings.Contains(err.Error(), key) {
			t.Fatalf("the error quotes the key: %v", err)
		}
		if _, unreadable := read.Leaf(); err == nil && unreadable != nil {
			t.Fatalf("it is accepted, but its certificate cannot be read: %v", unreadable)
		}
	})
}
