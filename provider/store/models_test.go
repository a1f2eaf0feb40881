package store

import (
	"encoding/json/jsontext"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// notStored are the only fields of a model that the store may drop.
var notStored = []string{".Profiles", ".Hosts[].Domains", ".Former[].Domains"}

// eachLeaf visits the innermost values of a model where they lie, and first gives one entry to each empty list, map or pointer.
func eachLeaf(path string, v reflect.Value, visit func(path string, leaf reflect.Value)) {
	switch kind := v.Kind(); {
	case path == ".Name" || slices.Contains(notStored, path):
	case v.Type() == reflect.TypeFor[constraints.Value]() || v.Type() == reflect.TypeFor[jsontext.Value]():
		visit(path, v)
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			eachLeaf(path+"."+field.Name, value, visit)
		}
	case kind == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		eachLeaf(path, v.Elem(), visit)
	case kind == reflect.Slice || kind == reflect.Array:
		if v.Len() == 0 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		eachLeaf(path+"[]", v.Index(0), visit)
	case kind == reflect.Map:
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		key, value := reflect.ValueOf("key").Convert(v.Type().Key()), reflect.New(v.Type().Elem()).Elem()
		if v.Len() > 0 {
			value.Set(v.MapIndex(key))
		}
		eachLeaf(path+"[]", value, visit)
		v.SetMapIndex(key, value)
	default:
		visit(path, v)
	}
}

// changeLeaf gives a leaf another value, which is not zero unless it is a bool.
func changeLeaf(path string, v reflect.Value) {
	switch leaf := v.Addr().Interface().(type) {
	case *constraints.Value:
		term, _ := leaf.Get(constraints.Cores)
		*leaf, _ = constraints.Parse(fmt.Sprint("cores=", term.Number+1))
	case *jsontext.Value:
		if len(*leaf) == 0 {
			*leaf = jsontext.Value("0")
		}
		(*leaf)[0]++
	default:
		switch {
		case v.Kind() == reflect.Bool:
			v.SetBool(!v.Bool())
		case v.CanInt():
			v.SetInt(v.Int() + 1)
		case v.CanUint():
			v.SetUint(v.Uint() + 1)
		default:
			v.SetString(v.String() + path)
		}
	}
}

func changeEveryLeaf(m *provider.Model) *provider.Model {
	eachLeaf("", reflect.ValueOf(m).Elem(), changeLeaf)
	return m
}

func fullModel() *provider.Model { return changeEveryLeaf(&provider.Model{Name: "m"}) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inUpdate(t *testing.T, s *Store, body func(tx *Tx)) {
	must(t, s.Update(t.Context(), func(tx *Tx) error {
		body(tx)
		return nil
	}))
}

func modelM(t *testing.T, tx *Tx) *provider.Model {
	m, _, err := tx.Model("m")
	must(t, err)
	return m
}

func TestEveryFieldOfAModelIsStored(t *testing.T) {
	var paths []string
	eachLeaf("", reflect.ValueOf(fullModel()).Elem(), func(path string, _ reflect.Value) { paths = append(paths, path) })
	inUpdate(t, openTemporary(t), func(tx *Tx) {
		for _, changed := range paths {
			must(t, tx.PutModel(fullModel()))
			want := fullModel()
			eachLeaf("", reflect.ValueOf(want).Elem(), func(path string, leaf reflect.Value) {
				if path == changed {
					changeLeaf(path, leaf)
				}
			})
			diff, err := tx.DiffModel(want)
			must(t, err)
			must(t, tx.WriteDiff(diff))
			warm := modelM(t, tx)
			tx.models.forget("m")
			if cold := modelM(t, tx); !diff.Changed() || !reflect.DeepEqual(warm, want) || !reflect.DeepEqual(cold, want) {
				t.Fatalf("a change to Model%s is lost: see model_lists.go\nwant %+v\nwarm %+v\ncold %+v", changed, want, warm, cold)
			}
		}
	})
}

func TestCallersCannotChangeTheCache(t *testing.T) {
	inUpdate(t, openTemporary(t), func(tx *Tx) {
		written := fullModel()
		must(t, tx.PutModel(written))
		changeEveryLeaf(written)
		changeEveryLeaf(modelM(t, tx))
		if got := modelM(t, tx); !reflect.DeepEqual(got, fullModel()) {
			t.Errorf("got  %+v\nwant %+v", got, fullModel())
		}
	})
}

func modelOf(name string, hosts int) *provider.Model {
	m := &provider.Model{Name: name}
	for i := range hosts {
		id := strconv.Itoa(i)
		m.Hosts = append(m.Hosts, provider.Host{ID: id, Machine: name + id})
		m.Units = append(m.Units, provider.Unit{Name: "u/" + id, Host: id})
	}
	return m
}

func TestAChangeWritesOnlyItsRows(t *testing.T) {
	inUpdate(t, openTemporary(t), func(tx *Tx) {
		written := func() (rows int) {
			must(t, tx.sql.QueryRowContext(t.Context(), `SELECT total_changes()`).Scan(&rows))
			return rows
		}
		must(t, tx.PutModel(modelOf("m", 500)))
		// Each count includes the model's head.
		for _, c := range []struct {
			name   string
			rows   int
			change func(*provider.Model)
		}{
			{"nothing", 1, func(*provider.Model) {}},
			{"two states", 3, func(m *provider.Model) { m.Hosts[7].State, m.Hosts[400].State = provider.Ready, provider.Ready }},
			{"a last host", 3, func(m *provider.Model) { m.Hosts = append(m.Hosts, provider.Host{ID: "x", Machine: "x"}) }},
			{"a first unit", 3, func(m *provider.Model) { m.Units = slices.Insert(m.Units, 0, provider.Unit{Name: "a/0"}) }},
			{"another machine", 4, func(m *provider.Model) { m.Hosts[9].Machine = "y" }},
			{"two hosts less", 7, func(m *provider.Model) { m.Hosts = slices.Concat(m.Hosts[1:300], m.Hosts[301:]) }},
		} {
			m, before := modelM(t, tx), written()
			c.change(m)
			must(t, tx.PutModel(m))
			if got := written() - before; got > c.rows+overheadRows {
				t.Errorf("%s: %d rows were written, want %d", c.name, got, c.rows)
			}
		}
	})
}

// overheadRows allows for what a write records about itself.
const overheadRows = 2

func TestTheCacheIsBounded(t *testing.T) {
	s := openTemporary(t)
	s.models.limit = 1 << 20
	inUpdate(t, s, func(tx *Tx) {
		for i := range 20 {
			must(t, tx.PutModel(modelOf(strings.Repeat("m", 1+i), 300)))
		}
		if kept := len(s.models.byName); kept < 2 || kept > 6 || s.models.bytes > s.models.limit {
			t.Errorf("the cache has %d models in %d bytes", kept, s.models.bytes)
		}
		if got := len(modelM(t, tx).Hosts); got != 300 {
			t.Errorf("a model that left the cache has %d hosts", got)
		}
	})
}
