package cli

import (
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/format/sheet"
)

const formatCSV outputFormat = "csv"

// checkCSV stops a command whose result is no list of machines, before it changes anything.
func (a *app) checkCSV(cmd *cobra.Command) error {
	if a.format == formatCSV && !slices.Contains([]string{"machines", "machines list", "machines show"}, commandName(cmd)) {
		return command.Usage("--format csv is for machines, machines list and machines show, not for %s", commandName(cmd))
	}
	return nil
}

// writeCSV writes nothing for a refusal, which is on standard error already.
func writeCSV(w io.Writer, result any) error {
	if list, ok := result.(*provider.MachineList); ok {
		return sheet.Write(w, list.Machines)
	}
	return nil
}
