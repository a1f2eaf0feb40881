//go:build integration

package store_test

import (
	"strconv"
	"syscall"
	"testing"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/store"
	"github.com/berth-project/berth/provider/store/storetest"
)

// A limit on the size of files makes the kernel refuse a write part of the way
// through a commit, as a full disk does. It rises until the reservation fits.
func TestSQLiteRunsOutOfRoom(t *testing.T) {
	state := storetest.Folder(t)
	s := storetest.Open(t, state)
	storetest.Fill(t, s, 10)
	before := storetest.Read(t, s)
	large := &provider.Model{Name: "large"}
	for i := range 5000 {
		large.Hosts = append(large.Hosts, provider.Host{ID: strconv.Itoa(i), Machine: "m" + strconv.Itoa(i)})
	}

	var usual syscall.Rlimit
	storetest.Check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	failures := 0
	for room := uint64(50_000); room < 5_000_000; room += 50_000 {
		storetest.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: usual.Max}))
		err := s.Update(t.Context(), func(tx *store.Tx) error { return tx.PutModel(large) })
		storetest.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
		if err == nil {
			break
		}
		failures++
		storetest.Equal(t, storetest.Read(t, storetest.Open(t, state)), before)
	}
	storetest.Equal(t, failures > 1, true)
	storetest.Equal(t, len(storetest.Read(t, s).Holders), len(before.Holders)+len(large.Hosts))
}
