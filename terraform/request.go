package terraform

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
	"github.com/berth-project/berth/provider/format/bundle"
	"github.com/berth-project/berth/terraform/internal/value"
)

// declaration is the request that the arguments of a berth_model or a berth_plan make. It leaves out those that are unknown.
type declaration struct {
	arguments value.Map
	request   provider.Request
	notices   []string
	mistakes  document.Mistakes
	sourceMap
}

func declare(arguments value.Map) *declaration {
	d := &declaration{arguments: arguments}
	if d.layoutKnown() {
		d.readTopology()
	}
	d.request.Model = value.As[string](arguments["name"])
	d.request.Prune = true
	d.request.MapMachines.Pairs = value.StringMap(arguments["map_machines"])
	d.request.MapSpaces = value.StringMap(arguments["map_spaces"])
	d.request.Free = value.Strings(arguments["free"])
	d.request.SearchLimit = value.As[int64](arguments["search_limit"])
	d.readSettings()
	if name, given := arguments["name"].(string); given && !provider.ValidName(name) {
		d.mistake("name", fmt.Errorf("%.60q cannot name a model: use letters, digits, dots, hyphens and underscores", name))
	}
	if d.request.SearchLimit < 0 {
		d.mistake("search_limit", fmt.Errorf("%d is negative", d.request.SearchLimit))
	}
	d.request.Erase = provider.Erase(value.As[string](arguments["erase"]))
	d.mistake("erase", d.request.Erase.Validate())
	return d
}

func (d *declaration) mistake(argument string, err error) {
	if err != nil {
		d.mistakes.AddError(d.position(path.Root(argument)), err)
	}
}

// layoutKnown reports whether all is known that decides which hosts, containers and units there are.
func (d *declaration) layoutKnown() bool {
	known := func(object any, names ...string) bool {
		return object != value.Unknown && !slices.ContainsFunc(names, func(name string) bool { return !value.Known(value.At(object, name)) })
	}
	for _, app := range value.As[value.Map](d.arguments["applications"]) {
		if !known(app, "units", "to", "annotations") {
			return false
		}
	}
	return known(d.arguments["applications"]) && known(d.arguments, "name", "bundle", "overlays", "machines", "relations", "default_base", "map_machines", "map_spaces")
}

// requestKnown reports whether every argument that makes the request is known, but for some of each application's.
func (d *declaration) requestKnown(except ...string) bool {
	for name := range requestArguments {
		if name != "applications" && !value.Known(d.arguments[name]) {
			return false
		}
	}
	for _, app := range value.As[value.Map](d.arguments["applications"]) {
		for name, v := range value.As[value.Map](app) {
			if !value.Known(v) && !slices.Contains(except, name) {
				return false
			}
		}
	}
	return d.layoutKnown()
}

func (d *declaration) fromBundle() bool { return d.arguments["bundle"] != nil }

var bundlePath = lazy.Regexp(`^[\w./-]+\.ya?ml$`)

func (d *declaration) readTopology() {
	found := len(d.mistakes)
	for _, name := range []string{"applications", "machines", "relations", "default_base"} {
		if d.fromBundle() && d.arguments[name] != nil {
			d.mistake(name, fmt.Errorf("give %s or bundle, not both: overlays can add to a bundle", name))
		}
	}
	for _, name := range value.Keys(d.arguments["applications"]) {
		if d.application(name) == nil {
			d.mistakes.Add(d.position(path.Root("applications").AtMapKey(name)), "application %s is null: leave it out, or give it units", name)
		}
	}
	switch text := value.As[string](d.arguments["bundle"]); {
	case bundlePath().MatchString(text):
		d.mistake("bundle", fmt.Errorf("bundle takes a file's text, not its name: write file(%q)", text))
	case d.fromBundle():
	case d.arguments["overlays"] != nil:
		d.mistake("overlays", errors.New("overlays need a bundle"))
	case len(value.Keys(d.arguments["applications"]))+len(value.Keys(d.arguments["machines"])) == 0:
		d.mistake("applications", errors.New("give at least one application, or a bundle"))
	}
	if len(d.mistakes) > found {
		return
	}
	read := d.readApplications
	if d.fromBundle() {
		read = d.readBundle
	}
	request, notices, err := read()
	d.request, d.notices = *request, notices
	d.mistakes.AddError(document.Position{}, err)
}

func (d *declaration) readBundle() (*provider.Request, []string, error) {
	d.files = map[string]path.Path{}
	parse := func(attribute path.Path, text string) bundle.File {
		d.files[attribute.String()] = attribute
		return bundle.Parse(attribute.String(), text)
	}
	files := []bundle.File{parse(path.Root("bundle"), value.As[string](d.arguments["bundle"]))}
	for i, text := range value.As[value.List](d.arguments["overlays"]) {
		files = append(files, parse(path.Root("overlays").AtListIndex(i), value.As[string](text)))
	}
	return bundle.ReadFiles(files)
}

// readApplications writes the arguments as a bundle, so that the two have one reader.
func (d *declaration) readApplications() (*provider.Request, []string, error) {
	root := d.object(d.arguments, path.Empty(), func(name string) string {
		return map[string]string{"relations": "relations", "default_base": "default-base"}[name]
	})
	bundleKeys := strings.NewReplacer("units", "num_units", "options", "")
	for _, section := range []string{"applications", "machines"} {
		if d.arguments[section] != nil {
			addField(root, section, d.entries(d.arguments[section], path.Root(section), bundleKeys.Replace))
		}
	}
	// The reader would take applications that have no count for an overlay's.
	for _, app := range d.mistakes.Fields(root.Get("applications"), "applications") {
		if app.Value.Get("num_units") == nil {
			addField(app.Value, "num_units", document.NewString("0", app.At))
		}
	}
	request, notices, err := bundle.ReadDialect(root, func(root *document.Node) *document.Node { return root })
	// The reader would take an option such as include-file://x for the name of a file.
	for i := range request.Applications {
		app := &request.Applications[i]
		options := value.StringMap(d.application(app.Name)["options"])
		if len(options) == 0 {
			continue
		}
		text, encodeErr := json.Marshal(options, json.Deterministic(true))
		err = cmp.Or(err, encodeErr)
		if app.Kept == nil {
			app.Kept = provider.Kept{}
		}
		app.Kept["options"] = text
	}
	return request, notices, err
}

func (d *declaration) application(name string) value.Map {
	return value.As[value.Map](value.At(d.arguments["applications"], name))
}

// readSettings clears each setting whose argument is left out, and leaves alone one whose argument is unknown.
func (d *declaration) readSettings() {
	word := func(v any) string { return strings.ToLower(strings.TrimSpace(value.As[string](v))) }
	list := func(v any) ([]string, error) { return value.Strings(v), nil }
	flag := func(v any) (bool, error) { return value.As[bool](v), nil }
	d.request.Settings = provider.SettingsChange{
		Zones:        setting(d, "zones", list),
		Profiles:     setting(d, "lxd_profiles", list),
		Kernel:       setting(d, "kernel", func(v any) (string, error) { return word(v), nil }),
		Ephemeral:    setting(d, "ephemeral", flag),
		HardwareSync: setting(d, "hardware_sync", flag),
		Source:       setting(d, "source", func(v any) (string, error) { return strings.TrimSpace(value.As[string](v)), nil }),
		Constraints:  setting(d, "constraints", func(v any) (constraints.Value, error) { return constraints.Parse(value.As[string](v)) }),
		Deployer: setting(d, "deployer", func(v any) (provider.Deployer, error) {
			name := word(v)
			if !slices.Contains([]provider.Deployer{"", provider.DeployerJuju, provider.DeployerBerth}, provider.Deployer(name)) {
				return "", fmt.Errorf("%.60q is not a deployer: write juju or berth", name)
			}
			return provider.Deployer(name), nil
		}),
		DeployTimeout: setting(d, "deploy_timeout", func(v any) (timeout provider.Duration, err error) {
			if v != nil {
				err = timeout.UnmarshalText([]byte(value.As[string](v)))
			}
			return timeout, err
		}),
	}
}

func setting[T any](d *declaration, argument string, parse func(any) (T, error)) *T {
	if !value.Known(d.arguments[argument]) {
		return nil
	}
	parsed, err := parse(d.arguments[argument])
	d.mistake(argument, err)
	return &parsed
}

// checkCounts refuses to take a missing count for 0 where that would release units. Terraform drops a misspelt attribute of an object without a word.
func (d *declaration) checkCounts(prior value.Map) {
	for name, resolved := range value.As[value.Map](prior["resolved_applications"]) {
		if app := d.application(name); app != nil && app["units"] == nil && value.As[int64](value.At(resolved, "units")) > 0 {
			d.mistakes.Add(d.position(path.Root("applications").AtMapKey(name)), "application %s has units, and is given no count: write units = 0 to release them all", name)
		}
	}
}

// forgetPlacedMappings drops the entries of map_machines whose hosts are placed, so that one which has been moved since stays where it is.
func (d *declaration) forgetPlacedMappings(prior value.Map) {
	if len(d.request.MapMachines.Pairs) == 0 {
		return
	}
	for _, host := range value.As[value.Map](prior["hosts"]) {
		delete(d.request.MapMachines.Pairs, value.As[string](value.At(host, "key")))
	}
}

// importedArguments are those that would declare a model as it is, as far as the model remembers them.
func importedArguments(model *provider.Model, outputs value.Map) value.Map {
	applications := value.Map{}
	for name, resolved := range value.As[value.Map](outputs["resolved_applications"]) {
		app := withoutZeros(value.As[value.Map](resolved))
		if options := value.As[value.Map](value.At(outputs["resolved_options"], name)); len(options) > 0 {
			app["options"] = options
		}
		applications[name] = app
	}
	s := &model.Settings
	arguments := withoutZeros(value.Map{
		"name": model.Name, "applications": applications, "relations": outputs["resolved_relations"],
		"zones": value.TextList(s.Zones), "constraints": s.Constraints.String(), "source": s.Source, "lxd_profiles": value.TextList(s.Profiles),
		"deployer": string(s.Deployer), "kernel": s.Kernel, "ephemeral": s.Ephemeral, "hardware_sync": s.HardwareSync,
	})
	if s.DeployTimeout != 0 {
		arguments["deploy_timeout"] = s.DeployTimeout.String()
	}
	return arguments
}

// withoutZeros leaves out of an object what nobody would write: false, 0, and empty texts, lists and maps.
func withoutZeros(object value.Map) value.Map {
	written := value.Map{}
	for name, v := range object {
		if value.As[bool](v) || value.As[int64](v) != 0 || len(value.As[string](v))+len(value.As[value.List](v))+len(value.As[value.Map](v)) > 0 {
			written[name] = v
		}
	}
	return written
}
