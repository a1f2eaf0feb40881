package storetest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/provider/store"
)

const (
	workerVariable = "BERTH_STORE_TEST_WORKER"
	share          = 3   // machines for each process that claims
	churned        = 300 // machines in the model that keeps moving
)

// Work does a worker's job and exits, if the suite started this process as one.
func Work() {
	job := os.Getenv(workerVariable)
	if job == "" {
		return
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // its end is the signal to start
	if err := work(context.Background(), job, os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func work(ctx context.Context, job, state, name string) error {
	s, err := store.Open(ctx, state)
	if err != nil {
		return err
	}
	defer s.Close()
	if job == "claim" {
		// Were two writers to overlap, both would pick the same machines.
		return s.Update(ctx, func(tx *store.Tx) error {
			holders, err := tx.Holders()
			return errors.Join(err, tx.PutModel(model(name, nodes(len(holders), len(holders)+share)...)))
		})
	}
	for round := 0; ; round++ {
		if err := s.Update(ctx, func(tx *store.Tx) error { return tx.PutModel(model(name, churn(round)...)) }); err != nil {
			return err
		}
		fmt.Println(round)
	}
}

func churn(round int) []string { return nodes(round*churned, (round+1)*churned) }

func worker(t *testing.T, job, state, name string) *exec.Cmd {
	self, err := os.Executable()
	Check(t, err)
	cmd := exec.CommandContext(t.Context(), self, state, name)
	cmd.Env, cmd.Stderr = append(os.Environ(), workerVariable+"="+job), new(strings.Builder)
	return cmd
}

// The state does not exist when the processes start.
func testManyProcesses(t *testing.T, state string) {
	const processes = 32
	gate, opener, err := os.Pipe()
	Check(t, err)
	defer gate.Close()
	var workers []*exec.Cmd
	for i := range processes {
		cmd := worker(t, "claim", state, "model"+strconv.Itoa(i))
		cmd.Stdin = gate
		Check(t, cmd.Start())
		workers = append(workers, cmd)
	}
	Check(t, opener.Close())
	for _, cmd := range workers {
		if err := cmd.Wait(); err != nil {
			t.Errorf("%v: %s", err, cmd.Stderr)
		}
	}
	got := Read(t, Open(t, state))
	Equal(t, len(got.Models), processes)
	Equal(t, len(got.Holders), processes*share)
	for _, m := range got.Models {
		for _, host := range m.Hosts {
			Equal(t, got.Holders[host.Machine], m.Name)
		}
	}
}

func testKilledWriter(t *testing.T, state string) {
	for attempt := range 8 {
		cmd := worker(t, "churn", state, "cloud")
		out, err := cmd.StdoutPipe()
		Check(t, err)
		Check(t, cmd.Start())
		committed := 0
		for lines := bufio.NewScanner(out); lines.Scan(); committed++ {
			if committed == 0 {
				time.Sleep(time.Duration(attempt) * 1700 * time.Microsecond)
				Check(t, cmd.Process.Kill())
			}
		}
		Says(t, cmd.Wait(), "killed")

		s := Open(t, state)
		got := Read(t, s)
		Check(t, s.Close())
		// The last commit may have ended without being announced.
		machines := churn(committed - 1)
		if got.Holders[machines[0]] == "" {
			machines = churn(committed)
		}
		Equal(t, got.Models[0], model("cloud", machines...))
		Equal(t, len(got.Holders), churned)
		for _, machine := range machines {
			Equal(t, got.Holders[machine], "cloud")
		}
	}
}
