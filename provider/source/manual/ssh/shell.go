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

// maxOutput bounds what a host may write at login, and for each script.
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

// superviseFrame runs a script that has the connection's input as descriptor 4, and puts a delimiter line around all that it prints.
const superviseFrame = `{ printf '\n%%s\n' %[1]s; (eval %[2]s) 4<&0 </dev/null 2>&1; printf '\n%%s\n' %[1]s; }
`

// interruptTimeout is how long a supervised script has to end once it is told to.
const interruptTimeout = 10 * time.Second

// Shell is one connection to a host, on which scripts run in turn. Scripts
// and their input go over standard input, so neither shows in a process list.
type Shell struct {
	// Sudo is the command under which Elevate put the shell, if any.
	Sudo string

	in        io.WriteCloser
	out       *bufio.Reader
	limit     *io.LimitedReader // under out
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
	var master []string
	if route.socket != "" {
		master = []string{"-S", route.socket, "-o", "ControlMaster=yes", "-o", "ControlPersist=no"}
	}
	// One plain word, since the login shell may be csh or fish.
	return Start(ctx, slices.Concat([]string{"ssh"}, c.flags, master, route.named.arguments(), []string{"sh"}), c.explain)
}

// Start is Open for any command that leads to a host's sh. explain makes an error of what the command wrote as it failed.
func Start(ctx context.Context, argv []string, explain func(stderr string, exit error) error) (*Shell, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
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
	s := &Shell{in: in, out: bufio.NewReader(limited), limit: limited, delimiter: rand.Text()}
	s.shutdown = sync.OnceValue(func() error {
		defer stop()
		_ = in.Close()
		kill := time.AfterFunc(exitTimeout, func() { _ = cmd.Process.Kill() })
		defer kill.Stop()
		exit := cmp.Or(cmd.Wait(), io.ErrUnexpectedEOF)
		return cmp.Or(context.Cause(ctx), explain(string(stderr), exit))
	})
	if err := s.handshake(""); err != nil {
		return nil, err
	}
	return s, nil
}

// Close ends the connection. It may be called while a script runs.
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
	s.Sudo = "sudo -n"
	return s.handshake(s.Sudo)
}

// Enter replaces the shell with one that runs under a command, such as lxc exec. If that fails, the connection ends.
func (s *Shell) Enter(command string) error { return s.handshake(command) }

// Supervise runs a script, and returns all that it prints. Reading a line from descriptor 4 tells the script to end early:
// a line comes when ctx ends, and the end of the file when the connection is lost. The error is only ever the connection's.
func (s *Shell) Supervise(ctx context.Context, script string) (string, error) {
	s.limit.N = maxOutput
	if _, err := fmt.Fprintf(s.in, superviseFrame, s.delimiter, install.Quote(script)); err != nil {
		return "", s.shutdown()
	}
	if _, err := s.read(); err != nil {
		return "", err
	}
	var interrupter sync.WaitGroup
	defer interrupter.Wait()
	ended := make(chan struct{})
	defer close(ended)
	interrupter.Go(func() {
		select {
		case <-ended:
			return
		case <-ctx.Done():
			_, _ = io.WriteString(s.in, "\n") // if the script has just ended, the shell reads an empty command
		}
		select {
		case <-ended:
		case <-time.After(interruptTimeout):
			s.Close()
		}
	})
	return s.read()
}

// Run runs a script and returns its output, trimmed. The error of one that fails is what it wrote to standard error.
func (s *Shell) Run(script string, input Input) (string, error) {
	if input == nil {
		input = strings.NewReader("")
	}
	s.limit.N = maxOutput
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
		if err != nil && s.limit.N == 0 {
			s.Close()
			return "", fmt.Errorf("the host wrote more than %d MiB", maxOutput>>20)
		}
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
