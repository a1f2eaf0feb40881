//go:build integration

package maas_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/berth-project/berth/provider/source/maas/maastest"
	"github.com/berth-project/berth/provider/store/storetest"
)

// onTerminal runs berth on a terminal of 80 by 24, with some more environment, and returns all that it wrote there.
func (o *operator) onTerminal(env []string, args ...string) string {
	o.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	storetest.Check(o, err)
	defer screen.Close()
	storetest.Check(o, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	storetest.Check(o, unix.IoctlSetWinsize(int(screen.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	storetest.Check(o, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	storetest.Check(o, err)

	cmd := o.command(args...)
	cmd.Env = append(append(os.Environ(), "TERM=xterm", "NO_COLOR="), env...)
	cmd.Stdout, cmd.Stderr = terminal, terminal
	storetest.Check(o, cmd.Start())
	storetest.Check(o, terminal.Close())
	// The read ends with an error once berth has closed its side.
	written, _ := io.ReadAll(screen)
	if err := cmd.Wait(); err != nil {
		o.Fatalf("berth %s: %v\n%s", args, err, written)
	}
	return string(written)
}

func TestOnATerminal(t *testing.T) {
	server, o := maastest.New(t, maastest.Fleet(40)...), newOperator(t)
	server.Set(maastest.Options{Reads: 3})
	o.run(0, "", o.addSource(server.URL)...)

	applied := o.onTerminal(nil, "apply", o.file(threeMons), "--deployer", "berth")
	o.shows(applied, "3 hosts: 3 deploying", "\x1b[1mAdded ")
	o.shows(o.onTerminal(nil, "status"), "\x1b[32mModel default is OK")
	for _, output := range []string{
		o.onTerminal([]string{"NO_COLOR=1"}, "status"), o.onTerminal([]string{"TERM=dumb"}, "status"),
		o.onTerminal(nil, "status", "--format", "json"), o.run(0, "", "status"),
	} {
		if strings.Contains(output, "\x1b") {
			t.Errorf("want no escape in %q", output)
		}
	}

	listed := o.onTerminal(nil, "machines")
	o.shows(listed, "40 machines: 37 free, 3 held.", "more machines")
	if lines := strings.Count(listed, "\n"); lines > 23 {
		t.Errorf("the list takes %d lines of 24", lines)
	}
	storetest.Equal(t, strings.Count(o.onTerminal(nil, "machines", "--full"), "\n"), 41)
}
