package server

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestProbesShareOneWrite(t *testing.T) {
	s := serve(t, Config{})
	h, checks, start := &healthCheck{server: s.Server}, map[time.Time]bool{}, time.Now()
	for range 200 {
		reply := httptest.NewRecorder()
		h.ServeHTTP(reply, nil)
		same(t, reply.Code, http.StatusOK)
		checks[h.checked] = true
	}
	if most := 1 + int(time.Since(start)/healthInterval); len(checks) > most {
		t.Errorf("200 probes made %d writes, want at most %d", len(checks), most)
	}
}
