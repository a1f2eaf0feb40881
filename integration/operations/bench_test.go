//go:build integration && linux

package operations_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"
)

const benchHosts = 50

func timed(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds()
}

// BenchmarkIndependentHosts wants 50 hosts whose create sleeps 5 s to take at most twice as long as one.
func BenchmarkIndependentHosts(b *testing.B) {
	s := newSite(b, benchHosts)
	apply := func(hosts int) float64 {
		defer s.berth("release", "--all")
		template := s.template(hosts, "{create: sleep.sh}", "sleep.sh", "#!/bin/sh\nsleep 5\n")
		return timed(func() { s.berth("apply", template) })
	}
	var one, all float64
	for b.Loop() {
		one += apply(1)
		all += apply(benchHosts)
	}
	b.ReportMetric(one/float64(b.N), "s/1-host")
	b.ReportMetric(all/float64(b.N), "s/50-hosts")
	b.ReportMetric(all/one, "x-as-long")
}

// BenchmarkAgainstAnsible wants berth twice as fast as ansible-playbook with 50 forks, at running scripts that do nothing as root on 50 hosts.
// Ansible has its shared connections and its script module, which needs no Python on the hosts, and gathers no facts.
func BenchmarkAgainstAnsible(b *testing.B) {
	s := newSite(b, benchHosts)
	inventory := ""
	for _, h := range s.hosts {
		inventory += h.Address + " ansible_user=ubuntu\n"
	}
	for _, operations := range [][]string{{"create"}, {"create", "configure", "start"}} {
		b.Run(fmt.Sprint(len(operations), "-scripts"), func(b *testing.B) {
			steps, tasks := "", ""
			for _, name := range operations {
				steps, tasks = steps+name+": nothing.sh, ", tasks+"{script: nothing.sh}, "
			}
			template := s.template(benchHosts, "{"+steps+"}", "nothing.sh", "#!/bin/sh\n")
			playbook := s.write("template/peer.yml", "[{hosts: all, become: true, gather_facts: false, tasks: ["+tasks+"]}]")
			var ours, theirs float64
			for b.Loop() {
				ours += timed(func() { s.berth("apply", template) })
				s.berth("release", "--all")
				theirs += timed(func() {
					s.net.Must("env", "LC_ALL=C.UTF-8", "ANSIBLE_PIPELINING=true", "ANSIBLE_SSH_TRANSFER_METHOD=piped",
						"ANSIBLE_SSH_CONTROL_PATH="+filepath.Join(s.dir, "%%h"), "ANSIBLE_SSH_ARGS=-o ControlMaster=auto -o ControlPersist=60s -F "+filepath.Join(s.dir, "ssh_config"),
						"ansible-playbook", "--forks", fmt.Sprint(benchHosts), "--inventory", s.write("inventory", inventory), playbook)
				})
				// Each run logs in afresh, as berth does.
				s.net.Must("sh", "-c", `for socket in "$0"/192.*; do ssh -S "$socket" -O exit host; done`, s.dir)
			}
			b.ReportMetric(ours/float64(b.N), "s/berth")
			b.ReportMetric(theirs/float64(b.N), "s/ansible")
			b.ReportMetric(theirs/ours, "x-as-fast")
		})
	}
}
