package lifecycle

import (
	"slices"
	"testing"

	"github.com/berth-project/berth/provider"
)

func TestMoves(t *testing.T) {
	all := append(slices.Clone(provisionable), provider.Retained, provider.HandedOver, provider.Confirmed)
	why := provider.Condition{Reason: provider.ReasonError, Detail: "why"}
	for name, c := range map[string]struct {
		move func(*provider.Instance)
		from []provider.State
		to   provider.State
	}{
		"Reserve":  {Reserve, []provider.State{provider.Planned}, provider.Reserved},
		"Allocate": {Allocate, provisionable, provider.Allocating},
		"Hold":     {Hold, provisionable, provider.Allocated},
		"Deploy":   {func(i *provider.Instance) { Deploy(i, "") }, provisionable, provider.Deploying},
		"Run":      {Run, provisionable, provider.Ready},
		"Fail":     {func(i *provider.Instance) { Fail(i, why) }, provisionable, provider.Failed},
		"Revert":   {func(i *provider.Instance) { Revert(i, why) }, provisionable, provider.Reserved},
		"Release":  {func(i *provider.Instance) { Release(i, "") }, append(slices.Clone(provisionable), provider.Retained), provider.Releasing},
		"HandOver": {HandOver, provisionable, provider.HandedOver},
		"Retain":   {Retain, all, provider.Retained},
		"Confirm":  {Confirm, all, provider.Confirmed},
	} {
		for _, from := range all {
			i, want := provider.Instance{State: from, Owned: true}, from
			if slices.Contains(c.from, from) {
				want = c.to
			}
			c.move(&i)
			if i.State != want || !i.Owned {
				t.Errorf("%s from %s gives %s, owned %v; want %s, still owned", name, from, i.State, i.Owned, want)
			}
		}
	}
}

func TestConfirmEndsOnlyAStepInProgress(t *testing.T) {
	deploying, stopped := New("", nil), New("", nil)
	Deploy(&deploying, "installing")
	SetCondition(&stopped, provider.Condition{Reason: provider.ReasonStopped})
	Confirm(&deploying)
	Confirm(&stopped)
	if deploying.Condition.Reason != "" || stopped.Condition.Reason != provider.ReasonStopped {
		t.Errorf("the conditions are %v and %v", deploying.Condition, stopped.Condition)
	}
}

func TestConditions(t *testing.T) {
	for _, c := range []struct {
		reason        provider.Reason
		detail, cause string
		unfinished    bool
	}{
		{"", "", "", false},
		{provider.ReasonInProgress, "", "under way; if that was cut short, berth apply finishes it", true},
		{provider.ReasonInProgress, "installing", "installing", true},
		{provider.ReasonInterrupted, "no answer", "stopped: no answer; berth apply goes on from here", true},
		{provider.ReasonMachineLost, "it is gone", "cannot have node1: it is gone", true},
		{provider.ReasonError, "no disk", "no disk", true},
		{provider.ReasonStopped, "", "instance node1 is stopped", false},
		{provider.ReasonRestartNeeded, "kvm", "profile kvm takes full effect after: lxc restart node1", false},
	} {
		i := provider.Instance{Condition: provider.Condition{Reason: c.reason, Detail: c.detail}}
		if got := Cause(&i, "node1"); got != c.cause || Unfinished(&i) != c.unfinished {
			t.Errorf("%v: got %q and %v, want %q and %v", i.Condition, got, Unfinished(&i), c.cause, c.unfinished)
		}
	}
}
