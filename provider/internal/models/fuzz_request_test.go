package models_test

import (
	"encoding/json/jsontext"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// FuzzRequest sends values that no file could give, as a plugin's caller might.
// Each three bytes of the input change one field of a good request.
func FuzzRequest(f *testing.F) {
	open := stocked(f)
	for i := range byte(16) {
		f.Add([]byte{i, 7 * i, 3 * i, 0, 5 * i, i}, "text", 2)
	}
	f.Fuzz(func(t *testing.T, edits []byte, text string, number int) {
		calls := struct {
			Reserve provider.Request
			Add     provider.HostRequest
			Replace provider.ReplaceRequest
			Release provider.ReleaseRequest
			Query   provider.MachineQuery
		}{
			Reserve: shop(3), Add: provider.HostRequest{Model: "shop", Count: 1},
			Replace: provider.ReplaceRequest{Model: "shop", Host: "1"}, Release: provider.ReleaseRequest{Model: "shop", Units: []string{"web/0"}},
		}
		for edits = edits[:min(len(edits), 60)]; len(edits) >= 3; edits = edits[3:] {
			all := settable(reflect.ValueOf(&calls).Elem(), nil)
			filler{text, number}.fill(all[(int(edits[0])<<8|int(edits[1]))%len(all)], int(edits[2]))
		}
		if limit := &calls.Reserve.SearchLimit; *limit == 0 || *limit > 1e6 {
			*limit = 1e6
		}
		e, ctx := open(t), t.Context()
		for _, err := range []error{
			failure(e.Needs(ctx, calls.Reserve)), failure(e.Reserve(ctx, calls.Reserve)), failure(e.AddHosts(ctx, calls.Add)),
			failure(e.Replace(ctx, calls.Replace)), failure(e.Release(ctx, calls.Release)), failure(e.Machines(ctx, calls.Query)),
		} {
			if err != nil && strings.Contains(err.Error(), "fails its own check") {
				t.Fatalf("%+v: %v", calls, err)
			}
		}
		checkState(t, e)
	})
}

func failure[T any](_ T, err error) error { return err }

// settable lists the values in v that a filler can set.
func settable(v reflect.Value, all []reflect.Value) []reflect.Value {
	switch {
	case v.Type() == reflect.TypeFor[constraints.Value]():
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			all = settable(field, all)
		}
		return all
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		for i := range v.Len() {
			all = settable(v.Index(i), all)
		}
	}
	return append(all, v)
}

// filler sets values, to the fuzzer's own or to ones that mean something to berth.
type filler struct {
	text   string
	number int
}

func (f filler) fill(v reflect.Value, choice int) {
	words := []string{f.text, "", "0", "1", "db", "web", "new", "lxd", "kvm", "az1", "node0", "NODE9", "distinct", "other", "^", "[", "a/b", "\xff\x00"}
	numbers := []int{f.number, 0, 1, 2, 3, -1, math.MaxInt, math.MinInt}
	word, number := words[choice%len(words)], numbers[choice%len(numbers)]
	switch value := v.Addr().Interface().(type) {
	case *constraints.Value:
		keys := []constraints.Key{constraints.Arch, constraints.Mem, constraints.Zones, constraints.Tags, constraints.Name, constraints.Container, constraints.Key(word)}
		*value = value.With(constraints.Term{Key: keys[choice%len(keys)], Number: uint64(number), Words: strings.Fields(word)})
		return
	case *jsontext.Value:
		*value = jsontext.Value(word)
		return
	}
	made := func(t reflect.Type, choice int) reflect.Value {
		element := reflect.New(t).Elem()
		f.fill(element, choice)
		return element
	}
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(word)
	case kind == reflect.Bool:
		v.SetBool(choice%2 == 1)
	case v.CanInt():
		v.SetInt(int64(number))
	case v.CanUint():
		v.SetUint(uint64(number))
	case kind == reflect.Pointer:
		v.Set(made(v.Type().Elem(), choice).Addr())
	case kind == reflect.Slice:
		v.Set(reflect.Append(v, made(v.Type().Elem(), choice)))
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(made(v.Type().Key(), choice), made(v.Type().Elem(), choice/len(words)))
	case kind == reflect.Struct:
		f.fill(settable(v, nil)[0], choice)
	}
}
