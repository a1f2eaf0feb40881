package ssh

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/berth-project/berth/provider/manual/install"
)

// maxOutput bounds all that a host may write in one connection.
const maxOutput = 8 << 20

// step runs a script, and frames its output, status and errors with a mark. A
// shell reads ahead, so input is sent only after the first mark. What the
// script leaves of it is drained, lest the shell take it for commands.
const step = `{ printf '\n%%s\n' %[1]s; head -c %[2]d | {
{ said=$( (eval %[3]s) 2>&1 >&3 3>&-); status=$?; } 3>&1; cat >/dev/null
printf '\n%%s\n' %[1]s "$status" %[1]s "$said" %[1]s; }; }
`

// Shell is one connection to a host, on which scripts run in turn. Scripts
// and their input go over standard input, so neither shows in a process list.
type Shell struct {
	in   io.WriteCloser
	out  *bufio.Reader
	mark string
	// end closes the connection, and says why it would have ended by itself.
	end func() error
}

// Input is what a script reads. A bytes.Reader, strings.Reader or io.SectionReader is one.
type Input interface {
	io.Reader
	Size() int64
}

// Open logs in. The shell ends with the context, and the caller must close it.
func (c *Client) Open(ctx context.Context, route Route) (*Shell, error) {
	if route.Proxy != "" {
		if err := c.jumps.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer c.jumps.Release(1)
	}
	// One plain word, since the login shell may be csh or fish.
	cmd := exec.CommandContext(ctx, "ssh", slices.Concat(c.flags, route.named.arguments(), []string{"sh"})...)
	var stderr head
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	// A proxy that outlives ssh could keep the pipe open.
	stop := context.AfterFunc(ctx, func() { _ = out.Close() })
	limited := &io.LimitedReader{R: out, N: maxOutput}
	s := &Shell{in: in, out: bufio.NewReader(limited), mark: rand.Text(), end: sync.OnceValue(func() error {
		defer stop()
		_ = in.Close()
		defer time.AfterFunc(2*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		exit := cmp.Or(cmd.Wait(), io.ErrUnexpectedEOF)
		if limited.N == 0 {
			return fmt.Errorf("the host wrote more than %d MiB", maxOutput>>20)
		}
		return cmp.Or(context.Cause(ctx), c.explain(string(stderr), exit))
	})}
	if err := s.become(""); err != nil {
		return nil, err
	}
	return s, nil
}

// Close ends the connection.
func (s *Shell) Close() { _ = s.end() }

// become sends a command that prints the mark, after which nothing is left unread on either side.
func (s *Shell) become(prefix string) error {
	greet := `printf '\n%s\n' ` + s.mark
	if prefix != "" {
		greet = "exec " + prefix + " sh -c " + install.Quote(greet+"; exec sh")
	}
	if _, err := io.WriteString(s.in, greet+"\n"); err != nil {
		return s.end()
	}
	_, err := s.read()
	return err
}

// Elevate makes the shell root's, through sudo if need be. If sudo refuses, the shell stays as it was.
func (s *Shell) Elevate() error {
	out, err := s.Run(`if [ "$(id -u)" = 0 ]; then echo root; else sudo -n sh -c :; fi`, nil)
	if err != nil {
		return fmt.Errorf("the user is not root, and cannot use sudo without a password: %w", err)
	}
	if out == "root" {
		return nil
	}
	return s.become("sudo -n")
}

// Run runs a script and returns its output, trimmed. The error of one that fails is what it wrote to standard error.
func (s *Shell) Run(script string, input Input) (string, error) {
	if input == nil {
		input = strings.NewReader("")
	}
	if _, err := fmt.Fprintf(s.in, step, s.mark, input.Size(), install.Quote(script)); err != nil {
		return "", s.end()
	}
	if _, err := s.read(); err != nil {
		return "", err
	}
	// A script may write before it has read all, so both go on at once.
	var sender sync.WaitGroup
	defer sender.Wait()
	sender.Go(func() {
		if _, err := io.CopyN(s.in, input, input.Size()); err != nil {
			_ = s.in.Close() // which ends the script, and then the shell
		}
	})
	var out, status, said string
	for _, part := range []*string{&out, &status, &said} {
		var err error
		if *part, err = s.read(); err != nil {
			return "", err
		}
	}
	if status != "0" {
		return out, errors.New(cmp.Or(strings.ReplaceAll(said, "\n", "; "), "a command on the host ended with status "+status))
	}
	return out, nil
}

// read returns what comes before the next mark.
func (s *Shell) read() (string, error) {
	var text strings.Builder
	for {
		line, err := s.out.ReadString('\n')
		if err != nil {
			return "", s.end()
		}
		if line == s.mark+"\n" {
			return strings.TrimSpace(text.String()), nil
		}
		text.WriteString(line)
	}
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	const most = 4 << 10
	*h = append(*h, p[:min(len(p), most-len(*h))]...)
	return len(p), nil
}
