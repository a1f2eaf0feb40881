package plugin

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// process is a running plugin binary, and go-plugin's runner for it. The stock
// runner gives the plugin the host's standard input, cannot be killed while it
// starts, and waits for ever on pipes that a grandchild holds.
type process struct {
	cmd    *exec.Cmd
	stdout io.ReadCloser
	output *output

	// ctx is cancelled when the process exits or must be killed, and its cause says why.
	ctx context.Context
	// stop kills the process. Only the first cause is kept.
	stop context.CancelCauseFunc
	// exited is closed once the process is reaped and its output is read.
	exited chan struct{}
}

func newProcess(path string, s settings) *process {
	p := &process{output: &output{log: s.log}, exited: make(chan struct{})}
	p.ctx, p.stop = context.WithCancelCause(context.Background())
	p.cmd = exec.CommandContext(p.ctx, path)
	p.cmd.Env = append([]string{exitWithHostVariable + "=stdin"}, s.env...)
	p.cmd.Stderr = p.output
	p.cmd.WaitDelay = time.Second
	p.cmd.SysProcAttr = resumeOnHostExit()
	return p
}

func (p *process) Start(context.Context) (err error) {
	// cmd holds our end of this pipe open until the process has exited. The plugin exits if it closes.
	if _, err = p.cmd.StdinPipe(); err != nil {
		return err
	}
	if p.stdout, err = p.cmd.StdoutPipe(); err != nil {
		return err
	}
	if err = p.cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome
		p.stop(fmt.Errorf("%s%s", p.cmd.ProcessState, p.output.errorSuffix()))
		close(p.exited)
	}()
	return nil
}

func (p *process) Wait(context.Context) error {
	<-p.exited
	return nil
}

func (p *process) Kill(context.Context) error {
	p.stop(fmt.Errorf("it did not exit within %s, and was killed", exitTimeout))
	return nil
}

// ID is empty unless the process was started.
func (p *process) ID() string {
	if p.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(p.cmd.Process.Pid)
}

func (p *process) Name() string                  { return p.cmd.Path }
func (p *process) Stdout() io.ReadCloser         { return p.stdout }
func (*process) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) } // it goes to output instead
func (*process) Diagnose(context.Context) string { return "" }

func (*process) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (*process) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
