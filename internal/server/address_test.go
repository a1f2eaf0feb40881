package server

import (
	"net"
	"strings"
	"testing"
)

func TestAdvertise(t *testing.T) {
	one := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 9}
	got, err := advertise(nil, one)
	ok(t, err)
	same(t, got, []string{"127.0.0.1:9"})
	got, err = advertise([]string{"A.example", "b.example:1"}, one)
	ok(t, err)
	same(t, got, []string{"a.example:7441", "b.example:1"})
	says(t, errorOf(advertise([]string{"http://a"}, one)), "not a server's address")

	got, err = advertise(nil, &net.TCPAddr{IP: net.IPv6unspecified, Port: 9})
	ok(t, err)
	same(t, len(got) > 0, true)
	for _, address := range got {
		same(t, strings.HasSuffix(address, ":9") && address != "[::]:9", true)
	}
}
