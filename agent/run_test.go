package agent_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth-project/berth/agent/api"
)

func TestRunWaitsForAJoin(t *testing.T) {
	t.Parallel()
	s, a := newServer(t), newAgent(t)
	command := *a
	start(t, a)
	key := s.join(&command).key()
	c := s.accept()
	equal(t, c.peer.Key, key)
	equal(t, []any{c.first.Hello != nil, c.first.Report.Zone, c.first.Renew}, []any{true, "az1", false})
}

func TestRunSendsHeartbeatsAndReconnectsAfterSilence(t *testing.T) {
	s, a := joinedAgent(t)
	start(t, a)
	silent := s.accept().welcome(200 * time.Millisecond)
	silent.next(func(message api.FromAgent) bool { return message == api.FromAgent{} })

	again := s.accept()
	equal(t, again.first.Hello, silent.first.Hello)
	equal(t, again.first.Report, silent.first.Report)
}

func TestRunFailsOverToAnAdvertisedServer(t *testing.T) {
	s, a := joinedAgent(t)
	second := listen(t, s.authority)
	start(t, a)
	c := s.accept().welcome(time.Minute)
	c.send(api.FromServer{Servers: second.token.Servers})
	c.assign(`{}`)
	equal(t, len(status(t, a).Servers), 2)

	must(t, s.listener.Close())
	must(t, c.Close())
	equal(t, second.accept().peer.Key, c.peer.Key)
}

func TestRunFollowsCommands(t *testing.T) {
	s, a := joinedAgent(t)
	command := *a
	start(t, a)
	c := s.accept().welcome(time.Minute)
	must(t, command.Configure(setZone("north")))
	equal(t, c.next(func(message api.FromAgent) bool { return message.Report != nil }).Report.Zone, "north")

	must(t, errorOf(command.Leave(t.Context(), true)))
	key := s.join(&command).key()
	equal(t, s.accept().peer.Key, key)
}

func TestRunSavesARenewedCertificate(t *testing.T) {
	s, a := joinedAgent(t)
	start(t, a)
	c := s.accept().welcome(time.Second)
	c.send(api.FromServer{Certificate: s.certify(c.peer.Key, 2*time.Second)})
	c.next(func(message api.FromAgent) bool { return message.Renew })

	renewed := s.certify(c.peer.Key, time.Hour)
	c.send(api.FromServer{Ack: true, Certificate: renewed})
	c.assign(`{}`)
	equal(t, readFile(t, a)["certificate"], any(renewed))
}

func TestARemovedAgentKeepsAsking(t *testing.T) {
	s, a := joinedAgent(t)
	start(t, a)
	s.accept().send(api.FromServer{Refusal: api.ErrRemoved})
	again := s.accept()
	equal(t, status(t, a).Reason, api.ErrRemoved.Message)

	again.welcome(time.Minute).assign(`{}`)
	equal(t, status(t, a).Joined, true)
}

func TestAnAssignmentIsCarriedOut(t *testing.T) {
	s, a := joinedAgent(t)
	start(t, a)
	c := s.accept().welcome(time.Minute)
	assignment := api.Assignment{Model: "prod", Host: "3", LXD: &api.LXDTask{Serial: "7"}}
	c.send(api.FromServer{Assignment: &assignment})
	outcome := c.next(func(message api.FromAgent) bool { return hasOutcome(message) && message.Outcome.LXD.Missing }).Outcome
	equal(t, outcome, &api.Outcome{Assignment: assignment.Digest(), LXD: &api.LXDOutcome{Serial: "7", Missing: true}, WatchesLXD: true})
	got := status(t, a)
	equal(t, []string{got.Model, got.Host}, []string{"prod", "3"})
}

func TestAnAssignmentWithAnUnknownFieldIsRefusedWhole(t *testing.T) {
	s, a := joinedAgent(t)
	var lookupsOfLXD atomic.Int32
	a.LXD = func() string {
		lookupsOfLXD.Add(1)
		return ""
	}
	start(t, a)
	c := s.accept().welcome(time.Minute)
	forTheReport := lookupsOfLXD.Load()

	outcome := c.assign(`{"model":"prod","lxd":{"serial":"7","order":{"instances":[{"name":"a","goal":"run","gpus":1}]}}}`)
	contains(t, outcome.Error, `"lxd/order/instances/0/gpus"`)
	equal(t, outcome.LXD, &api.LXDOutcome{Serial: "7", Error: outcome.Error})
	equal(t, status(t, a).Model, "")

	// Assignments are handled in turn, so any work on the first has ended by this outcome.
	equal(t, c.assign(`{"model":"test"}`).Error, "")
	equal(t, status(t, a).Model, "test")
	equal(t, lookupsOfLXD.Load(), forTheReport)
}
