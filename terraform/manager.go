package terraform

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/berth-project/berth/provider"
)

// A berth_model marks its model, in Settings.Manager, as terraform:WORKSPACE:NONCE.
//
// The whole mark is kept in Terraform's state, and a resource changes or destroys only a model that has it. An apply that
// is killed leaves a model and no state. The next one recognises that model by WORKSPACE, and takes it over with a new NONCE.

// workspaceDigest stands for a configuration: by its given name, or else by where it is run.
func workspaceDigest(name string) string {
	if name == "" {
		// Whatever cannot be read is left out, and then only tells fewer workspaces apart.
		host, _ := os.Hostname()
		folder, _ := os.Getwd()
		selected, _ := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"), "environment"))
		name = strings.Join([]string{host, folder, cmp.Or(os.Getenv("TF_WORKSPACE"), strings.TrimSpace(string(selected)), "default")}, "\x00")
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(name)))
}

func (s *session) markPrefix() string { return "terraform:" + s.workspace + ":" }

func (s *session) newMark() string { return s.markPrefix() + strings.ToLower(rand.Text()) }

// claim is what a resource's private state remembers of its model.
type claim struct {
	Mark string `json:"mark"`
	// Imported is set while the mark is the one that an import found. The first update replaces it.
	Imported bool `json:"imported,omitzero"`
}

const claimKey = "claim"

// privateState is the framework's, whose type it does not export.
type privateState interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// loadClaim returns nil for a resource that is new, is being imported, or is being replaced because it is tainted.
func loadClaim(ctx context.Context, private privateState, diagnostics *diag.Diagnostics) (c *claim) {
	text, found := private.GetKey(ctx, claimKey)
	diagnostics.Append(found...)
	if len(text) == 0 {
		return nil
	}
	if err := json.Unmarshal(text, &c); err != nil {
		diagnostics.AddError("Cannot read the private state", err.Error())
	}
	return c
}

func (c claim) save(ctx context.Context, private privateState, diagnostics *diag.Diagnostics) {
	text, err := json.Marshal(c)
	if err != nil {
		diagnostics.AddError("Cannot write the private state", err.Error())
	}
	diagnostics.Append(private.SetKey(ctx, claimKey, text)...)
}

// planFor notes that a resource plans to create, keep or destroy a model, and refuses a second one that does. Terraform
// would run the two in no order, so that one could take over the model while the other destroys it.
//
// A resource is known by its claim, which Terraform also passes when it plans a replacement. Two new resources have
// none, and Create refuses the second.
func (s *session) planFor(name string, held *claim) (diagnostics diag.Diagnostics) {
	if _, created := s.created.Load(name); created {
		return nil // this is the apply, where create_before_destroy has the old resource planned again
	}
	var planner any
	if held != nil {
		planner = held.Mark
	}
	if first, _ := s.planners.LoadOrStore(name, planner); first != planner {
		diagnostics.AddError("Two resources are for model "+name, "One has it in Terraform's state, and another would create it. "+
			"If you have renamed or moved the resource, say so, and the model stays as it is:\n\n"+
			"  moved {\n    from = berth_model.OLD\n    to   = berth_model.NEW\n  }\n\n"+
			"Otherwise give the new one another name, or destroy the old one in an apply of its own.")
	}
	return diagnostics
}

// errExists means that a model to be created is there already, and may be someone else's.
var errExists = errors.New("a model of that name exists already")

// leftBehind returns the revision of the model that an interrupted apply of this request made, or 0 if there is no model of that name.
func (s *session) leftBehind(ctx context.Context, request provider.Request) (int64, error) {
	status, err := s.berth.Status(ctx, request.Model)
	switch {
	case errors.Is(err, provider.ErrNotFound):
		return 0, nil
	case err != nil:
		return 0, err
	case !strings.HasPrefix(status.Settings.Manager, s.markPrefix()):
		return 0, errExists
	case status.Dying:
		return status.Basis.Revision, nil
	}
	// A reservation is all or nothing. So a model that differs is another resource's, or was made from other arguments.
	plan, err := s.berth.Plan(ctx, request)
	if errors.Is(err, provider.ErrNoPlacement) || err == nil && len(plan.Changes) > 0 {
		return 0, errExists
	}
	return status.Basis.Revision, err
}
