package cli

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"os"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
)

const (
	planFileVersion = 1
	maxPlanFile     = 256 << 20
)

// planFile is what plan --out saves.
type planFile struct {
	Version int            `json:"berth-plan"`
	Plan    *provider.Plan `json:"plan"`
}

func (a *app) savePlan(path string, plan *provider.Plan) error {
	if len(a.fleetFiles) > 0 {
		a.notify("the saved plan only names its machines: give reserve the same --fleet")
	}
	return a.writeFile(path, func(w io.Writer) error { return document.WriteJSON(w, planFile{planFileVersion, plan}) })
}

// isSavedPlan looks only into regular files, since a pipe can be read only once.
func isSavedPlan(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	var head struct {
		Version int `json:"berth-plan"`
	}
	// Any error is reported later, when the file is read as a plan or a bundle.
	text, _ := document.ReadText(path, maxPlanFile)
	_ = json.Unmarshal(text, &head)
	return head.Version > 0
}

func loadPlan(path string) (*provider.Plan, error) {
	text, err := document.ReadText(path, maxPlanFile)
	if err != nil {
		return nil, err
	}
	var file planFile
	// Reject unknown keys: ignoring one would carry out only part of the plan.
	err = json.Unmarshal(text, &file, json.RejectUnknownMembers(true))
	switch {
	case file.Version > planFileVersion:
		return nil, fmt.Errorf("%s was saved by a newer berth", document.Name(path))
	case err != nil && file.Version > 0:
		return nil, fmt.Errorf("%s is not a whole plan from berth plan --out: %w", document.Name(path), err)
	case file.Version < 1 || file.Plan == nil:
		return nil, fmt.Errorf("%s is not a plan from berth plan --out", document.Name(path))
	}
	return file.Plan, nil
}
