package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/control/access"
)

// completers says how to complete each command's arguments, and the flags' values, as command.Complete takes it.
func (a *app) completers(ctx context.Context) map[string]command.Completer {
	c := completion{a, ctx}
	words, list := command.Words, command.CommaList
	zones := c.traits(func(t inventory.Traits) string { return inventory.ZoneName(t.Zone) })
	pools := c.traits(func(t inventory.Traits) string { return cmp.Or(t.Pool, inventory.DefaultPool) })
	selectors := c.selectors(c.machines, zones, pools)
	applications := c.inModel(applicationNames)
	return map[string]command.Completer{
		"machines list": selectors, "machines show": selectors, "machines set": selectors, "machines cordon": selectors, "machines uncordon": selectors,
		"what-if": selectors, "waves": selectors, "drain": selectors, "capacity": selectors,
		"machines remove": c.machines, "add-machine": c.machines, "--with": c.machines, "--machine": c.machines,
		"--free": list(c.machines), "--abandon": list(c.inModel(hostNames)),

		"--model": c.models, "models set": c.models, "models destroy": c.models, "--models": list(c.models),
		"status":  c.selectors(c.statusParts, zones, pools),
		"release": c.inModel(hostNames, unitNames), "replace": c.inModel(hostNames), "--host": c.inModel(hostNames), "--unit": c.inModel(unitNames),
		"profiles attach": c.inModel(containerNames),
		"--grow":          applications, "--containers-on": applications, "--interrupt": list(applications),

		"--zone": zones, "--zones": list(zones), "--pool": pools, "--pools": list(pools), "--by": words("zone", "rack", "machine", "shape"),
		"--tags": list(c.tags), "--add-tags": list(c.tags), "--remove-tags": list(c.tags),
		"--source": c.traits(func(t inventory.Traits) string { return t.Source }), "sources refresh": c.sources, "sources remove": c.sources,
		"profiles show": c.profiles, "profiles remove": c.profiles, "--lxd-profiles": list(c.profiles), "--expect": list(c.profiles),

		"--format":    words("table", "json", "yaml", "html", "csv"),
		"export --as": words(exportForms...), "waves --as": words("ansible"),
		"--deployer":    words(string(provider.DeployerJuju), string(provider.DeployerBerth)),
		"--erase":       words("quick", "secure", "full", "none"),
		"--type":        words("maas", "lxd"),
		"--role":        words(string(access.Reader), string(access.Operator), string(access.Admin)),
		"--issued":      words(revokeIssued, keepIssued),
		"--arch":        words("amd64", "arm64", "ppc64el", "s390x", "riscv64"),
		"--platform":    words(string(inventory.Metal), string(inventory.LPAR), string(inventory.VM), string(inventory.Container)),
		"--features":    list(words(inventory.FeatureKVM, inventory.FeatureOpenVSwitch)),
		"--constraints": words("arch=", "cores=", "mem=", "root-disk=", "disks=", "gpus=", "tags=", "spaces=", "zones=", "pool=", "features="),

		"--log-level": command.LogLevels, "--log-format": command.LogFormats,
	}
}

// completion reads names for a shell.
type completion struct {
	*app
	ctx context.Context
}

func (c completion) machines(typed string) []string {
	return c.readNames(c.ctx, func(s nameSource) ([]string, error) { return s.MachineNames(typed) })
}

func (c completion) models(string) []string {
	return c.readNames(c.ctx, func(s nameSource) ([]string, error) {
		models, err := s.Models()
		return namesOf(models, func(m *provider.ModelSummary) string { return m.Name }), err
	})
}

func (c completion) sources(string) []string {
	return c.readNames(c.ctx, func(s nameSource) ([]string, error) {
		sources, err := s.Sources()
		return namesOf(sources, func(source *provider.Source) string { return source.Name }), err
	})
}

func (c completion) profiles(string) []string {
	return append(profiles.Names(), c.readNames(c.ctx, func(s nameSource) ([]string, error) {
		stored, err := s.Profiles()
		return namesOf(stored, func(p *profiles.Profile) string { return p.Name }), err
	})...)
}

// traits completes with something that the census knows, which spares reading the machines.
func (c completion) traits(name func(inventory.Traits) string) command.Completer {
	return func(string) []string {
		return c.readNames(c.ctx, func(s nameSource) (names []string, _ error) {
			census, err := s.Census()
			for traits := range census {
				names = append(names, name(traits))
			}
			slices.Sort(names)
			return names, err
		})
	}
}

// ofMachines lists the words that any machine has.
func (c completion) ofMachines(words func(*inventory.Machine) []string) []string {
	return c.readNames(c.ctx, func(s nameSource) (names []string, _ error) {
		machines, err := s.Machines()
		for i := range machines {
			names = append(names, words(&machines[i])...)
		}
		return names, err
	})
}

func (c completion) tags(string) []string {
	return c.ofMachines(func(m *inventory.Machine) []string { return m.Tags })
}

// selectors completes with names and the usual keys and, once a key is typed, with its values.
func (c completion) selectors(names, zones, pools command.Completer) command.Completer {
	return func(typed string) []string {
		key, value, hasKey := strings.Cut(typed, "=")
		switch {
		case !hasKey:
			return append(names(typed), "zone=", "rack=", "pool=", "tags=")
		case key == "zone":
			return command.Prefixed("zone=", zones(value))
		case key == "pool":
			return command.Prefixed("pool=", pools(value))
		case key == "tags":
			return command.Prefixed("tags=", c.tags(value))
		}
		return command.Prefixed(key+"=", c.ofMachines(func(m *inventory.Machine) []string {
			if domain := m.Domain(inventory.DomainKind(key)); domain.Known() {
				return []string{domain.Path()}
			}
			return nil
		}))
	}
}

func (c completion) inModel(lists ...func(*provider.Model) []string) command.Completer {
	return func(string) []string {
		return c.readNames(c.ctx, func(s nameSource) (names []string, _ error) {
			model, _, err := s.Model(cmp.Or(c.model, provider.DefaultModel))
			if err != nil {
				return nil, err
			}
			for _, list := range lists {
				names = append(names, list(model)...)
			}
			return names, nil
		})
	}
}

// statusParts offers only applications at first, and units once a slash is typed.
func (c completion) statusParts(typed string) []string {
	switch {
	case typed == "":
		return c.inModel(applicationNames)(typed)
	case strings.Contains(typed, "/"):
		return c.inModel(unitNames, containerNames)(typed)
	}
	return c.inModel(applicationNames, hostNames)(typed)
}

func applicationNames(model *provider.Model) []string {
	return namesOf(model.Applications, func(app *provider.Application) string { return app.Name })
}

func unitNames(model *provider.Model) []string {
	return namesOf(model.Units, func(u *provider.Unit) string { return u.Name })
}

func containerNames(model *provider.Model) []string {
	return namesOf(model.Containers, func(c *provider.Container) string { return c.ID })
}

// hostNames has each host's id and its machine's name, since commands take either.
func hostNames(model *provider.Model) (names []string) {
	for _, h := range model.Holding() {
		names = append(names, h.ID, h.Machine)
	}
	return names
}
