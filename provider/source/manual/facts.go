package manual

import (
	"encoding/json/v2"
	"fmt"
	"strings"

	"github.com/berth-project/berth/inventory"
)

// packaging is the form in which an agent is installed.
type packaging string

const (
	noAgent  packaging = ""
	asBinary packaging = "binary"
	asSnap   packaging = "snap"
)

// facts are what a host has, before anything is done to it.
type facts struct {
	arch     inventory.Arch
	hasSnapd bool
	// enlisted is set if the host has berth's records of an earlier run.
	enlisted  bool
	packaging packaging
	// installedByBerth is set if berth may replace the agent, which then has the checksum sha256.
	installedByBerth bool
	sha256           string
	// status is the part of agent.Status that matters here. Only root can read it.
	status struct {
		Joined    bool   `json:"joined"`
		Machine   string `json:"machine"`
		Authority string `json:"authority"`
	}
}

func (h *host) gatherFacts() (facts, error) {
	out, err := h.step(nil, "print_facts")
	if err != nil {
		return facts{}, err
	}
	values := map[string]string{}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		values[key] = value
	}
	if values["system"] != "Linux" {
		return facts{}, fmt.Errorf("the agent runs on Linux, and the host runs %.40q", values["system"])
	}
	found := facts{
		hasSnapd:         values["snapd"] != "",
		enlisted:         values["enlisted"] != "",
		packaging:        packaging(values["packaging"]),
		installedByBerth: values["ours"] != "",
		sha256:           values["sha256"],
	}
	_ = json.Unmarshal([]byte(values["status"]), &found.status) // an agent that gives no status has not joined
	found.arch, err = inventory.ParseArch(values["machine"])
	return found, err
}

// gatherFactsAsRoot leaves the shell running as root.
func (h *host) gatherFactsAsRoot() (facts, error) {
	if err := h.shell.Elevate(); err != nil {
		return facts{}, err
	}
	return h.gatherFacts()
}
