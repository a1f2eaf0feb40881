package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// settingsFlags are the flags that a model remembers.
type settingsFlags struct {
	change      provider.SettingsChange
	constraints []string
}

// add leaves out --constraints, which some commands use for something else.
func (s *settingsFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Func("zones", "keep the model to these `ZONES`, separated by commas (remembered)", appendTo(&s.change.Zones))
	flags.Func("lxd-profiles", "put these `PROFILES` on every LXD instance of the model (remembered)", appendTo(&s.change.Profiles))
	flags.Func("source", "take new machines only from the source called `NAME` (remembered)", func(text string) error {
		s.change.Source = new(strings.TrimSpace(text))
		return nil
	})
	flags.Func("deployer", "`WHO` finishes the deployment: juju or berth (remembered)", func(text string) error {
		s.change.Deployer = new(provider.Deployer(strings.ToLower(strings.TrimSpace(text))))
		return nil
	})
	flags.Func("kernel", "deploy MAAS machines with this `KERNEL`, such as hwe-24.04 (remembered)", func(text string) error {
		s.change.Kernel = new(strings.ToLower(strings.TrimSpace(text)))
		return nil
	})
	flags.BoolFunc("ephemeral", "deploy MAAS machines into memory, and leave their disks alone (remembered)", setBool(&s.change.Ephemeral))
	flags.BoolFunc("hardware-sync", "have deployed MAAS machines keep MAAS's record of their hardware current (remembered)", setBool(&s.change.HardwareSync))
	flags.Func("deploy-timeout", "fail a host that is not up this `TIME` after it was started (default 90m; remembered)", func(text string) error {
		s.change.DeployTimeout = new(provider.Duration)
		return s.change.DeployTimeout.UnmarshalText([]byte(text))
	})
}

// setBool makes a flag that tells false from not given.
func setBool(setting **bool) func(string) error {
	return func(text string) error {
		value, err := strconv.ParseBool(text)
		*setting = &value
		return err
	}
}

func (s *settingsFlags) addWithConstraints(cmd *cobra.Command) {
	s.add(cmd)
	cmd.Flags().StringArrayVar(&s.constraints, "constraints", nil, "`CONSTRAINTS` for the keys that a host leaves unset (remembered)")
}

// appendTo makes a flag that takes a comma list, and may be repeated. An empty one clears the list.
func appendTo(list **[]string) func(string) error {
	return func(text string) error {
		if *list == nil {
			*list = &[]string{}
		}
		**list = append(**list, provider.SplitList(text)...)
		return nil
	}
}

func (s *settingsFlags) read() (provider.SettingsChange, error) {
	if s.constraints == nil {
		return s.change, nil
	}
	v, err := parseConstraints(s.constraints)
	s.change.Constraints = &v
	return s.change, err
}

func parseConstraints(flags []string) (constraints.Value, error) {
	return constraints.Parse(strings.Join(flags, " "))
}
