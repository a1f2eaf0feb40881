package wire

import (
	"fmt"
	"strings"
	"testing"

	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
)

func TestTypesThatDifferAreNamed(t *testing.T) {
	type (
		extra struct {
			File         string
			Line, Column int
		}
		short   struct{ File string }
		retyped struct{ File, Line string }
	)
	for want, encode := range map[string]func(){
		"has no field for wire.extra.Column": func() { Encode[pb.Position](extra{}) },
		"has fields that wire.short lacks":   func() { Encode[pb.Position](short{}) },
		"string cannot be sent as int64":     func() { Encode[pb.Position](retyped{}) },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got panic %q", got)
				}
			}()
			encode()
		})
	}
}
