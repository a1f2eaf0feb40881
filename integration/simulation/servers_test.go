//go:build integration && unix

package simulation

import (
	"bufio"
	"context"
	"encoding/json/v2"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth-project/berth/internal/server"
	"github.com/berth-project/berth/provider/control/access"
	"github.com/berth-project/berth/trust"
)

// With these set, the test binary is a server, which a world can kill.
const stateVariable, listenVariable = "BERTH_SIMULATION_STATE", "BERTH_SIMULATION_LISTEN"

const staleAfter = 2 * time.Second

// ports counts those that have been tried.
var ports atomic.Int32

func serve(state, listen string) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	s, err := server.Listen(ctx, server.Config{State: state, Listen: listen, StaleAfter: staleAfter, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	fmt.Println(s.Address())
	// It ends with the test, however that ends.
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	return s.Serve(ctx)
}

// process is one of a world's two servers.
type process struct {
	address string
	cmd     *exec.Cmd // nil while it is down
}

// restartServers starts the servers that are down. Each keeps its port, which is below those that the kernel gives out.
func (w *world) restartServers() {
	self, err := os.Executable()
	w.must(err)
	for _, p := range w.servers {
		for attempt := 0; p.cmd == nil; attempt++ {
			listen := p.address
			if listen == "" {
				listen = fmt.Sprint("127.0.0.1:", 20000+(os.Getpid()*97+int(ports.Add(1)))%10000)
			}
			cmd := exec.Command(self)
			cmd.Env = []string{stateVariable + "=" + w.state, listenVariable + "=" + listen, breakVariable + "=" + os.Getenv(breakVariable)}
			stderr := new(strings.Builder)
			cmd.Stderr = stderr
			_, err := cmd.StdinPipe()
			w.must(err)
			out, err := cmd.StdoutPipe()
			w.must(err)
			w.must(cmd.Start())
			if _, err := bufio.NewReader(out).ReadString('\n'); err == nil {
				p.address, p.cmd = listen, cmd
				break
			}
			_ = cmd.Wait()
			if attempt == 10 {
				w.t.Fatalf("a server did not start: %s", stderr)
			}
		}
	}
}

func (p *process) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
		p.cmd = nil
	}
}

// issueCredentials returns the file with which the operators call the servers.
func (w *world) issueCredentials() string {
	identity, err := trust.NewIdentity()
	w.must(err)
	request, err := identity.Request()
	w.must(err)
	certified, err := w.local.Control().IssueCredentials(w.t.Context(), access.CredentialsRequest{Name: "operator", Request: request, Role: access.Admin})
	w.must(err)
	identity.Certificate, identity.Authority = certified.Certificate, certified.Authority
	text, err := json.Marshal(identity)
	w.must(err)
	path := filepath.Join(w.dir, "credentials.json")
	w.must(os.WriteFile(path, text, 0o600))
	return path
}
