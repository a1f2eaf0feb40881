package agentcli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/agent/api"
	"github.com/berth-project/berth/agent/probe"
	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles/daemon"
)

const (
	exitNotJoined = 3
	maxTokenBytes = 64 << 10
)

var errNotJoined = errors.New("not joined")

// withAgent adds the --dir and --root flags to a command, and has it run work on the agent that they select.
func withAgent(cmd *cobra.Command, work func(*agent.Agent) error) *cobra.Command {
	dir := cmd.Flags().String("dir", "", "keep the identity in `DIR` (default: $BERTH_AGENT_DIR, else "+cmp.Or(snapDir(), agent.DefaultDir)+")")
	root := cmd.Flags().String("root", "", "describe the machine whose files are in `DIR`, not this one")
	cmd.RunE = command.Work(func(*cobra.Command, []string) error {
		a := &agent.Agent{Dir: cmp.Or(*dir, os.Getenv("BERTH_AGENT_DIR"), snapDir(), agent.DefaultDir), System: probe.Live(), LXD: daemon.LocalSocket}
		if *root != "" {
			system, files, err := openCapture(*root)
			if err != nil {
				return err
			}
			defer files.Close()
			a.System = system
		}
		return work(a)
	})
	return cmd
}

// settingsFlags adds the flags that describe the machine. One that is not given leaves its setting as it is.
func settingsFlags(cmd *cobra.Command) func(*agent.Settings) {
	flags := cmd.Flags()
	zone := flags.String("zone", "", "the machine's `ZONE`, unless the token gives one (default: $BERTH_ZONE, else cloud-init's)")
	tags := flags.StringArray("tags", nil, "the machine's `TAGS`, separated by commas, beside the token's")
	return func(s *agent.Settings) {
		if flags.Changed("zone") {
			s.Zone = strings.TrimSpace(*zone)
		} else if s.Zone == "" {
			s.Zone = strings.TrimSpace(os.Getenv("BERTH_ZONE"))
		}
		if flags.Changed("tags") {
			s.Tags = inventory.SplitList(strings.Join(*tags, ","))
		}
	}
}

func joinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join",
		Short: "Join a server, with a token from 'berth token'",
		Long: "Trade a token, on standard input or in a file, for this machine's certificate, and print its name in the inventory.\n" +
			"Joining again is harmless: the host stays the same machine.",
		Example: "  berth token | ssh node01 sudo berth-agent join --zone az1",
		Args: func(cmd *cobra.Command, args []string) error {
			if err := command.Arguments(cmd, args); err != nil {
				return fmt.Errorf("%w; a token goes on standard input, or in --token-file", err)
			}
			return nil
		},
	}
	file := cmd.Flags().String("token-file", "-", "read the token from `FILE` (default: standard input)")
	name := cmd.Flags().String("name", "", "the `NAME` to ask for (default: the host name)")
	change := settingsFlags(cmd)
	return withSettings(cmd, func(a *agent.Agent) error {
		token, err := readToken(cmd, *file)
		if err != nil {
			return err
		}
		machine, err := a.Join(cmd.Context(), token, func(s *agent.Settings) {
			s.Name = cmp.Or(strings.TrimSpace(*name), s.Name)
			change(s)
		})
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), command.Plain(machine))
		}
		return err
	})
}

func readToken(cmd *cobra.Command, path string) (api.Token, error) {
	in := cmd.InOrStdin()
	if path != "-" {
		if _, err := api.ParseToken(path); err == nil {
			return api.Token{}, command.Usage("--token-file takes the name of a file, not the token itself")
		}
		file, err := os.Open(path)
		if err != nil {
			return api.Token{}, fmt.Errorf("cannot read the token: %w", err)
		}
		defer file.Close()
		in = file
	}
	text, err := io.ReadAll(io.LimitReader(in, maxTokenBytes))
	if err != nil {
		return api.Token{}, fmt.Errorf("cannot read the token: %w", err)
	}
	return api.ParseToken(string(text))
}

func setCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "set", Short: "Change the zone or tags that this machine reports", Example: "  berth-agent set --zone az2 --tags nvme"}
	change := settingsFlags(cmd)
	return withSettings(cmd, func(a *agent.Agent) error { return a.Configure(change) })
}

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Keep the server told of this machine",
		Long:  "Report to the server until stopped. On a host that has not joined, wait until it has.",
	}
	interval := cmd.Flags().Duration("probe-interval", agent.DefaultProbeInterval, "look for changes in the hardware and in LXD's profiles once in this `DURATION`")
	logger := command.LogFlags(cmd)
	return withAgent(cmd, func(a *agent.Agent) error {
		if *interval < 100*time.Millisecond {
			return command.Usage("--probe-interval must be at least 100ms")
		}
		a.ProbeInterval, a.Log = *interval, logger(cmd.ErrOrStderr())
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		a.Run(ctx)
		return nil
	})
}

var statusWriters = map[string]func(io.Writer, any) error{"json": document.WriteJSON, "yaml": document.WriteYAML}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say whether this host has joined, and as which machine",
		Long:  "Print what this host's own files say. Exit codes: 0 joined, 3 not joined, 1 cannot tell.",
	}
	format := cmd.Flags().String("format", "json", "print results in this `FORMAT`: json or yaml")
	return withAgent(cmd, func(a *agent.Agent) error {
		write := statusWriters[strings.ToLower(*format)]
		if write == nil {
			return command.Usage("--format %q: use json or yaml", *format)
		}
		status, err := a.Status()
		if err == nil {
			err = write(cmd.OutOrStdout(), status)
		}
		if err == nil && !status.Joined {
			return errNotJoined
		}
		return err
	})
}

func leaveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "leave",
		Short: "Leave the inventory, and delete this machine's identity",
		Long: "Tell the server to forget what this agent has reported, and delete its key.\n" +
			"A machine that a model holds, or that another source tells of, stays in the inventory.",
	}
	local := cmd.Flags().Bool("local", false, "only delete the identity, and tell no server")
	return withSettings(cmd, func(a *agent.Agent) error {
		machine, err := a.Leave(cmd.Context(), *local)
		if err == nil && machine != "" {
			cmd.PrintErrf("This host is no longer machine %s.\n", command.Plain(machine))
		}
		return err
	})
}

// exitCode gives status its exit code. No message is needed, since status has printed the reason.
func exitCode(err error) int {
	if errors.Is(err, errNotJoined) {
		return exitNotJoined
	}
	return 0
}
