package command

import (
	"errors"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
)

// The completions of the logging flags.
var (
	LogLevels  = Words("debug", "info", "warn", "error")
	LogFormats = Words("text", "json")
)

// LogFlags adds a daemon's logging flags, and returns a function that builds the logger after they are parsed.
func LogFlags(cmd *cobra.Command) func(io.Writer) *slog.Logger {
	var level slog.Level
	asJSON := false
	cmd.Flags().Func("log-level", "log from this `LEVEL` up: debug, info, warn or error (default: info)", func(text string) error {
		if level.UnmarshalText([]byte(text)) != nil {
			return errors.New("use debug, info, warn or error")
		}
		return nil
	})
	cmd.Flags().Func("log-format", "log in this `FORMAT`: text or json (default: text)", func(text string) error {
		asJSON = strings.EqualFold(text, "json")
		if !asJSON && !strings.EqualFold(text, "text") {
			return errors.New("use text or json")
		}
		return nil
	})
	return func(w io.Writer) *slog.Logger {
		options := &slog.HandlerOptions{Level: level}
		if asJSON {
			return slog.New(slog.NewJSONHandler(w, options))
		}
		return slog.New(slog.NewTextHandler(w, options))
	}
}
