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

	"github.com/berth-project/berth/provider/source/manual/install"
)

// maxOutput bounds all that a host may write in one connection.
const maxOutput = 8 << 20

// exitTimeout is how long ssh has to exit once its input is closed.
const exitTimeout = 2 * time.Second

// scriptFrame runs a script, and puts a delimiter line around its output, exit status and
// errors. A shell reads ahead, so the input is sent only after the first delimiter. Whatever
// input the script leaves unread is discarded, so that the shell does not run it as commands.
const scriptFrame = `{ printf '\n%%s\n' %[1]s; head -c %[2]d | {
{ stderr=$( (eval %[3]s) 2>&1 >&3 3>&-); status=$?; } 3>&1; cat >/dev/null
printf '\n%%s\n' %[1]s "$status" %[1]s "$stderr" %[1]s; }; }
`

// Shell is one connection to a host, on which scripts run in turn. Scripts
// and their input go over standard input, so neither shows in a process list.
type Shell struct {
	in        io.WriteCloser
	out       *bufio.Reader
	delimiter string
	// shutdown closes the connection. Its error explains the end, for callers that did not expect one.
	shutdown func() error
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
	var stderr cappedBuffer
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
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
	s := &Shell{in: in, out: bufio.NewReader(limited), delimiter: rand.Text()}
	s.shutdown = sync.OnceValue(func() error {
		defer stop()
		_ = in.Close()
		kill := time.AfterFunc(exitTimeout, func() { _ = cmd.Process.Kill() })
		defer kill.Stop()
		exit := cmp.Or(cmd.Wait(), io.ErrUnexpectedEOF)
		if limited.N == 0 {
			return fmt.Errorf("the host wrote more than %d MiB", maxOutput>>20)
		}
		return cmp.Or(context.Cause(ctx), c.explain(string(stderr), exit))
	})
	if err := s.handshake(""); err != nil {
		return nil, err
	}
	return s, nil
}

// Close ends the connection.
func (s *Shell) Close() { _ = s.shutdown() }

// handshake has the host print the delimiter, and skips all before it, such as a login banner.
// With a prefix such as sudo, it first replaces the shell with one that runs under that.
func (s *Shell) handshake(prefix string) error {
	command := `printf '\n%s\n' ` + s.delimiter
	if prefix != "" {
		command = "exec " + prefix + " sh -c " + install.Quote(command+"; exec sh")
	}
	if _, err := io.WriteString(s.in, command+"\n"); err != nil {
		return s.shutdown()
	}
	_, err := s.read()
	return err
}

// Elevate makes the shell run as root, through sudo if need be. If sudo refuses, the shell stays as it was.
func (s *Shell) Elevate() error {
	out, err := s.Run(`if [ "$(id -u)" = 0 ]; then echo root; else sudo -n sh -c :; fi`, nil)
	if err != nil {
		return fmt.Errorf("the user is not root, and cannot use sudo without a password: %w", err)
	}
	if out == "root" {
		return nil
	}
	return s.handshake("sudo -n")
}

// Run runs a script and returns its output, trimmed. The error of one that fails is what it wrote to standard error.
func (s *Shell) Run(script string, input Input) (string, error) {
	if input == nil {
		input = strings.NewReader("")
	}
	if _, err := fmt.Fprintf(s.in, scriptFrame, s.delimiter, input.Size(), install.Quote(script)); err != nil {
		return "", s.shutdown()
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
	var out, status, stderr string
	for _, part := range []*string{&out, &status, &stderr} {
		var err error
		*part, err = s.read()
		if err != nil {
			return "", err
		}
	}
	if status != "0" {
		return out, errors.New(cmp.Or(strings.ReplaceAll(stderr, "\n", "; "), "a command on the host ended with status "+status))
	}
	return out, nil
}

// read returns what comes before the next delimiter.
func (s *Shell) read() (string, error) {
	var text strings.Builder
	for {
		line, err := s.out.ReadString('\n')
		if err != nil {
			return "", s.shutdown()
		}
		if line == s.delimiter+"\n" {
			return strings.TrimSpace(text.String()), nil
		}
		text.WriteString(line)
	}
}

// cappedBuffer keeps the start of what is written to it.
type cappedBuffer []byte

func (h *cappedBuffer) Write(p []byte) (int, error) {
	const limit = 4 << 10
	*h = append(*h, p[:min(len(p), limit-len(*h))]...)
	return len(p), nil
}
