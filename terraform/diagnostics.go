package terraform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/document/lazy"
	"github.com/berth-project/berth/internal/cli/view"
	"github.com/berth-project/berth/internal/command"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/terraform/internal/value"
)

// flagAdvice rewords the advice that changing a flag's name would not make right.
var flagAdvice = strings.NewReplacer(
	"with --overlay", "in overlays",
	"; give it with --fleet", "",
	"--deployer berth", `deployer = "berth"`,
	"--deployer juju", `deployer = "juju"`,
	"clear them with --kernel= --ephemeral=false --hardware-sync=false", "leave them out",
	"release with --abandon", "run berth release --abandon",
	", or give apply --advertise with an address that leads to it", "",
)

// commandOrFlag matches a whole command, such as berth machines set --free node1, or else a flag on its own.
var commandOrFlag = lazy.Regexp(`\bberth(?: [\w.-]+){1,3} --[^,;\n]*|--[a-z-]+`)

// reworded puts one of berth's messages in the words of the arguments, where it has those of a bundle or of the command line.
// A command that it quotes stays as it is.
func (d *declaration) reworded(message string) string {
	if !d.fromBundle() {
		message = strings.ReplaceAll(message, "num_units", "units")
	}
	return commandOrFlag().ReplaceAllStringFunc(flagAdvice.Replace(command.Plain(message)), func(found string) string {
		if name := strings.ReplaceAll(strings.TrimPrefix(found, "--"), "-", "_"); requestArguments[name] != nil {
			return name
		}
		return found
	})
}

// printed is a text of the command line's, with no list cut short: Terraform has no way to ask for the rest.
func printed(draw func(*view.Printer)) string {
	var text strings.Builder
	view.Fit(&text, command.ScreenOf(&text), true, draw)
	return strings.TrimRight(text.String(), "\n")
}

// topology is the argument that holds the applications.
func (d *declaration) topology() path.Path {
	if d.fromBundle() {
		return path.Root("bundle")
	}
	return path.Root("applications")
}

// attributeOf is the most exact attribute that the arguments have, on the way to one of an application's.
func (d *declaration) attributeOf(application, argument, key string) path.Path {
	app := d.application(application)
	at := d.topology().AtMapKey(application)
	switch {
	case app == nil:
		return d.topology()
	case app[argument] == nil:
		return at
	case value.At(app[argument], key) == nil:
		return at.AtName(argument)
	}
	return at.AtName(argument).AtMapKey(key)
}

// shownAt cuts a path down to an argument or one of its entries, since Terraform finds no deeper one in the configuration.
// The detail then starts with the whole path.
func shownAt(attribute path.Path, detail string) (path.Path, string) {
	const deepest = 2
	if len(attribute.Steps()) > deepest {
		detail = "In " + attribute.String() + ":\n" + detail
	}
	for len(attribute.Steps()) > deepest {
		attribute = attribute.ParentPath()
	}
	return attribute, detail
}

func errorAt(attribute path.Path, summary, detail string) diag.Diagnostic {
	attribute, detail = shownAt(attribute, detail)
	return diag.NewAttributeErrorDiagnostic(attribute, summary, detail)
}

var namePattern = lazy.Regexp(`[\w.-]*\w`)

// mentioned is the first of the request's applications that a text names, or "".
func (d *declaration) mentioned(text string) string {
	for _, word := range namePattern().FindAllString(text, -1) {
		if d.application(word) != nil {
			return word
		}
	}
	return ""
}

// argumentWords are what messages call the arguments that have no position in a request.
var argumentWords = [][2]string{
	{"map_machines", "cannot map "}, {"map_spaces", " is mapped"}, {"source", "source"}, {"lxd_profiles", "LXD profile"},
	{"kernel", "kernel"}, {"ephemeral", "ephemeral"}, {"hardware_sync", "hardware-sync"}, {"deploy_timeout", "timeout"}, {"zones", "zone"},
}

// about guesses which attribute a message with no position is about.
func (d *declaration) about(message string) path.Path {
	application := d.mentioned(message)
	for _, pair := range argumentWords {
		if application == "" && d.arguments[pair[0]] != nil && strings.Contains(message, pair[1]) {
			return path.Root(pair[0])
		}
	}
	return d.attributeOf(application, "", "")
}

// explain turns the failure of a call into diagnostics. doing is what could not be done, such as "plan".
func (d *declaration) explain(doing string, err error) (diagnostics diag.Diagnostics) {
	summary := strings.TrimSpace(fmt.Sprintf("Cannot %s model %s", doing, d.request.Model))
	if mistakes, ok := errors.AsType[document.Mistakes](err); ok {
		for _, mistake := range mistakes {
			attribute, inFile, found := d.attribute(mistake.Position)
			detail := mistake.Message
			if !found || len(attribute.Steps()) == 0 {
				attribute = d.about(detail)
			} else if inFile {
				detail = mistake.String()
			}
			diagnostics.Append(errorAt(attribute, summary, d.reworded(detail)))
		}
		return diagnostics
	}
	if refusal, ok := errors.AsType[*provider.Refusal](err); ok {
		// A notice on the arguments may be the cause, as that of a key which does nothing is.
		return append(d.refuse(refusal), d.warn(d.notices)...)
	}
	switch {
	case errors.Is(err, errExists):
		diagnostics.AddAttributeError(path.Root("name"), fmt.Sprintf("Model %s exists already", d.request.Model), fmt.Sprintf(
			"It may be someone else's: berth status --model %[1]s shows it. Choose another name or, to manage that model here, import it:\n\n"+
				"  tofu import berth_model.NAME %[1]s", d.request.Model))
	case errors.Is(err, provider.ErrStale):
		diagnostics.AddError(fmt.Sprintf("Model %s has changed since it was read", d.request.Model), "Nothing was done to it. Plan again, without -refresh=false.")
	case errors.Is(err, provider.ErrSearchLimit):
		diagnostics.AddAttributeError(path.Root("search_limit"), summary, d.reworded(err.Error())+"\n\nA higher search_limit may find one.")
	case errors.Is(err, context.DeadlineExceeded):
		diagnostics.AddError(summary, "It took longer than its timeout, which a timeouts block can raise: "+d.reworded(err.Error()))
	default:
		diagnostics.AddError(summary, d.reworded(err.Error()))
	}
	return diagnostics
}

// refuse gives each reason of a refusal an error of its own, on the attribute that is most to blame.
func (d *declaration) refuse(r *provider.Refusal) (diagnostics diag.Diagnostics) {
	type reason struct {
		attribute path.Path
		provider.Refusal
	}
	var reasons []reason
	for _, clash := range r.Clashes {
		var askers strings.Builder
		for _, ask := range clash.Asks {
			askers.WriteString(ask.By + " ")
		}
		reasons = append(reasons, reason{d.attributeOf(d.mentioned(askers.String()), "constraints", ""), provider.Refusal{Clashes: []provider.Clash{clash}}})
	}
	for _, unfit := range r.Unfit {
		attribute := d.topology()
		if d.request.MapMachines.Pairs[unfit.Host] != "" {
			attribute = path.Root("map_machines").AtMapKey(unfit.Host)
		}
		reasons = append(reasons, reason{attribute, provider.Refusal{Unfit: []provider.Unfit{unfit}}})
	}
	for _, shortage := range r.Shortages {
		reasons = append(reasons, reason{d.blameShortage(shortage), provider.Refusal{Shortages: []provider.Shortage{shortage}, EmptyFleet: r.EmptyFleet}})
	}
	if r.Conflict != nil && len(r.Conflict.Policies) > 0 {
		policy := r.Conflict.Policies[0]
		key, _, _ := strings.Cut(policy.Annotation(), ":")
		reasons = append(reasons, reason{d.attributeOf(policy.Application, "annotations", key), provider.Refusal{Conflict: r.Conflict}})
	}
	if len(reasons) == 0 {
		reasons = append(reasons, reason{attribute: d.topology()})
	}
	reasons[0].Absent = r.Absent
	for i := range reasons {
		text := printed(func(p *view.Printer) { p.Refusal(&reasons[i].Refusal) })
		_, detail, _ := strings.Cut(text, "\n") // the summary is its title
		if i == 0 {
			detail += "\n" + d.advice(r)
		}
		diagnostics.Append(errorAt(reasons[i].attribute, "No placement exists for model "+d.request.Model, strings.TrimSpace(detail)))
	}
	return diagnostics
}

// blameShortage picks the application with the most units in a shortage: its constraints if no machine meets them, and else its count.
func (d *declaration) blameShortage(shortage provider.Shortage) path.Path {
	counts, most := map[string]int{}, ""
	for _, demand := range shortage.Demands {
		for _, name := range demand.Units {
			application := (&provider.Unit{Name: name}).Application()
			counts[application]++
			if counts[application] > counts[most] {
				most = application
			}
		}
	}
	ruledOut := slices.ContainsFunc(shortage.Remedies, func(remedy provider.Remedy) bool {
		return slices.ContainsFunc(remedy.RuledOut, func(out provider.RuledOut) bool { return out.Constraint != provider.Free })
	})
	if shortage.Machines == 0 && ruledOut && d.application(most)["constraints"] != nil {
		return d.attributeOf(most, "constraints", "")
	}
	return d.attributeOf(most, "units", "")
}

// advice writes a refusal's suggestions as arguments, and then its notices.
func (d *declaration) advice(r *provider.Refusal) string {
	var text strings.Builder
	for _, s := range r.Suggestions {
		spaces := value.Map{}
		for space, ours := range s.MapSpaces {
			spaces[space] = cmp.Or(ours, "SPACE")
		}
		switch {
		case slices.Contains(slices.Collect(maps.Values(s.MapSpaces)), ""):
			text.WriteString("\nTo rename the applications' spaces, put one of the fleet's for each SPACE in:\n")
		case len(s.Free) > 0:
			text.WriteString("\nIt fits on machines that are in use. If what runs on them may be lost, give:\n")
		case s.Enough:
			text.WriteString("\nIt fits with:\n")
		default:
			text.WriteString("\nThis helps, though it may not be enough:\n")
		}
		arguments := withoutZeros(value.Map{"zones": value.TextList(s.Zones), "source": s.Source, "map_spaces": spaces, "free": value.TextList(s.Free)})
		for _, name := range value.Keys(arguments) {
			fmt.Fprintf(&text, "  %s = %s\n", name, literal(arguments[name]))
		}
	}
	for _, notice := range r.Notices {
		fmt.Fprintf(&text, "\nNotice: %s.", d.reworded(notice))
	}
	return text.String()
}

// literal writes a text, or a list or a map of them, as HCL.
func literal(v any) string {
	var items []string
	switch v := v.(type) {
	case value.List:
		for _, item := range v {
			items = append(items, literal(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case value.Map:
		for _, key := range value.Keys(v) {
			items = append(items, literal(key)+" = "+literal(v[key]))
		}
		return "{ " + strings.Join(items, ", ") + " }"
	}
	return strconv.Quote(value.As[string](v))
}

var positionPrefix = lazy.Regexp(`^` + configurationFile + `:(\d+): `)

// warn makes warnings of notices. Terraform hides all but the first of the warnings with one
// summary, so those about one application, or about none, are put together under a summary of their own.
func (d *declaration) warn(notices []string) (diagnostics diag.Diagnostics) {
	type group struct {
		attribute path.Path
		lines     []string
	}
	var order []string
	groups := map[string]*group{}
	for _, notice := range notices {
		application, attribute := d.mentioned(notice), d.about(notice)
		if parts := positionPrefix().FindStringSubmatch(notice); parts != nil {
			line, _ := strconv.Atoi(parts[1])
			notice = notice[len(parts[0]):]
			if exact, _, found := d.attribute(document.Position{File: configurationFile, Line: line}); found && len(exact.Steps()) > 0 {
				attribute = exact
			}
		}
		if groups[application] == nil {
			groups[application], order = &group{attribute: attribute}, append(order, application)
		}
		groups[application].lines = append(groups[application].lines, d.reworded(notice))
	}
	for _, application := range order {
		summary := "Notice on model " + d.request.Model
		if application != "" {
			summary += ", application " + application
		}
		attribute, detail := shownAt(groups[application].attribute, strings.Join(groups[application].lines, "\n\n"))
		diagnostics.AddAttributeWarning(attribute, summary, detail)
	}
	return diagnostics
}

// changesText lists changes as the command line does.
func changesText(changes []provider.Change) string {
	return printed(func(p *view.Printer) { p.Changes(changes, view.Would) })
}
