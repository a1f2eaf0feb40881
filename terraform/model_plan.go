package terraform

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/lifecycle"
	"github.com/berth-project/berth/terraform/internal/bypass"
	"github.com/berth-project/berth/terraform/internal/value"
)

// ModifyPlan is called for the plan that is shown, and again just before the apply. All that the first call makes known must be the same in the second.
func (r modelResource) ModifyPlan(ctx context.Context, request resource.ModifyPlanRequest, response *resource.ModifyPlanResponse) {
	diagnostics, outputs := &response.Diagnostics, bypass.From(ctx)
	held := loadClaim(ctx, request.Private, diagnostics)
	var priorName string
	if !request.State.Raw.IsNull() {
		diagnostics.Append(request.State.GetAttribute(ctx, path.Root("name"), &priorName)...)
		// With -refresh=false, Read has not seen it.
		r.s.tracked.Store(priorName, true)
		diagnostics.Append(r.s.planFor(priorName, held)...)
	}
	if request.Plan.Raw.IsNull() {
		r.s.awaitsMachines.Store(true)
		return
	}
	d := declare(allArguments(ctx, request.Config.Raw, diagnostics))
	isUpdate, sameArguments := outputs.Prior != nil, request.Plan.Raw.Equal(request.State.Raw) && outputs.SameArguments()
	if isUpdate {
		d.checkCounts(outputs.Prior)
	} else if d.request.Model != "" {
		diagnostics.Append(r.s.planFor(d.request.Model, held)...)
	}
	if err := d.mistakes.Err(); err != nil {
		diagnostics.Append(d.explain("plan", err)...)
	}
	switch {
	case diagnostics.HasError() || r.s.unconfigured && sameArguments:
		return
	case isUpdate && priorName != d.request.Model:
		// Terraform goes on to plan the model that replaces this one.
		r.s.awaitsMachines.Store(true)
		outputs.New = modelFields.unknown()
		return
	case !d.layoutKnown() || r.s.unconfigured && isUpdate:
		if isUpdate {
			diagnostics.AddAttributeWarning(d.topology(), "This plan cannot show what model "+priorName+" will release",
				"Some arguments are unknown until the apply, which releases whatever they leave out without asking again. "+
					"To see that first, apply what they come from with -target, and plan again.")
		}
		outputs.New = modelFields.unknown()
		return
	}

	ctx, cancel := withTimeout(ctx, d.arguments, "read")
	defer cancel()
	preview := r.s.previewCreate
	if isUpdate {
		d.basedOn(outputs.Prior)
		preview = r.s.preview
	}
	plan, err := preview(ctx, d, diagnostics)
	if err != nil {
		diagnostics.Append(d.explain("plan", err)...)
		return
	}
	diagnostics.Append(d.warn(slices.Concat(d.notices, noticesBeyondVerdict(plan)))...)
	if len(plan.Removals()) > 0 {
		r.s.awaitsMachines.Store(true)
	}
	diagnostics.Append(d.warnOfChanges(plan, sameArguments)...)
	if !sameArguments || len(plan.Changes) > 0 || len(d.unprovisioned(&plan.Model)) > 0 || releaseUnfinished(&plan.Model) {
		outputs.New = d.plannedOutputs(plan, outputs.Prior)
	}
}

// warnOfChanges says what an apply will do that Terraform's own plan cannot show.
func (d *declaration) warnOfChanges(plan *provider.Plan, sameArguments bool) (diagnostics diag.Diagnostics) {
	if plan.Destroys() {
		diagnostics.AddAttributeWarning(d.topology(), "Machines of model "+plan.Name+" go back to their sources",
			"What is on these will be lost:\n\n"+changesText(destructive(plan.Changes)))
	}
	if sameArguments && len(plan.Changes) > 0 {
		diagnostics.AddAttributeWarning(d.topology(), "Model "+plan.Name+" differs from its arguments", "The apply will make these changes:\n\n"+changesText(plan.Changes))
	}
	if releaseUnfinished(&plan.Model) {
		diagnostics.AddAttributeWarning(d.topology(), "Model "+plan.Name+" is still giving machines back",
			"The apply will go on with that. berth status --model "+plan.Name+" shows them, and berth release --abandon gives up on one that is stuck.")
	}
	return diagnostics
}

// releaseUnfinished reports whether a machine that the model has given up is not back with its source yet.
func releaseUnfinished(model *provider.Model) bool {
	return slices.ContainsFunc(model.Former, func(h provider.Host) bool { return h.State != provider.Retained })
}

func destructive(changes []provider.Change) []provider.Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c provider.Change) bool { return !(&provider.Plan{Changes: []provider.Change{c}}).Destroys() })
}

// basedOn makes the request one for the model as the prior outputs show it, and no later one.
func (d *declaration) basedOn(prior value.Map) {
	d.request.Revision = new(value.As[int64](prior["revision"]))
	d.forgetPlacedMappings(prior)
	lost := []string{}
	for name, unit := range value.As[value.Map](prior["units"]) {
		if value.At(unit, "down") != nil {
			lost = append(lost, name)
		}
	}
	d.request.Lost = &lost
}

// preview places a request. If that fails and the apply may yet succeed, it warns, and only lays the request out.
func (s *session) preview(ctx context.Context, d *declaration, diagnostics *diag.Diagnostics) (*provider.Plan, error) {
	plan, err := s.berth.Plan(ctx, d.request)
	if err == nil || errors.Is(err, provider.ErrStale) || d.requestKnown() && !s.awaitsMachines.Load() && !s.unconfigured {
		return plan, err
	}
	plan, layoutErr := s.berth.Needs(ctx, d.request)
	if layoutErr != nil {
		return nil, layoutErr
	}
	diagnostics.AddAttributeWarning(d.topology(), "Model "+d.request.Model+" cannot be placed yet",
		"It depends on values or machines that only the apply will bring, so that tries again. As things are:\n\n  "+d.reworded(err.Error()))
	return plan, nil
}

func (s *session) previewCreate(ctx context.Context, d *declaration, diagnostics *diag.Diagnostics) (*provider.Plan, error) {
	name := d.request.Model
	if _, tracked := s.tracked.Load(name); tracked {
		// The model is being replaced. Its successor is laid out like any that does not exist, and gets machines that are held for now.
		s.awaitsMachines.Store(true)
		request := d.request
		request.Model = rand.Text()
		plan, err := s.berth.Needs(ctx, request)
		if err == nil {
			plan.Name = name
		}
		return plan, err
	}
	revision, err := s.leftBehind(ctx, d.request)
	if err != nil {
		return nil, err
	}
	if revision != 0 {
		diagnostics.AddAttributeWarning(path.Root("name"), "Model "+name+" is left from an earlier apply",
			"This configuration made it, and Terraform's state does not have it, as after an apply that was killed. The apply will take it over as it is.")
	}
	return s.preview(ctx, d, diagnostics)
}

// noticesBeyondVerdict leaves out those about hosts that are down or taken, which reading the model has told of.
func noticesBeyondVerdict(plan *provider.Plan) []string {
	notices := slices.Clone(plan.Notices)
	for i := range plan.Hosts {
		if h := &plan.Hosts[i]; h.Down != "" || h.Taken != "" {
			prefix := fmt.Sprintf("host %s (%s) is ", h.ID, h.Machine)
			notices = slices.DeleteFunc(notices, func(notice string) bool { return strings.HasPrefix(notice, prefix) })
		}
	}
	return notices
}

func (d *declaration) mayProvision() bool {
	return d.arguments["provision"] == value.Unknown || value.As[bool](d.arguments["provision"])
}

// unprovisioned holds the ids of the hosts and containers that an apply is yet to bring up.
func (d *declaration) unprovisioned(model *provider.Model) map[string]bool {
	if !d.mayProvision() {
		return nil
	}
	berthDeploys := model.Settings.Deployer == provider.DeployerBerth || d.arguments["deployer"] == value.Unknown
	ids := map[string]bool{}
	add := func(id string, i *provider.Instance, isGuest bool) {
		if lifecycle.Provisionable(i) && i.State != provider.Ready && (berthDeploys || isGuest || i.Owned) {
			ids[id] = true
		}
	}
	for i := range model.Hosts {
		add(model.Hosts[i].ID, &model.Hosts[i].Instance, model.Hosts[i].Guest != nil)
	}
	for i := range model.Containers {
		add(model.Containers[i].ID, &model.Containers[i].Instance, false)
	}
	return ids
}

// The attributes of a host or container that a request can change, and those that provisioning can.
var (
	declaredAttributes = []string{"constraints", "profiles", "key", "named"}
	progressAttributes = []string{"state", "address", "ssh_user", "instance_id", "condition", "cause", "waiting_since", "down", "taken", "owned"}
)

// plannedOutputs are those of the model after a plan. What is placed already stays as the prior outputs have it.
// Of what is new only the keys are known: another model in the same apply may take the machines that this plan chose.
func (d *declaration) plannedOutputs(plan *provider.Plan, prior value.Map) value.Map {
	outputs := modelFields.of(newModelView(plan, prior))
	outputs["revision"] = value.Unknown
	unprovisioned, declarationKnown := d.unprovisioned(&plan.Model), d.requestKnown("options", "channel", "revision", "resources")
	for _, output := range []string{"hosts", "containers", "units"} {
		entries, priorEntries := value.As[value.Map](outputs[output]), value.As[value.Map](prior[output])
		for key := range entries {
			entry, old := value.As[value.Map](entries[key]), maps.Clone(value.As[value.Map](priorEntries[key]))
			if old == nil {
				keepOnly(entry, knownWhenNew(output, entry))
				continue
			}
			for _, name := range declaredAttributes {
				old[name] = entry[name]
			}
			if !declarationKnown {
				setUnknown(old, declaredAttributes)
			}
			if unprovisioned[value.As[string](entry["id"])] {
				setUnknown(old, progressAttributes)
			} else if unprovisioned[value.As[string](entry["host"])] || unprovisioned[value.As[string](entry["container"])] {
				old["down"] = value.Unknown
			}
			entries[key] = old
		}
	}
	d.markUnknownArguments(outputs)
	return outputs
}

// knownWhenNew names the attributes of a new entry that no choice of machines can change.
func knownWhenNew(output string, entry value.Map) []string {
	switch {
	case output == "hosts":
		return []string{"id", "key", "named", "known_as", "taken", "down", "waiting_since"}
	case output == "containers":
		return []string{"type", "known_as", "waiting_since"}
	case entry["container"] == nil:
		return []string{"unit", "application", "container_key", "confirmed", "owns_host", "host", "container"}
	}
	return []string{"unit", "application", "container_key", "confirmed", "owns_host"}
}

func keepOnly(object value.Map, names []string) {
	for name := range object {
		if !slices.Contains(names, name) {
			object[name] = value.Unknown
		}
	}
}

func setUnknown(object value.Map, names []string) {
	for _, name := range names {
		object[name] = value.Unknown
	}
}

// markUnknownArguments makes unknown the outputs that repeat an application's unknown arguments.
func (d *declaration) markUnknownArguments(outputs value.Map) {
	for name, resolved := range value.As[value.Map](outputs["resolved_applications"]) {
		for argument, v := range d.application(name) {
			switch {
			case value.Known(v):
			case argument == "options":
				value.As[value.Map](outputs["resolved_options"])[name] = value.Unknown
			case argument == "constraints":
				setUnknown(value.As[value.Map](resolved), []string{"constraints", "juju_constraints"})
			default:
				setUnknown(value.As[value.Map](resolved), []string{argument})
			}
		}
	}
}
