package api_test

import (
	"errors"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/trust"
)

// peer returns a connection whose other end runs send.
func peer(t *testing.T, send func(net.Conn)) net.Conn {
	near, far := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		send(far)
	}()
	t.Cleanup(func() {
		_ = near.Close()
		<-done
	})
	return near
}

func sending(t *testing.T, lines ...string) net.Conn {
	return peer(t, func(conn net.Conn) { _, _ = conn.Write([]byte(strings.Join(lines, "\n") + "\n")) })
}

func TestAnAssignmentKeepsItsDigest(t *testing.T) {
	profile := profiles.Profile{Name: "kvm", Config: map[string]string{"a": "1", "b": "<2>", "c": "3"}}
	sent := api.Assignment{Model: "prod", LXD: &api.LXDTask{Serial: "7", Desired: lxdstate.Desired{Profiles: []profiles.Profile{profile}}}}
	conn := peer(t, func(conn net.Conn) { _ = api.NewServerConn(conn).Send(api.FromServer{Assignment: &sent}) })
	got, err := api.NewAgentConn(conn).Receive(api.Timeout)
	if err != nil || got.Assignment.Err() != nil || got.Assignment.Digest() != sent.Digest() || sent.Digest() == "" {
		t.Errorf("got %+v, %v", got.Assignment, err)
	}
}

func TestAnUnknownFieldOfAnAssignmentIsNamed(t *testing.T) {
	for assignment, field := range map[string]string{
		`{"reboot":true,"model":"prod"}`: `"reboot"`,
		`{"model":"prod","lxd":{"serial":"7","order":{"instances":[{"name":"a","gpus":1}]}}}`: `"lxd/order/instances/0/gpus"`,
	} {
		got, err := api.NewAgentConn(sending(t, `{"orders":`+assignment+`}`)).Receive(api.Timeout)
		if err != nil {
			t.Fatal(err)
		}
		if err := got.Assignment.Err(); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("%s: got %v, want it to name %s", assignment, err, field)
		}
		if want := trust.Digest([]byte(assignment))[:16]; got.Assignment.Digest() != want {
			t.Errorf("%s: the digest is %q, and the sender's %q", assignment, got.Assignment.Digest(), want)
		}
	}
}

func TestAnUnknownFieldOfAReportIsIgnoredAndMentionedOnce(t *testing.T) {
	const line = `{"report":{"name":"a","tpm":true,"cores":4}}`
	conn := api.NewServerConn(sending(t, line, line))
	var mentioned []string
	conn.OnUnknownField = func(field string) { mentioned = append(mentioned, field) }
	for range 2 {
		if got, err := conn.Receive(api.Timeout); err != nil || got.Report.Name != "a" || got.Report.Cores != 4 {
			t.Fatalf("got %+v, %v", got.Report, err)
		}
	}
	if want := []string{"report/tpm"}; !slices.Equal(mentioned, want) {
		t.Errorf("got %q, want %q", mentioned, want)
	}
}

func TestBadMessagesAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		`{"report":`:                            "cannot read the message",
		`{"new":1,"report":{"cores":"many"}}`:   "cannot read the message",
		strings.Repeat(" ", api.MaxFromAgent+1): "over the limit of 1 MiB",
	} {
		_, err := api.NewServerConn(sending(t, line)).Receive(api.Timeout)
		if refusal, ok := errors.AsType[*api.Refusal](err); !ok || refusal.Code != api.BadReport || !strings.Contains(refusal.Message, want) {
			t.Errorf("%.40q: got %v, want %q", line, err, want)
		}
	}
}
