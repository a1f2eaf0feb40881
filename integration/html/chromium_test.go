//go:build integration

package html_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/integration/rig"
)

// chromium is a headless Chromium, driven over a pipe so that it opens no port.
type chromium struct {
	cmd      *exec.Cmd
	profile  string
	log      strings.Builder
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	lastID   int
}

// running serves all the tests, since starting it takes longer than most of them. They take turns, and so cannot be parallel.
var running *chromium

func sharedChromium(t testing.TB) *chromium {
	t.Helper()
	if running != nil {
		return running
	}
	path, err := exec.LookPath("chromium")
	if err != nil {
		rig.Missing(t, "chromium")
	}
	c := &chromium{}
	c.profile, err = os.MkdirTemp("", "berth-chromium")
	must(t, err)
	c.cmd = exec.Command(path, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe", "--user-data-dir="+c.profile,
		"--disable-ipc-flooding-protection") // tests change the link faster than a person could
	if os.Geteuid() == 0 {
		c.cmd.Args = append(c.cmd.Args, "--no-sandbox")
	}
	theirIn, commands, err := os.Pipe()
	must(t, err)
	defer theirIn.Close()
	replies, theirOut, err := os.Pipe()
	must(t, err)
	defer theirOut.Close()
	c.commands, c.replies, c.reader = commands, replies, bufio.NewReader(replies)
	c.cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	// Wait lasts until all of Chromium's processes have let go of the log, and so of the profile.
	c.cmd.Stderr = &c.log
	must(t, c.cmd.Start())
	running = c
	return c
}

func stopChromium() {
	c := running
	if c == nil {
		return
	}
	// Chromium ends when its pipe closes.
	c.commands.Close()
	c.replies.Close()
	defer time.AfterFunc(10*time.Second, func() { _ = c.cmd.Process.Kill() }).Stop()
	if err := c.cmd.Wait(); err != nil {
		fmt.Fprintf(os.Stderr, "chromium: %v\n%s", err, &c.log)
	}
	os.RemoveAll(c.profile)
}
