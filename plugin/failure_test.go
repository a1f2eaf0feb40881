package plugin

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/plugin/internal/rpc"
	pb "github.com/berth-project/berth/plugin/proto/berth/provider/v1"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

func TestErrorsCrossTheWire(t *testing.T) {
	var f filler
	refusal := f.make(reflect.TypeFor[*provider.Refusal]()).Interface().(*provider.Refusal)
	mistakes := f.make(reflect.TypeFor[document.Mistakes]()).Interface().(document.Mistakes)
	// Above the 16 MiB that Go's gRPC allows a trailer.
	huge := document.Mistakes(slices.Repeat([]document.Mistake{{Message: strings.Repeat("x", 1000)}}, 20_000))
	bare := []error{refusal, mistakes, huge}
	for _, sentinel := range rpc.Sentinels {
		bare = append(bare, sentinel)
	}
	r := &recorder{}
	client := dial(t, r)
	send := func(err error) error {
		r.err = err
		_, got := client.Plan(t.Context(), provider.Request{})
		return got
	}

	sent := []error{errors.New("plain"), errors.Join(mistakes, provider.ErrStale, provider.ErrHeld)}
	for _, err := range bare {
		if got := send(err); !reflect.DeepEqual(got, err) {
			t.Errorf("%.200v arrived as %T %.200v", err, got, got)
		}
		sent = append(sent, fmt.Errorf("cannot plan: %w", err))
	}
	for _, err := range sent {
		got := send(err)
		if got == nil || got.Error() != err.Error() {
			t.Fatalf("%.200v arrived as %.200v", err, got)
		}
		for _, sentinel := range rpc.Sentinels {
			if errors.Is(got, sentinel) != errors.Is(err, sentinel) {
				t.Errorf("%.200v changed whether it matches %v", err, sentinel)
			}
		}
		sameDetail[document.Mistakes](t, got, err)
		sameDetail[*provider.Refusal](t, got, err)
	}
}

func sameDetail[E error](t *testing.T, got, want error) {
	t.Helper()
	a, _ := errors.AsType[E](got)
	b, _ := errors.AsType[E](want)
	if !reflect.DeepEqual(a, b) {
		t.Errorf("%.200v lost its %T", want, b)
	}
}

// TestEverySentinelHasAKind reads the source, since reflection cannot list a package's variables.
func TestEverySentinelHasAKind(t *testing.T) {
	files, _ := filepath.Glob("../provider/*.go")
	found := 0
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && strings.HasPrefix(spec.Names[0].Name, "Err") {
				found++
			}
		}
	}
	const ofContext = 2
	if want := found + ofContext; len(rpc.Sentinels) != want || len(pb.FailureKind_name)-1 != want {
		t.Errorf("%d sentinels and %d kinds, want %d of each: one for each of provider's and context's errors",
			len(rpc.Sentinels), len(pb.FailureKind_name)-1, want)
	}
}

func TestUnreadableConstraintsAreAMistake(t *testing.T) {
	bad := constraints.Value{}.With(constraints.Term{Key: constraints.Arch, Words: []string{"vax"}})
	_, err := dial(t, &recorder{}).Machines(t.Context(), provider.MachineQuery{Constraints: bad})
	if _, ok := errors.AsType[document.Mistakes](err); !ok {
		t.Fatalf("got %v, want mistakes", err)
	}
	wantError(t, err, provider.ErrUnsupported, "vax")
}
