package terraform

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/terraform/internal/bypass"
	"github.com/berth-project/berth/terraform/internal/value"
)

// readBackTimeout is how long an apply has to learn what it has done, even once it is interrupted or out of time.
const readBackTimeout = time.Minute

func (r modelResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	diagnostics := &response.Diagnostics
	d := declare(allArguments(ctx, request.Config.Raw, diagnostics))
	if diagnostics.HasError() {
		return
	}
	ctx, cancel := withTimeout(ctx, d.arguments, "create")
	defer cancel()
	revision, err := r.s.leftBehind(ctx, d.request)
	if _, twice := r.s.created.LoadOrStore(d.request.Model, true); twice {
		err = errExists
	}
	if err != nil {
		diagnostics.Append(d.explain("create", err)...)
		return
	}
	d.request.Revision = &revision
	held := claim{Mark: r.s.newMark()}
	if !r.s.apply(ctx, d, held.Mark, "create", diagnostics) {
		return
	}
	held.save(ctx, response.Private, diagnostics)
	response.State.Raw = request.Config.Raw
	if diagnostics.HasError() {
		diagnostics.AddWarning("Model "+d.request.Model+" is kept as far as it came",
			"Terraform marks it as tainted, so the next apply would destroy it and start again. To go on from here instead, first run:\n\n  tofu untaint berth_model.NAME")
	}
}

func (r modelResource) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	diagnostics := &response.Diagnostics
	d, held := declare(allArguments(ctx, request.Config.Raw, diagnostics)), loadClaim(ctx, request.Private, diagnostics)
	if diagnostics.HasError() {
		return
	}
	ctx, cancel := withTimeout(ctx, d.arguments, "update")
	defer cancel()
	d.basedOn(bypass.From(ctx).Prior)
	if held == nil || held.Imported {
		held = &claim{Mark: r.s.newMark()}
	}
	if r.s.apply(ctx, d, held.Mark, "update", diagnostics) {
		held.save(ctx, response.Private, diagnostics)
	}
	// After a failure the old arguments stay, so that the next plan tries again.
	if !diagnostics.HasError() {
		response.State.Raw = request.Config.Raw
	}
}

// apply carries a request out, and sets the new outputs. It reports whether there is a model with the mark, as there may be after a failure too.
func (s *session) apply(ctx context.Context, d *declaration, mark, doing string, diagnostics *diag.Diagnostics) bool {
	outputs := bypass.From(ctx)
	d.request.Settings.Manager = &mark
	preview, err := s.berth.Plan(ctx, d.request)
	if err == nil && !sameKeys(outputs.Planned, modelFields.of(newModelView(preview, outputs.Prior))) {
		err = provider.ErrStale
	}
	if err != nil {
		diagnostics.Append(d.explain(doing, err)...)
		return false
	}
	done, err := s.carryOut(ctx, d, preview, outputs.Prior)
	if err != nil {
		diagnostics.Append(d.explain(doing, err)...)
	} else {
		// The plan has shown the preview's.
		diagnostics.Append(d.warn(slices.DeleteFunc(done.Notices, func(notice string) bool { return slices.Contains(preview.Notices, notice) }))...)
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readBackTimeout)
	defer cancel()
	status, err := s.berth.Status(ctx, d.request.Model)
	if diagnostics.HasError() && (errors.Is(err, provider.ErrNotFound) || err == nil && status.Settings.Manager != mark) {
		return false
	}
	var actual value.Map
	if err == nil {
		actual, err = describe(ctx, s.berth, status, outputs.Prior)
	}
	switch {
	case err != nil:
		diagnostics.Append(d.explain("read", err)...)
		return false
	case diagnostics.HasError():
		outputs.New = actual
	default:
		// Terraform holds an apply to what its plan knew. If a host has gone down since, the next plan shows that.
		outputs.New = value.As[value.Map](value.Resolve(outputs.Planned, actual))
	}
	return true
}

// sameKeys reports whether some outputs have the hosts, containers and units that were planned, where the plan knew.
func sameKeys(planned, outputs value.Map) bool {
	return !slices.ContainsFunc([]string{"hosts", "containers", "units"}, func(name string) bool {
		return planned[name] != value.Unknown && !slices.Equal(value.Keys(planned[name]), value.Keys(outputs[name]))
	})
}

func (s *session) carryOut(ctx context.Context, d *declaration, preview *provider.Plan, prior value.Map) (*provider.Plan, error) {
	provision := value.As[bool](d.arguments["provision"])
	if !provision && !releaseUnfinished(&preview.Model) {
		return s.berth.Reserve(ctx, d.request)
	}
	placed := value.As[value.Map](prior["hosts"])
	return s.berth.Apply(ctx, provider.ApplyRequest{
		Request:     d.request,
		ReleaseOnly: !provision,
		UserData:    provider.Secret(value.As[string](d.arguments["user_data"])),
		SSHKeys:     value.Strings(d.arguments["ssh_keys"]),
		Join:        value.As[bool](d.arguments["join"]),
	}, provider.Operator{
		Progress: func(p provider.Progress) {
			tflog.Info(ctx, "provisioning", map[string]any{"id": p.ID, "machine": p.Machine, "state": p.State, "message": p.Message})
		},
		// The plan named no machine for a new host, so that may go to another. Any other move was not agreed to.
		Confirm: func(_ context.Context, q provider.Question) bool {
			return !slices.ContainsFunc(q.Changes, func(c provider.Change) bool { return c.Action == provider.MoveHost && placed[c.Name] != nil })
		},
	})
}
