//go:build integration && linux

package enlist_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/berth-project/berth/integration/rig"
	"github.com/berth-project/berth/provider/store/storetest"
)

func TestHostKeys(t *testing.T) {
	s := newSite(t)
	known, unknown, changed := s.host("known"), s.AddHost("unknown"), s.AddHost("changed")
	s.trust(changed.Address, known.Key)
	s.Must("ssh-keygen", "-H", "-f", s.known)
	s.configure(fmt.Sprintf("StrictHostKeyChecking no\nUser root\nHost via-*\nHostName %s\nHost via-unknown\nProxyJump %s\nHost via-changed\nProxyJump %s",
		known.Address, unknown.Address, changed.Address))
	targets := []string{"--no-agent", known.Address, unknown.Address, changed.Address, "via-unknown", "via-changed"}
	results := s.enlist("enlisted failed failed failed failed", targets...)
	for i, words := range []string{"--accept-new-host-keys", "has changed", "--accept-new-host-keys", "has changed"} {
		s.contains(results[1+i].Error, words)
	}
	storetest.Equal(t, unknown.Sh("grep -c Accepted /run/sshd.log || :"), "0")
	s.enlist("unchanged enlisted failed unchanged failed", append(targets, "--accept-new-host-keys")...)
	s.contains(s.enlist("unchanged failed", "--no-agent", unknown.Address, "via-unknown:2222")[1].Error, "jump host cannot reach it")
	storetest.Equal(t, changed.Sh("grep -c Accepted /run/sshd.log || :"), "0")
}

// The host takes SSH only from the jump host, and its key is known only by its certificate.
func TestOwnConfigWithJumpHostAgentAndCertificate(t *testing.T) {
	s := newSite(t)
	s.serve()
	jump, h := s.host("jump"), s.AddHost("inner")
	s.Must("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", s.dir+"/ca")
	s.Must("ssh-keygen", "-q", "-s", s.dir+"/ca", "-h", "-I", "inner", "-n", h.Address, s.write("inner.pub", h.Key))
	s.trust("@cert-authority "+h.Address, s.Must("cat", s.dir+"/ca.pub"))
	h.Sh(`echo "$1" >/run/host_key-cert.pub; printf 'HostCertificate /run/host_key-cert.pub\nAllowUsers ubuntu@%s\n' "$2" >>/run/sshd_config
		kill -HUP "$(cat /run/sshd.pid)"; until [ "$(grep -c 'listening on 0' /run/sshd.log)" = 2 ]; do sleep 0.02; done`,
		s.Must("cat", s.dir+"/inner-cert.pub"), jump.Address)

	// A test's own folder may be too long for a socket's name.
	sockets, err := os.MkdirTemp("", "berth-agent")
	storetest.Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(sockets) })
	socket := "SSH_AUTH_SOCK=" + filepath.Join(sockets, "s")
	rig.Start(t, "ssh-agent", "-D", "-a", filepath.Join(sockets, "s"))
	rig.Eventually(t, "ssh-agent has the key", func() bool { return s.Network.Run("env", socket, "ssh-add", s.Key()).Code == 0 })

	s.write("home/.ssh/config", "Include rack\nHost *\nIdentityFile none\nGlobalKnownHostsFile none\nRequestTTY force\nUserKnownHostsFile "+s.known+"\n")
	s.write("home/.ssh/rack", fmt.Sprintf("Host db\nHostName %s\nMatch host %[1]s\nUser ubuntu\nProxyJump guest@%s\n", h.Address, jump.Address))
	s.contains(s.Must(append([]string{"env", socket, "HOME=" + s.dir + "/home"}, s.argv("enlist", "db")...)...), `"enlisted"`)
	m := s.machines()["inner"]
	storetest.Equal(t, m.SSHUser+"@"+m.Address, "ubuntu@"+h.Address)
	storetest.Equal(t, h.Sh("grep -c Accepted /run/sshd.log"), "1")
}
