package server

import (
	"fmt"
	"net"
	"os"
	"strconv"

	"github.com/berth-project/berth/trust"
)

// listen takes an address with or without a port.
func listen(address string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		if address, err = trust.ParseAddress(address); err != nil {
			return nil, err
		}
	}
	return net.Listen("tcp", address)
}

// advertise gives the addresses that others should use: those that were named,
// else the one listened on, else this machine's addresses and its name.
func advertise(named []string, bound *net.TCPAddr) ([]string, error) {
	if len(named) > 0 {
		return trust.ParseAddresses(named)
	}
	if !bound.IP.IsUnspecified() {
		return []string{bound.String()}, nil
	}
	local, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("cannot list this machine's addresses, so give --advertise: %w", err)
	}
	var addresses []string
	port := strconv.Itoa(bound.Port)
	for _, address := range local {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			addresses = append(addresses, net.JoinHostPort(network.IP.String(), port))
		}
	}
	if len(addresses) == 0 {
		return []string{net.JoinHostPort("127.0.0.1", port)}, nil
	}
	if name, err := os.Hostname(); err == nil {
		addresses = append(addresses, net.JoinHostPort(name, port))
	}
	return addresses, nil
}
