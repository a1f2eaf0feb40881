package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/internal/server"
)

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the state to agents and to other operators",
		Long: "Serve the state over TLS until stopped. The first start makes a certificate authority, which is kept in the state.\n" +
			"By default only this machine can connect. Commands on the same state keep working beside the server.",
		Example: "  berth serve --listen :7441\n  berth serve --state postgres://db/berth --listen :7441 --advertise berth1.example,berth2.example",
	}
	var config server.Config
	flags := cmd.Flags()
	flags.StringVar(&config.Listen, "listen", server.DefaultListen, "listen at `ADDRESS`; :7441 is every interface")
	flags.StringSliceVar(&config.Advertise, "advertise", nil, "the `ADDRESSES` that tokens hold (default: those listened at)")
	flags.StringVar(&config.Monitor, "monitor", "", "serve /healthz and /metrics at `ADDRESS`, over plain HTTP and with no credentials; the metrics name every model")
	flags.DurationVar(&config.StaleAfter, "stale-after", server.DefaultStaleAfter, "count an agent as stale after this `DURATION` of silence, in which it would send six heartbeats")
	flags.DurationVar(&config.RefreshEvery, "refresh-every", server.DefaultRefreshEvery, "read each source again once its copy is this `DURATION` old; 0 never does")
	flags.DurationVar(&config.CertificateLife, "certificate-life", server.DefaultCertificateLife, "let an agent's certificate last for this `DURATION`")
	flags.StringVar(&config.Agent, "agent", "", "offer machines that join by themselves the agent in this file or folder at `PATH` (default: beside berth, or in dist)")
	logger := command.LogFlags(cmd)
	cmd.RunE = command.Work(func(cmd *cobra.Command, _ []string) (err error) {
		command.LiftMemoryLimit()
		switch {
		case config.StaleAfter < 500*time.Millisecond:
			return command.Usage("--stale-after must be at least 500ms")
		case config.RefreshEvery != 0 && config.RefreshEvery < time.Second:
			return command.Usage("--refresh-every must be at least 1s, or 0")
		case config.CertificateLife < 2*config.StaleAfter:
			return command.Usage("--certificate-life must be at least twice --stale-after")
		}
		if config.State, err = a.ownState(cmd); err != nil {
			return err
		}
		config.Log = logger(a.Err)
		s, err := server.Listen(cmd.Context(), config)
		if err != nil {
			return err
		}
		return s.Serve(cmd.Context())
	})
	return cmd
}
