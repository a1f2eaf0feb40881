package cli

import (
	"testing"

	"github.com/spf13/pflag"

	"github.com/berth-project/berth/internal/command"
)

// A command or a flag that is renamed would silently lose its completion, or its advice.
func TestTablesNameCommandsAndFlagsThatExist(t *testing.T) {
	known := map[string]bool{}
	for _, cmd := range command.All(Command()) {
		known[commandName(cmd)] = true
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { known["--"+f.Name], known[commandName(cmd)+" --"+f.Name] = true, true })
	}
	names := append([]string{}, onModel...)
	for key := range new(app).completers(t.Context()) {
		names = append(names, key)
	}
	for key := range listedBy {
		names = append(names, key)
	}
	for _, name := range names {
		if !known[name] {
			t.Errorf("there is no %q", name)
		}
	}
}
