package manual

import (
	"encoding/json/v2"
	"fmt"
	"strings"

	"github.com/berth-project/berth/inventory"
	"github.com/berth-project/berth/provider/manual/install"
	"github.com/berth-project/berth/provider/manual/ssh"
)

// The forms that an agent is installed in.
const (
	asBinary = "binary"
	asSnap   = "snap"
)

// survey is what a host has, before anything is done to it.
type survey struct {
	arch  inventory.Arch
	snapd bool
	// enlisted is set if berth has been here, and ours if it installed the agent.
	enlisted, ours bool
	// form is empty if there is no agent.
	form, sha256 string
	status       struct {
		Joined    bool   `json:"joined"`
		Machine   string `json:"machine"`
		Authority string `json:"authority"`
	}
}

// step calls a function of the install script.
func (h *host) step(input ssh.Input, function string, args ...string) (string, error) {
	return h.shell.Run(install.Step(function, args...), input)
}

func (h *host) survey() (s survey, err error) {
	out, err := h.step(nil, "survey")
	if err != nil {
		return s, err
	}
	facts := map[string]string{}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		facts[key] = value
	}
	if facts["system"] != "Linux" {
		return s, fmt.Errorf("the agent runs on Linux, and the host runs %.40q", facts["system"])
	}
	s.snapd, s.enlisted, s.ours, s.form, s.sha256 = facts["snapd"] != "", facts["enlisted"] != "", facts["ours"] != "", facts["form"], facts["sha256"]
	_ = json.Unmarshal([]byte(facts["status"]), &s.status) // an agent that cannot tell has not joined
	s.arch, err = inventory.ParseArch(facts["machine"])
	return s, err
}

// surveyAsRoot makes the shell root's first.
func (h *host) surveyAsRoot() (survey, error) {
	if err := h.shell.Elevate(); err != nil {
		return survey{}, err
	}
	return h.survey()
}
