//go:build unix

package rig

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth-project/berth/provider/store/storetest"
)

// Databases starts one PostgreSQL, and makes a database in it for each state.
// They sort by a language's rules, as most people's do.
func Databases(t testing.TB) storetest.NewState {
	server := Postgres(t)
	var made atomic.Int32
	return func(t testing.TB) string {
		name := fmt.Sprint("state", made.Add(1))
		storetest.Exec(t, server, `CREATE DATABASE `+name+` TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'`)
		return strings.Replace(server, "/postgres?", "/"+name+"?", 1)
	}
}

// Stores are the kinds of state. Start brings up what one needs, and returns a maker of empty states.
var Stores = []struct {
	Name  string
	Start func(testing.TB) storetest.NewState
}{
	{"sqlite", func(testing.TB) storetest.NewState { return storetest.Folder }},
	{"postgres", Databases},
}
