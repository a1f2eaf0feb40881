package agentcli

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/agent/probe"
	"github.com/berth-project/berth/agent/snapconfig"
)

// snapDir is where the snap keeps its identity, or empty outside it. All revisions
// share the folder, so neither a refresh nor a revert brings back an old certificate.
func snapDir() string {
	if probe.OwnSnap() == "" {
		return ""
	}
	return filepath.Join(os.Getenv("SNAP_COMMON"), "identity")
}

// snapConfigureCommand is the interpreter of snap/hooks/configure, whose path is its argument.
func snapConfigureCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "snap-configure HOOK", Short: "Apply the snap's options", Hidden: true}
	withAgent(cmd, func(a *agent.Agent) error { return snapconfig.Apply(cmd.Context(), snapconfig.Snapd, a) })
	cmd.Args = cobra.ExactArgs(1)
	return cmd
}

// withSettings is withAgent for a command that changes the settings, which in the snap are its options too.
func withSettings(cmd *cobra.Command, work func(*agent.Agent) error) *cobra.Command {
	return withAgent(cmd, func(a *agent.Agent) error {
		if err := work(a); err != nil || a.Dir != snapDir() {
			return err
		}
		settings, err := a.Settings()
		if err != nil {
			return err
		}
		return snapconfig.Record(cmd.Context(), snapconfig.Snapd, settings)
	})
}
