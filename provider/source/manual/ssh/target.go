package ssh

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/berth-project/berth/document/lazy"
)

// Target is a host as an operator names it. What is empty is left to their ssh config.
type Target struct{ User, Host, Port string }

// A ProxyCommand or Match exec hands these to a shell, so they allow no shell syntax.
var (
	hostPattern = lazy.Regexp(`^\w[\w.-]*$`)
	userPattern = lazy.Regexp(`^\w[\w.@-]*$`)
)

// ParseTarget reads [ssh:][USER@]HOST[:PORT].
func ParseTarget(text string) (Target, error) {
	t := Target{Host: strings.TrimSpace(text)}
	if scheme, rest, found := strings.Cut(t.Host, ":"); found && strings.EqualFold(scheme, "ssh") {
		t.Host = strings.TrimPrefix(rest, "//")
	}
	valid := true
	if at := strings.LastIndex(t.Host, "@"); at >= 0 {
		t.User, t.Host = t.Host[:at], t.Host[at+1:]
		valid = userPattern().MatchString(t.User)
	}
	if host, port, err := net.SplitHostPort(t.Host); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		valid = valid && err == nil && number > 0
		t.Host, t.Port = host, port
	} else if strings.HasPrefix(t.Host, "[") && strings.HasSuffix(t.Host, "]") {
		t.Host = t.Host[1 : len(t.Host)-1]
	}
	ip, err := netip.ParseAddr(t.Host)
	isIP := err == nil && (ip.Zone() == "" || hostPattern().MatchString(ip.Zone()))
	if !valid || !isIP && !hostPattern().MatchString(t.Host) {
		return Target{}, fmt.Errorf("%q is not a host: write [ssh:][USER@]HOST[:PORT], in letters, digits, dots, hyphens and underscores", text)
	}
	return t, nil
}

func (t Target) String() string {
	text := t.Host
	if t.Port != "" {
		text = net.JoinHostPort(t.Host, t.Port)
	}
	if t.User != "" {
		text = t.User + "@" + text
	}
	return text
}

// arguments name the target to ssh. They end with -- and the host, so no option can follow.
func (t Target) arguments() (args []string) {
	if t.User != "" {
		args = append(args, "-l", t.User)
	}
	if t.Port != "" {
		args = append(args, "-p", t.Port)
	}
	return append(args, "--", t.Host)
}
